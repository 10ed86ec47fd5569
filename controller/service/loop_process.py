"""The loop's own process. It takes orders from the service, and never waits for it."""

import gc
import signal
import socket
import sys
import time
from typing import Any

import msgpack
import numpy as np

from controller import host
from controller.errors import Fault, Refused
from controller.loop.clock import Clock, InstantClock, WallClock
from controller.loop.loop import Loop
from controller.loop.orders import Orders
from controller.loop.pilots.policy import Deployed
from controller.loop.plant import Plant
from controller.plants.simulated import SimulatedPlant
from policies.rules import kinds
from policies.rules.gains import Gains
from sim import jit
from sim.rig import Rig
from sim.world import World

# Seconds that either process may stall before that is a fault. A client waits longer than this for
# its `stop`, so a stop that it gives up on has been made good by the fault.
SILENCE = 1.0
READ_BYTES = 1 << 18  # taken from the service in one tick at most
BACKLOG_BYTES = 1 << 21  # of ticks kept for a stalled service, after which they are dropped


class Channel:
    """msgpack over a socket, both ways, without ever blocking."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._unpacker = msgpack.Unpacker()
        self._backlog = bytearray()

    def first(self) -> dict[str, Any]:
        """Wait for the first message; from then on nothing waits."""
        while not (messages := self.receive(most=1)):
            pass
        self._socket.setblocking(False)
        return messages[0]

    def receive(self, most: int = READ_BYTES) -> list[dict[str, Any]]:
        try:
            data = self._socket.recv(most)
        except BlockingIOError:
            return []
        if not data:
            raise ConnectionError("the service has gone")
        self._unpacker.feed(data)
        return list(self._unpacker)

    def send(self, message: dict[str, Any], droppable: bool = False) -> None:
        if not droppable or len(self._backlog) < BACKLOG_BYTES:
            self._backlog += msgpack.packb(message)
        try:
            del self._backlog[: self._socket.send(self._backlog)]
        except BlockingIOError:
            return


class Attendant:
    """Passes the service's orders to the loop, and sends back each tick with its answers."""

    def __init__(self, channel: Channel, orders: Orders) -> None:
        self._channel, self._orders = channel, orders
        self._heard = self._attended = time.monotonic()  # a clock that both processes share
        self._news: dict[str, Any] = {}  # what must reach the service with this tick
        self._incoming = np.empty(0)  # a policy's weights, which arrive a piece a tick

    def tick(self) -> None:
        flight = self._orders.loop.flight
        record = self._orders.tick(self._attend)
        if record["flight"] != flight:
            self._news["run_began"] = self._attended
        self._channel.send({"tick": record, **self._news}, droppable=not self._news)
        self._news.clear()

    def _attend(self) -> None:
        loop, stalled = self._orders.loop, time.monotonic() - self._attended > SILENCE
        for order in self._channel.receive():
            self._heard = time.monotonic()
            if order:  # an empty one is the service's heartbeat
                answer = {"id": order.pop("id"), "error": self._obey(**order)}
                self._news.setdefault("answers", []).append(answer)
        self._attended = time.monotonic()
        if (stalled or self._attended - self._heard > SILENCE) and loop.mode.busy:
            cause = "the loop stalled" if stalled else "the service stopped responding"
            remedy = "see that the computer is not overloaded, then run `cartpole reset`"
            loop.fail(loop.senses.sample.fault or Fault(cause, remedy))

    def _obey(self, op: str, at: float, **arguments: Any) -> str | None:
        if op not in ("stop", "cut") and time.monotonic() - at > SILENCE:
            return "the loop was not responding, and the request was not carried out; ask again"
        own: dict[str, Any] = {"load": self._load, "deploy": self._deploy, "adopt": self._adopt}
        try:
            (own.get(op) or getattr(self._orders, op))(**arguments)
        except (Refused, Fault) as refusal:
            return str(refusal)
        return None

    def _adopt(self, rig: dict[str, Any], by: str) -> None:
        self._orders.adopt(Rig.model_validate(rig), by)
        self._news["rig"] = rig

    def _load(self, size: int, offset: int, piece: bytes, by: str) -> None:
        self._orders.require_owner(by)
        if not offset:
            self._incoming = np.empty(size)
        numbers = np.frombuffer(piece)
        self._incoming[offset : offset + len(numbers)] = numbers

    def _deploy(
        self, policy: str, name: str, task: str, features: dict[str, object], by: str
    ) -> None:
        rule = kinds.features_of(features).rule(self._incoming)
        self._orders.deploy(Deployed(policy, name, task, rule), by)


def warm_up(rig: Rig) -> None:
    """Fly a pretended run, so that all is compiled before a motor is enabled."""
    kinds.compile_every_kind()
    clock = InstantClock()
    orders = Orders(Loop(SimulatedPlant(World(rig), clock), rig, clock))
    orders.deploy(Deployed("", "", "balance", Gains().rule(np.zeros(4))))
    orders.push(0.1)
    orders.start(seconds=0.1, explore=True)
    while orders.loop.mode.busy:
        orders.tick()
    orders.home()
    orders.tick()
    jit.freeze()


def open_plant(rig: Rig, port: str | None, clock: Clock) -> Plant:
    if port is None:
        return SimulatedPlant(World(rig), clock)
    from controller.plants.serial.plant import SerialPlant

    return SerialPlant(rig, port)


def main() -> None:
    for number in host.terminal_signals():
        signal.signal(number, signal.SIG_IGN)  # the service hears it too, and ends us in order
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    channel, clock = Channel(host.parent_socket()), WallClock()
    setup = channel.first()
    rig = Rig.model_validate(setup["rig"])
    try:
        plant = open_plant(rig, setup["port"], clock)
    except (ValueError, RuntimeError, OSError) as error:
        channel.send({"error": str(error), "bad_input": isinstance(error, ValueError)})
        return
    try:
        channel.send({})
        warm_up(rig)
        gc.collect()
        gc.freeze()  # later collections then have almost nothing to look at
        channel.send({"real_time": host.ask_for_real_time()})
        attendant = Attendant(channel, Orders(Loop(plant, rig, clock)))
        while True:
            attendant.tick()
    finally:
        plant.close()


if __name__ == "__main__":
    try:
        main()
    except ConnectionError:
        sys.exit()
