"""The service's end of the loop's process."""

import asyncio
import itertools
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial

import msgpack
import msgspec

from controller import host
from controller.errors import Fault, Refused, error_in
from controller.loop.channel import SILENCE, News, SentOrder, first_message
from controller.loop.loop import LOCAL
from controller.loop.orders import Order, PolicyPiece, Reset, SetModel, Use
from controller.loop.tick import Tick
from controller.plants.choice import PlantChoice
from controller.plants.custom.link import ENDING as PLANT_ENDING
from policies.policy import Policy
from sim.rig import Rig

ENDED = "the loop's process ended, and the motor is off; start `cartpole serve` again"
SILENT = Fault("the loop is not responding", "if that lasts, restart `cartpole serve`")
CLOSING = 2.0  # s for the loop to end
HEARTBEAT = 0.2  # s
LONGEST_ORDER = 10.0  # s; `reset` takes a few, to reconnect
PIECE = 1 << 17  # bytes of a policy sent in one tick at most


class LoopLink:
    news: News  # the latest, once it is `ready`

    def __init__(self, rig: Rig, plant: PlantChoice) -> None:
        self.process, self._socket = host.spawn("controller.service.loop_process")
        self._socket.sendall(msgpack.packb({"rig": rig.values(), "plant": plant.model_dump()}))
        # A piece must leave room in the socket for a `stop`, or that would wait for later ticks.
        room = self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF)
        self._piece = min(PIECE, room // 2)
        self._closing = CLOSING + (PLANT_ENDING if plant.code else 0.0)
        self.rig = rig  # the loop's model, as of the latest tick
        self.ready = asyncio.Event()
        self._heard = time.perf_counter()
        self._ticked = asyncio.Event()
        self._numbers = itertools.count()
        self._asked: dict[int, tuple[Order, asyncio.Future[Tick]]] = {}

    @property
    def latest(self) -> Tick:
        return self.news.tick

    @property
    def silent(self) -> bool:
        return time.perf_counter() - self._heard > SILENCE and not self.resetting

    @property
    def resetting(self) -> bool:
        """While the loop connects to its plant anew, the motor is off and no ticks come."""
        awaited = (order for order, answer in self._asked.values() if not answer.done())
        return bool(self.latest.fault) and any(isinstance(order, Reset) for order in awaited)

    @property
    def only_resetting(self) -> bool:
        """No order waits behind that reset, so the loop will be idle after it, or still faulted."""
        unanswered = (order for order, _ in self._asked.values())
        return self.resetting and all(isinstance(order, Reset) for order in unanswered)

    def wait_for_plant(self) -> None:
        """Raise whatever kept the loop from opening its plant."""
        if (message := first_message(self._socket)) is None:
            raise RuntimeError(ENDED)
        if message:
            raise error_in(message)

    async def run(self, on_tick: Callable[[Tick], object]) -> None:
        """Carry ticks and heartbeats, and raise if the loop's process ends."""
        reader, self._writer = await asyncio.open_connection(sock=self._socket)
        beating, unpacker = asyncio.create_task(self._beat()), msgpack.Unpacker()
        with suppress(ConnectionError), closing(self._writer):
            while data := await reader.read(1 << 16):
                unpacker.feed(data)
                for message in unpacker:
                    self._take(msgspec.convert(message, News), on_tick)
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
            raise Refused(str(SILENT)) from None

    async def deploy(self, policy: Policy, name: str, by: str, use: Use) -> None:
        weights, features = policy.weights.ravel(), policy.features.model_dump()
        size, count = len(weights), self._piece // weights.itemsize
        piece = partial(PolicyPiece, id=policy.id, name=name, task=policy.task, size=size, use=use)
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

    def _take(self, news: News, on_tick: Callable[[Tick], object]) -> None:
        self.news, self._heard = news, time.perf_counter()
        for number, refusal in news.answers:
            order, answer = self._asked.pop(number)
            if isinstance(order, SetModel) and not refusal:
                self.rig = order.rig
            if answer.cancelled():
                continue
            if refusal:
                answer.set_exception(error_in(refusal))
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
