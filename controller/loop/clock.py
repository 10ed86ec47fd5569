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
