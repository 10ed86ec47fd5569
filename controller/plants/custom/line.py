"""What passes between the loop and the process of a user's plant, as msgpack on a socket pair.

Down goes the setup, and then one call at a time. Up goes an answer to each.
"""

import socket
from typing import Any

import msgpack

HALTING = 1.0  # s that a plant may take to stop its motor, a stepper's ramp included
CLOSING = 3.0  # s that its `close` may take


class Line:
    def __init__(self, connection: socket.socket) -> None:
        self._socket, self._unpacker = connection, msgpack.Unpacker()

    def send(self, **message: object) -> None:
        self._socket.sendall(msgpack.packb(message, unicode_errors="replace"))

    def receive(self, seconds: float | None) -> dict[str, Any] | None:
        """None if nothing comes in that time. Raises ConnectionError if the other end has gone."""
        self._socket.settimeout(seconds)
        while (message := next(self._unpacker, None)) is None:
            try:
                data = self._socket.recv(1 << 16)
            except (TimeoutError, BlockingIOError):
                return None
            if not data:
                raise ConnectionError("the other process has gone")
            self._unpacker.feed(data)
        return dict(message)

    def close(self) -> None:
        self._socket.close()
