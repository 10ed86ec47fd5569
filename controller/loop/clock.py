"""Time, real or pretended."""

import time


class Clock:
    def now(self) -> float:
        """Every process shares it. On Windows, `monotonic` may have steps of 15.6 ms."""
        return time.perf_counter()

    def sleep_until(self, deadline: float) -> None:
        time.sleep(max(deadline - self.now(), 0.0))


class InstantClock(Clock):
    """Time passes only in sleep, and sleep takes no time."""

    time = 0.0

    def now(self) -> float:
        return self.time

    def sleep_until(self, deadline: float) -> None:
        self.time = max(self.time, deadline)


class Schedule:
    """A tick each period, from the first `wait`. Deadlines are absolute, so no error adds up."""

    def __init__(self, clock: Clock, period: float) -> None:
        self._clock, self._period = clock, period
        self._origin: float | None = None
        self._tick = 0

    @property
    def time(self) -> float:
        """Of the present tick, in s from the first."""
        return self._tick * self._period

    def wait(self) -> tuple[int, float]:
        """Until the next tick. Returns how many were missed, and the lateness in s."""
        if self._origin is None:
            self._origin = self._clock.now()
            return 0, 0.0
        self._tick += 1
        self._clock.sleep_until(deadline := self._origin + self.time)
        missed, late = divmod(max(self._clock.now() - deadline, 0.0), self._period)
        self._tick += int(missed)
        return int(missed), late
