"""One tick: plant → estimator → pilot → guard → plant."""

from collections import deque
from collections.abc import Callable
from typing import Any

from controller.errors import Fault
from controller.loop.clock import Clock
from controller.loop.modes import NEXT, Mode
from controller.loop.pilots.pilot import Abandoned, Leg, Senses
from controller.loop.plant import Plant
from sim.dynamics import State
from sim.estimator import Estimator
from sim.guard import guard_of
from sim.rig import Rig

Tick = dict[str, Any]  # one tick's record, as docs/protocol.md lists it


class Loop:
    """Flies one flight at a time: a few legs, each a pilot in a mode."""

    def __init__(self, plant: Plant, rig: Rig, clock: Clock) -> None:
        self.plant = plant
        self.mode = Mode.IDLE
        self.fault: Fault | None = None
        self.flight = 0  # counts flights
        self.outcome: str | None = None  # how the last flight ended
        self.succeeded = False  # whether it flew to its end
        self._clock = clock
        self._legs: deque[Leg] = deque()
        self._events: list[str] = []
        self._u = 0.0
        self._missed = 0
        sample = plant.read()
        self.senses = Senses(rig, sample, State(sample.reading.x, 0.0, sample.reading.theta, 0.0))
        self.believe(rig)
        plant.write(0.0, self.mode)

    def believe(self, rig: Rig) -> None:
        """Take this as the model of the plant."""
        self.senses.rig = rig
        self.estimator = Estimator(rig)
        self._guards = {True: guard_of(rig), False: guard_of(rig, zone=False)}

    def tick(self, attend: Callable[[], object] = lambda: None) -> Tick:
        """Wait for a sample and answer it. `attend` may give orders first."""
        senses = self.senses
        senses.sample = self.plant.read()
        began, free = self._clock.now(), self.mode is Mode.RUNNING
        attend()
        if senses.sample.fault:
            self.fail(senses.sample.fault)
        last_u, senses.tick = self._u, senses.tick + 1
        senses.state = self.estimator.update(senses.sample.reading, last_u, free)
        asked = self._pilot()
        u, braked = self._guards[self.plant.homed].limit(asked, senses.state)
        self._u = u if self.mode.drives else 0.0
        self.plant.write(self._u, self.mode)
        return self._record(free, braked and self.mode.drives, self._clock.now() - began)

    def fly(self, *legs: Leg) -> None:
        assert self.mode is Mode.IDLE
        self._enter(legs[0].mode)
        self._legs.extend(legs)
        self.flight += 1
        self.outcome, self.succeeded = None, False

    def stop(self, reason: str) -> None:
        if self.mode.busy:
            self._land(Mode.IDLE, reason)

    def fail(self, fault: Fault) -> None:
        """Latch a fault. The first cause is the one kept."""
        if self.mode is not Mode.FAULT:
            self.fault = fault
            self._land(Mode.FAULT, f"fault: {fault.cause}")

    def reset(self) -> None:
        """Leave `fault` if the plant is well again, or raise what is wrong with it now."""
        if self.mode is not Mode.FAULT:
            return
        try:
            self.plant.reset()
            self.senses.sample = self.plant.read()
            if self.senses.sample.fault:
                raise self.senses.sample.fault
        except Fault as fault:
            self.fault = fault
            raise
        self.fault = None
        self._enter(Mode.IDLE)

    def tell(self, event: str) -> None:
        """Put an event on this tick's record."""
        self._events.append(event)

    def _pilot(self) -> float:
        senses = self.senses
        senses.note, senses.acting, senses.noise = None, None, 0.0
        while self._legs:
            self._enter(self._legs[0].mode)
            try:
                return float(next(self._legs[0].pilot))
            except StopIteration as end:
                self._legs.popleft()
                if self._legs:
                    self.tell(end.value)
                else:
                    self.succeeded = True
                    self._land(Mode.IDLE, end.value)
            except Abandoned as reason:
                self._land(Mode.IDLE, str(reason))
            except Fault as fault:
                self.fail(fault)
        return 0.0

    def _land(self, mode: Mode, outcome: str) -> None:
        while self._legs:
            self._legs.popleft().pilot.close()
        if self.mode.busy:
            self.outcome = outcome
        self.tell(outcome)
        self._enter(mode)

    def _enter(self, mode: Mode) -> None:
        assert mode is self.mode or mode in NEXT[self.mode], f"{self.mode} cannot become {mode}"
        self.mode = mode

    def _record(self, free: bool, braked: bool, compute: float) -> Tick:
        senses, sample, fault = self.senses, self.senses.sample, self.fault
        events, self._events = self._events, []
        if senses.tick > 1:  # a board has been reporting while the loop was getting ready
            self._missed += sample.reading.missed
        return {
            "tick": senses.tick,
            "time": sample.time,
            "state": list(senses.state),
            "u": self._u,
            "mode": self.mode.value,
            "sample": {**sample.reading._asdict(), "raw": dict(sample.raw)},
            "estimator": self.estimator.memory(),
            "free": free,
            "acting": senses.acting,
            "noise": senses.noise,
            "braked": braked,
            "late_ms": 1e3 * sample.late,
            "compute_ms": 1e3 * compute,
            "missed": self._missed,
            "link": self.plant.health(),
            "homed": self.plant.homed,
            "fault": fault and fault.cause,
            "remedy": fault and fault.remedy,
            "note": senses.note,
            "flight": self.flight,
            "outcome": self.outcome,
            "succeeded": self.succeeded,
            "events": events,
        }
