"""The service's end of the loop's process."""

import asyncio
import itertools
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from typing import Any

import msgpack
import msgspec

from controller import host
from controller.errors import Refused
from controller.loop.channel import SentOrder, first_message
from controller.loop.loop import LOCAL
from controller.loop.orders import Order, PolicyPiece, SetModel
from controller.loop.tick import Tick
from controller.plants.custom.link import ENDING as PLANT_ENDING
from policies.policy import Policy
from sim.flaws import Flaws
from sim.rig import Rig

ENDED = "the loop's process ended, and the motor is off; start `cartpole serve` again"
CLOSING = 2.0  # s for the loop to end
HEARTBEAT = 0.2  # s
LONGEST_ORDER = 10.0  # s; `reset` takes a few, to reconnect
PIECE = 1 << 17  # bytes of a policy sent in one tick at most


class LoopLink:
    latest: Tick  # once it is `ready`

    def __init__(self, rig: Rig, port: str | None, spec: str | None, flaws: Flaws) -> None:
        self.process, self._socket = host.spawn("controller.service.loop_process")
        setup = {"rig": rig.values(), "port": port, "spec": spec, "flaws": flaws.model_dump()}
        self._socket.sendall(msgpack.packb(setup))
        # A piece must leave room in the socket for a `stop`, or that would wait for later ticks.
        room = self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF)
        self._piece = min(PIECE, room // 2)
        self._closing = CLOSING + (PLANT_ENDING if spec else 0.0)
        self.rig = rig  # the loop's model, as of the latest tick
        self.ready = asyncio.Event()
        self.heard = time.perf_counter()
        self.run_began: float | None = None  # on the same clock; of the present or last run
        self.real_time = False
        self._ticked = asyncio.Event()
        self._numbers = itertools.count()
        self._asked: dict[int, tuple[Order, asyncio.Future[Tick]]] = {}

    def wait_for_plant(self) -> None:
        """Raise whatever kept the loop from opening its plant."""
        if (message := first_message(self._socket)) is None:
            raise RuntimeError(ENDED)
        if message:
            raise (ValueError if message["bad_input"] else RuntimeError)(message["error"])

    async def run(self, on_tick: Callable[[Tick], object]) -> None:
        """Carry ticks and heartbeats, and raise if the loop's process ends."""
        reader, self._writer = await asyncio.open_connection(sock=self._socket)
        beating, unpacker = asyncio.create_task(self._beat()), msgpack.Unpacker()
        with suppress(ConnectionError), closing(self._writer):
            while data := await reader.read(1 << 16):
                unpacker.feed(data)
                for message in unpacker:
                    self._take(message, on_tick)
        beating.cancel()
        raise RuntimeError(ENDED)

    async def ask(self, order: Order, by: str = LOCAL) -> Tick:
        """Give an order, and return the tick in which it took effect."""
        number, answer = next(self._numbers), asyncio.Future[Tick]()
        self._asked[number] = order, answer
        sent = SentOrder(number=number, at=time.perf_counter(), by=by, order=order)
        self._writer.write(msgpack.packb(sent.model_dump(exclude_none=True)))
        try:
            return await asyncio.wait_for(answer, LONGEST_ORDER)
        except TimeoutError:
            raise Refused("the loop is not responding; restart `cartpole serve`") from None

    async def deploy(self, policy: Policy, name: str, by: str) -> None:
        weights, features = policy.weights.ravel(), policy.features.model_dump()
        size, count = len(weights), self._piece // weights.itemsize
        piece = partial(PolicyPiece, id=policy.id, name=name, task=policy.task, size=size)
        for offset in range(0, size, count):
            part, last = weights[offset : offset + count].tobytes(), offset + count >= size
            await self.ask(
                piece(offset=offset, weights=part, features=features if last else {}), by
            )

    async def until(self, condition: Callable[[Tick], object]) -> Tick:
        while not condition(self.latest):
            await self._ticked.wait()
        return self.latest

    def close(self) -> None:
        """The loop turns the motor off and ends as soon as it finds the socket closed."""
        self._socket.close()
        if not self.ready.is_set():
            self.process.terminate()  # it is not listening yet
        try:
            self.process.wait(self._closing)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def _take(self, message: dict[str, Any], on_tick: Callable[[Tick], object]) -> None:
        self.latest, self.heard = msgspec.convert(message["tick"], Tick), time.perf_counter()
        self.run_began, self.real_time = message["run_began"], message["real_time"]
        for number, refusal in message["answers"]:
            order, answer = self._asked.pop(number)
            if isinstance(order, SetModel) and not refusal:
                self.rig = order.rig
            if answer.cancelled():
                continue
            if refusal:
                answer.set_exception(Refused(refusal))
            else:
                answer.set_result(self.latest)
        on_tick(self.latest)
        self.ready.set()
        self._ticked.set()
        self._ticked.clear()

    async def _beat(self) -> None:
        while not self._writer.is_closing():
            self._writer.write(msgpack.packb(None))
            await asyncio.sleep(HEARTBEAT)
