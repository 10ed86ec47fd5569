"""A client's subscription to the service's ticks."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

import msgpack
import zmq

from controller.errors import Unreachable

TickValues = dict[str, Any]

TIMEOUT = 5.0  # s
MAX_LAG = 0.1  # s by which a reader may trail the loop before it skips to the present
LONG_PAUSE = 2.0  # s between reads, after which the queues may hold only old ticks
RECHECK = 0.05  # s of silence between looks at whether the service has moved to other ports


class Telemetry(AbstractContextManager["Telemetry"]):
    """Ticks, from shortly after subscribing. Use it in a `with` block.

    ZeroMQ queues what is not read, and a full queue drops the newest ticks, not the oldest. Its
    CONFLATE option cannot carry a message of two frames. So the skipping is done here.
    """

    def __init__(
        self,
        subscribe: Callable[[], "zmq.Socket[bytes]"],
        every: bool,
        moved: Callable[[], bool] = lambda: False,
    ) -> None:
        self._subscribe, self._every, self._moved = subscribe, every, moved
        self._socket, self._process = subscribe(), os.getpid()
        self._unread: deque[TickValues] = deque()
        self._last_read = time.monotonic()

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[TickValues]:
        while True:
            yield self.next()

    def close(self) -> None:
        self._socket.close()

    def next(self, timeout: float = TIMEOUT) -> TickValues:
        """The following tick. A reader that has fallen behind gets the newest, unless `every`."""
        if self._every:
            return self._receive(timeout)
        self._collect(timeout)
        lag = self._unread[-1]["time"] - self._unread[0]["time"]
        return self._unread.popleft() if 0 <= lag < MAX_LAG else self._skip()

    def newest(self, timeout: float = TIMEOUT) -> TickValues:
        """The newest tick that has not been read, waiting for one if need be."""
        self._collect(timeout)
        return self._skip()

    def _skip(self) -> TickValues:
        tick = self._unread.pop()
        self._unread.clear()
        return tick

    def _collect(self, timeout: float) -> None:
        """Leave at least one tick unread, with the service's latest at the end."""
        while not self._unread or self._arrives(within=0):
            self._unread.append(self._receive(timeout))
        if time.monotonic() - self._last_read > LONG_PAUSE:
            self._renew()
            self._unread = deque([self._receive(TIMEOUT)])
        self._last_read = time.monotonic()

    def _renew(self) -> None:
        old, self._socket, self._process = self._socket, self._subscribe(), os.getpid()
        old.close()  # and with it every queue between here and the service

    def _arrives(self, within: float) -> bool:
        if self._process != os.getpid():  # a forked child cannot use its parent's socket
            self._renew()
        return bool(self._socket.poll(round(1e3 * within)))

    def _receive(self, timeout: float) -> TickValues:
        deadline = time.monotonic() + timeout
        while not self._arrives(within=min(timeout, RECHECK)):
            if self._moved():
                self._renew()
            if time.monotonic() >= deadline:
                raise Unreachable(f"the service sent no telemetry for {timeout:g} s")
        *_, body = self._socket.recv_multipart()  # an interrupted read may have taken the topic
        return dict(msgpack.unpackb(body))
