"""What happened in a recording, in a few numbers."""

import math
from collections import Counter, deque
from datetime import UTC, datetime
from typing import Any

from controller.loop.drivers import DriverCount, PolicyCount
from controller.loop.modes import Mode
from controller.recording.reader import Recording
from controller.recording.schema import RecordedTick
from sim.tasks import FALLEN

EVENTS = 1000  # the last so many are kept
UNFINISHED = "the recording ends before the run does"


class _Durations:
    """Percentiles to three digits, in memory that does not grow with the count."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()

    def add(self, milliseconds: float) -> None:
        self._counts[f"{milliseconds:.2e}"] += 1

    def percentile(self, percent: float) -> float:
        left = percent / 100 * self._counts.total()
        for value in sorted(self._counts, key=float):
            if (left := left - self._counts[value]) <= 0:
                break
        return float(value)


class _Tally:
    def __init__(self, first: RecordedTick) -> None:
        self.first = self.last = first
        self.ticks = self.running = self.upright = self.braked = self.missed = 0
        self.squares = self.farthest = 0.0
        self.flew = False
        self.durations = {"late": _Durations(), "compute": _Durations()}
        self.drivers, self.policies = DriverCount(), PolicyCount()
        self.events: deque[dict[str, Any]] = deque(maxlen=EVENTS)
        self.add(first)

    def add(self, tick: RecordedTick) -> None:
        self.last = tick
        self.ticks += 1
        self.missed += tick.sample.missed
        self.flew = self.flew or tick.mode.busy
        self.durations["late"].add(tick.late_ms)
        self.durations["compute"].add(tick.compute_ms)
        for text in tick.events:
            self.events.append({"tick": tick.tick, "time": tick.time, "text": text})
        self.drivers.add(tick.driver, tick.braked)
        self.policies.add(tick.acting, tick.policy, tick.policy_name)
        if tick.mode is Mode.RUNNING:
            self.running += 1
            self.braked += tick.braked
            if self.farthest < abs(tick.sample.x) < math.inf:
                self.farthest = abs(tick.sample.x)
            if abs(tick.sample.theta) <= FALLEN:
                self.upright += 1
                self.squares += tick.sample.theta**2

    def ending(self) -> str | None:
        last = self.last
        if last.mode.busy:
            return UNFINISHED
        return last.outcome if self.flew else last.fault and f"fault: {last.fault}"


def summarise(recording: Recording) -> dict[str, Any]:
    ticks = recording.ticks()
    tally = _Tally(next(ticks))
    for tick in ticks:
        tally.add(tick)
    first, last, about = tally.first, tally.last, recording.about
    period, mean_square = recording.rig.loop.period, tally.squares / max(tally.upright, 1)
    return {
        "format": about.format,
        "rig": recording.rig.name,
        "plant": about.plant,
        "period": period,
        "owner": about.owner,
        "run_name": about.run_name,
        "started": datetime.fromtimestamp(about.started, UTC).isoformat(timespec="seconds"),
        "first_time": first.time,
        "seconds": round(last.time - first.time, 6),
        "ticks": tally.ticks,
        "lost": max(last.tick - first.tick + 1 - tally.ticks, recording.losses.ticks),
        "running_s": round(tally.running * period, 6),
        "upright_s": round(tally.upright * period, 6),
        "rms_angle_deg": math.degrees(math.sqrt(mean_square)) if tally.upright else None,
        "farthest_x": tally.farthest,
        "braked": tally.braked,
        "timing": {
            "missed": tally.missed,
            **{
                f"{name}_{label}_ms": durations.percentile(percent)
                for name, durations in tally.durations.items()
                for label, percent in (("p50", 50), ("p99", 99), ("max", 100))
            },
        },
        "ending": tally.ending(),
        "fault": last.fault,
        "remedy": last.remedy,
        **tally.drivers.values(),
        "policies": tally.policies.values(),
        "events": list(tally.events),
        "notes": recording.notes,
    }
