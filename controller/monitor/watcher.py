"""The monitor's one subscription, however many pages are open."""

import contextlib
import itertools
import math
import threading
import time
from collections import deque
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import zmq

from controller.client import Client
from controller.errors import Unreachable
from controller.monitor import view
from controller.telemetry import Telemetry, TickValues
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
    connections: int = 0


class Watcher:
    """Keeps the last window of ticks. A page takes what is new when it is ready for it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._rig: dict[str, Any] | None = None
        self._status: dict[str, Any] | None = None
        self._frames: deque[dict[str, Any]] = deque()
        self._count = 0  # of all frames so far
        self._connections = 0  # to a service, so far
        self._heard = -math.inf
        self._problem: str | None = None

    def news(self, seen: Seen) -> dict[str, Any]:
        with self._lock:
            now = time.monotonic()
            news: dict[str, Any] = {
                "clock": now,
                "age": now - self._heard,
                "problem": self._problem,
                "connections": self._connections,
            }
            if seen.rig is not self._rig or seen.connections != self._connections:
                news["rig"], seen.frames = self._rig, 0  # the page begins its charts afresh
            if seen.status is not self._status:
                news["status"] = self._status
            unseen = itertools.islice(reversed(self._frames), self._count - seen.frames)
            news["frames"] = list(unseen)[::-1]
            seen.rig, seen.status, seen.frames = self._rig, self._status, self._count
            seen.connections = self._connections
        return news

    def begin(self, rig: dict[str, Any], status: dict[str, Any]) -> None:
        with self._lock:
            self._rig, self._status, self._problem = rig, status, None
            self._frames = deque(maxlen=round(view.WINDOW / rig["period"]) + 1)
            self._connections += 1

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
        rig = _geometry(client.rig())
        with client.ticks(every=True) as ticks:
            last = tick = self._next(ticks, client)
            self.begin(rig, client.status())
            due = 0.0
            while True:
                self.add(tick)
                if tick["policy"] != last["policy"] or time.monotonic() >= due:
                    self._refresh(client)
                    due = time.monotonic() + STATUS_INTERVAL
                last, tick = tick, self._next(ticks, client)
                if tick["tick"] < last["tick"]:  # another service, perhaps with another rig
                    return

    def _refresh(self, client: Client) -> None:
        status, rig = client.status(), _geometry(client.rig())  # `identify --run` changes the rig
        with self._lock:
            self._status, self._rig = status, rig

    def _next(self, ticks: Telemetry, client: Client) -> TickValues:
        """Wait for a tick, and for longer while a reset holds the loop up."""
        deadline = time.monotonic() + SILENCE
        while time.monotonic() < deadline:
            with contextlib.suppress(Unreachable):
                return ticks.next(STATUS_INTERVAL)
            status = client.status()
            with self._lock:
                self._status = status
            if status["resetting"]:
                deadline = time.monotonic() + SILENCE
        client.request("tick")  # which raises the cause, if the loop has stopped
        raise Unreachable(f"the service sent no tick for {SILENCE:g} s")


@lru_cache(1)  # so that it is the same object, and no news, for as long as the text is the same
def _geometry(rig_text: str) -> dict[str, Any]:
    return view.geometry(parse_rig(rig_text, "the service's rig"))
