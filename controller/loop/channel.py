"""What passes between the service and the loop's process, as msgpack on a socket pair.

Down go orders, and a nil as a heartbeat. Up goes each tick, with the answers to its orders.
"""

import select
import socket
from contextlib import suppress
from typing import Any

import msgpack
from msgspec import Struct
from msgspec.structs import asdict
from pydantic import Field

from controller.loop.orders import Order
from controller.loop.tick import Tick
from sim.checked import Checked

# Seconds that either process may stall before that is a fault. A client waits longer than this for
# its `stop`, so a stop that it gives up on has been made good by the fault.
SILENCE = 1.0
READ_BYTES = 1 << 18  # taken from the service in one tick at most
BACKLOG_BYTES = 1 << 21  # of ticks kept for a stalled service, after which they are dropped

Answer = tuple[int, dict[str, Any] | None]  # an order's number, and any refusal


class SentOrder(Checked):
    number: int
    at: float  # s by `time.perf_counter`, which both processes share
    by: str
    order: Order = Field(discriminator="op")


class News(Struct, frozen=True, kw_only=True):
    """A tick, with what the service needs beside it and a recording does not."""

    tick: Tick
    answers: list[Answer]
    real_time: bool = False
    run_began: float | None = None  # s by `time.perf_counter`; of the present or last run
    stopped_by: str | None = None  # who ended that run, if anyone did
    chosen: dict[str, str] = {}  # the policy that each key last deployed or named
    served: str | None = None  # the one for a key that has chosen none
    policy_task: str | None = None
    previous_policy_name: str | None = None


def first_message(connection: socket.socket) -> Any:
    """Wait for one message, and read no byte beyond it. None if the other end has gone."""
    while not select.select([connection], [], [], 0.1)[0]:
        pass  # on Windows, Ctrl-C is heard only between two waits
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

    def send(self, message: Struct | dict[str, Any], droppable: bool = False) -> None:
        if not droppable or len(self._backlog) < BACKLOG_BYTES:
            self._backlog += msgpack.packb(message, default=asdict)
        with suppress(BlockingIOError):
            del self._backlog[: self._socket.send(self._backlog)]
