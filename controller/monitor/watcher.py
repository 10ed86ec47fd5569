"""The monitor's one subscription, however many pages are open."""

import itertools
import math
import threading
import time
from collections import deque
from dataclasses import dataclass
from typing import Any

import zmq

from controller.client import Client
from controller.monitor import view
from sim.rig import Rig
from sim.rig_file import parse_rig

STATUS_INTERVAL = 0.25  # s
SILENCE = 1.0  # s without a tick, after which it connects anew
RETRY = 0.2  # s


@dataclass
class Seen:
    """What one page has been sent."""

    rig: object = None
    status: object = None
    frames: int = 0


class Watcher:
    """Keeps the last window of ticks. A page takes what is new when it is ready for it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._rig: dict[str, Any] | None = None
        self._status: dict[str, Any] | None = None
        self._frames: deque[dict[str, Any]] = deque()
        self._count = 0  # of all frames so far
        self._heard = -math.inf
        self._problem: str | None = None

    def news(self, seen: Seen) -> dict[str, Any]:
        with self._lock:
            now = time.monotonic()
            news: dict[str, Any] = {
                "clock": now,
                "age": now - self._heard,
                "problem": self._problem,
            }
            if seen.rig is not self._rig:
                news["rig"] = self._rig
            if seen.status is not self._status:
                news["status"] = self._status
            unseen = itertools.islice(reversed(self._frames), self._count - seen.frames)
            news["frames"] = list(unseen)[::-1]
            seen.rig, seen.status, seen.frames = self._rig, self._status, self._count
        return news

    def begin(self, rig: Rig) -> None:
        with self._lock:
            self._rig, self._problem = view.geometry(rig), None
            self._frames = deque(maxlen=round(view.WINDOW / rig.loop.period) + 1)

    def add(self, tick: dict[str, Any]) -> None:
        with self._lock:
            self._frames.append(view.frame(tick))
            self._count, self._heard = self._count + 1, time.monotonic()

    def watch(self, client: Client) -> None:
        """For ever, on a thread of its own."""
        while True:
            try:
                self._follow(client)
            except (ValueError, RuntimeError, OSError, zmq.ZMQError) as error:
                self._problem = str(error)
                time.sleep(RETRY)

    def _follow(self, client: Client) -> None:
        rig = parse_rig(client.rig(), "the service's rig")
        with client.ticks(every=True) as ticks:
            tick, due = ticks.next(SILENCE), 0.0
            self.begin(rig)
            while True:
                self.add(tick)
                if time.monotonic() >= due:
                    self._status, due = client.status(), time.monotonic() + STATUS_INTERVAL
                last, tick = tick, ticks.next(SILENCE)
                if tick["tick"] < last["tick"]:  # another service, perhaps with another rig
                    return
