"""What passes between the service and the loop's process, as msgpack on a socket pair.

Down go orders, and a nil as a heartbeat. Up goes each tick, with the answers to its orders.
"""

import socket
from contextlib import suppress
from typing import Any

import msgpack
from pydantic import Field

from controller.loop.orders import Order
from sim.checked import Checked

# Seconds that either process may stall before that is a fault. A client waits longer than this for
# its `stop`, so a stop that it gives up on has been made good by the fault.
SILENCE = 1.0
READ_BYTES = 1 << 18  # taken from the service in one tick at most
BACKLOG_BYTES = 1 << 21  # of ticks kept for a stalled service, after which they are dropped


class SentOrder(Checked):
    number: int
    at: float  # s by `time.perf_counter`, which both processes share
    by: str
    order: Order = Field(discriminator="op")


def first_message(connection: socket.socket) -> Any:
    """Wait for one message, and read no byte beyond it. None if the other end has gone."""
    with suppress(ConnectionError), connection.makefile("rb", buffering=0) as file:
        return next(msgpack.Unpacker(file, read_size=1), None)
    return None


class Channel:
    """The loop's end, which never blocks."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        self._socket = connection
        self._unpacker = msgpack.Unpacker()
        self._backlog = bytearray()

    def receive(self) -> list[SentOrder | None]:
        try:
            data = self._socket.recv(READ_BYTES)
        except BlockingIOError:
            return []
        if not data:
            raise ConnectionError("the service has gone")
        self._unpacker.feed(data)
        return [values and SentOrder.model_validate(values) for values in self._unpacker]

    def send(self, message: dict[str, Any], droppable: bool = False) -> None:
        if not droppable or len(self._backlog) < BACKLOG_BYTES:
            self._backlog += msgpack.packb(message)
        with suppress(BlockingIOError):
            del self._backlog[: self._socket.send(self._backlog)]
