"""A simulated cart that keeps time as a board does."""

from collections import deque

from controller.loop.clock import Clock, InstantClock, Schedule
from controller.loop.loop import Loop
from controller.loop.modes import Mode
from controller.loop.pilots.centring import centre
from controller.loop.pilots.pilot import Pilot, Sample, Senses
from controller.loop.plant import Plant
from sim.arithmetic import wrap
from sim.dynamics import State
from sim.estimator import Reading
from sim.flaws import NO_FLAWS, Flaws
from sim.rig import Rig
from sim.sensors import sensors_of
from sim.world import Lifting, World

SILENCE = 3  # periods without a command, after which the motor is off
LONGEST_CATCH_UP = 500  # periods simulated after a stall


class SimulatedPlant(Plant):
    """Starts homed. A hand lifts the pole while the mode is `waiting`."""

    homed = lifts_pole = True

    def __init__(self, world: World, clock: Clock, zero_error: float = 0.0) -> None:
        self.world = world
        self._schedule = Schedule(clock, world.rig.loop.period)
        self._zero_error = zero_error
        self._period = world.rig.loop.period
        self._sensors = sensors_of(world.rig)
        self._delayed = deque[float | None]([None] * world.rig.loop.delay)
        self._u: float | None = None  # the last command written, or None for a motor that is off
        self._has_run = False  # since its count was last made true

    def read(self) -> Sample:
        missed, late = self._schedule.wait()
        if not self._schedule.time:
            return Sample(0.0, self._sense(missed))
        self._advance(1 + min(missed, LONGEST_CATCH_UP))
        return Sample(self._schedule.time, self._sense(missed), late)

    def write(self, u: float, mode: Mode) -> None:
        self._u = u if mode.drives else None
        if self._has_run and mode is Mode.IDLE and not self.world.stopping():
            self.reset()  # as a real stepper's count is checked before each run
        self._has_run |= mode is Mode.RUNNING
        self.world.grip = Lifting() if mode is Mode.WAITING else None
        # Between runs, Euler's method would wind up a free pole.
        self.world.integrator = self.world.rig.loop.integrator if mode is Mode.RUNNING else "rk4"

    def home(self, senses: Senses) -> Pilot:
        yield from centre(senses)
        return "homed"

    def reset(self) -> None:
        self.world.count_afresh()
        self._has_run = False

    def push(self, strength: float) -> bool:
        self.world.push(strength)
        return True

    def close(self) -> None:
        self._u = None

    def _advance(self, periods: int) -> None:
        for silent in range(periods):
            self._delayed.append(self._u if silent < SILENCE else None)
            self.world.advance(self._sent(self._delayed.popleft()), self._period)

    def _sent(self, command: float | None) -> float:
        return self.world.stopping() if command is None else command

    def _sense(self, missed: int) -> Reading:
        s, u = self.world.sensed(), self._sent(self._delayed[0] if self._delayed else self._u)
        if self._sensors:
            x, theta = self._sensors.measure(s.x, s.theta + self._zero_error)
            return Reading(x, theta, u, missed=missed)
        theta = wrap(s.theta + self._zero_error) if self._zero_error else s.theta
        return Reading(s.x, theta, u, (s.x_dot, s.theta_dot), missed)


class PosedWorld(World):
    """It keeps its start until the loop's first tick. Its motor may lag, unknown to the plant."""

    def __init__(
        self, rig: Rig, start: State, lag: int = 0, flaws: Flaws = NO_FLAWS, seed: int = 0
    ) -> None:
        super().__init__(rig, start, flaws, seed)
        self._lagging = deque([0.0] * lag)
        self._begun = False

    def advance(self, sent: float, seconds: float) -> None:
        if self._begun:
            self._lagging.append(sent)
            super().advance(self._lagging.popleft(), seconds)
        self._begun = True


def instant_loop(rig: Rig, flaws: Flaws = NO_FLAWS) -> Loop:
    """A loop on a simulated cart, whose ticks wait for no real time."""
    clock = InstantClock()
    return Loop(SimulatedPlant(World(rig, flaws=flaws), clock), rig, clock)
