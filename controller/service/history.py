"""What `status` says of the recent past."""

import time
from collections import deque
from typing import Any

import numpy as np

from controller.loop.tick import Tick

WINDOW = 3000  # ticks over which percentiles are taken: a minute at 50 Hz
EVENTS = 50


class History:
    def __init__(self) -> None:
        self.events: deque[dict[str, Any]] = deque(maxlen=EVENTS)
        self.policies: dict[str, dict[str, Any]] = {}  # those that drove the present or last run
        self._times = np.zeros((2, WINDOW))
        self._count = 0
        self._run = 0
        self._timing: dict[str, float] | None = None

    def add(self, tick: Tick) -> None:
        self._times[:, self._count % WINDOW] = tick.late_ms, tick.compute_ms
        self._count += 1
        if tick.flight != self._run:
            self.policies = {}
        if tick.acting == "policy" and tick.policy:
            ticks = 1 + self.policies.get(tick.policy, {}).get("ticks", 0)
            self.policies[tick.policy] = {"name": tick.policy_name, "ticks": ticks}
        self._run, self._timing = tick.flight, None
        for event in tick.happened:
            self.events.append({"tick": tick.tick, "at": time.time(), **event.values()})

    def timing(self) -> dict[str, float]:
        if self._timing is None:
            times = self._times[:, : self._count]
            late, compute = np.percentile(times, [50, 99], axis=1).T.tolist()
            self._timing = {
                "late_p50_ms": late[0],
                "late_p99_ms": late[1],
                "compute_p50_ms": compute[0],
                "compute_p99_ms": compute[1],
            }
        return self._timing
