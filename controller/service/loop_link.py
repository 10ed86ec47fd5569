"""The service's end of the loop's process."""

import asyncio
import itertools
import subprocess
import time
from collections.abc import Callable
from typing import Any

import msgpack

from controller import host
from controller.errors import Refused
from controller.loop.loop import Tick
from policies.policy import Policy
from sim.rig import Rig

ENDED = "the loop's process ended, and the motor is off; start `cartpole serve` again"
HEARTBEAT = 0.2  # s
LONGEST_ORDER = 10.0  # s; `reset` takes a few, to reconnect
PIECE = 16_384  # numbers of a policy sent in one tick, so that `stop` is never far behind


class LoopLink:
    def __init__(self, rig: Rig, port: str | None) -> None:
        self.process, self._socket = host.spawn("controller.service.loop_process")
        self._socket.sendall(msgpack.packb({"rig": rig.values(), "port": port}))
        self._unpacker = msgpack.Unpacker()
        self.rig = rig  # the loop's model, as of the latest tick
        self.latest: Tick = {}
        self.heard = time.monotonic()
        self.run_began: float | None = None  # on the same clock; of the present or last run
        self.real_time = False
        self._ticked = asyncio.Event()
        self._ids = itertools.count()
        self._asked: dict[int, asyncio.Future[Tick]] = {}

    def wait_for_plant(self) -> None:
        """Raise whatever kept the loop from opening its plant."""
        while (message := next(self._unpacker, None)) is None:
            if not (data := self._socket.recv(1 << 16)):
                raise RuntimeError(ENDED)
            self._unpacker.feed(data)
        if message:
            raise (ValueError if message["bad_input"] else RuntimeError)(message["error"])

    async def run(self, on_tick: Callable[[Tick], object]) -> None:
        """Carry ticks and heartbeats, and raise if the loop's process ends."""
        reader, self._writer = await asyncio.open_connection(sock=self._socket)
        beating = asyncio.create_task(self._beat())
        try:
            while data := await reader.read(1 << 16):
                self._unpacker.feed(data)
                for message in self._unpacker:
                    self._take(message, on_tick)
        except ConnectionError:
            pass
        finally:
            beating.cancel()
            self._writer.close()
        raise RuntimeError(ENDED)

    async def ask(self, op: str, **arguments: Any) -> Tick:
        """Give an order, and return the tick in which it took effect."""
        number, answer = next(self._ids), asyncio.get_running_loop().create_future()
        self._asked[number] = answer
        self._writer.write(
            msgpack.packb({"id": number, "at": time.monotonic(), "op": op, **arguments})
        )
        try:
            return dict(await asyncio.wait_for(answer, LONGEST_ORDER))
        except TimeoutError:
            raise Refused("the loop is not responding; restart `cartpole serve`") from None

    async def deploy(self, policy: Policy, name: str, by: str) -> None:
        numbers = policy.weights.ravel()
        for offset in range(0, len(numbers), PIECE):
            piece = numbers[offset : offset + PIECE].tobytes()
            await self.ask("load", size=len(numbers), offset=offset, piece=piece, by=by)
        features = policy.features.model_dump()
        await self.ask(
            "deploy", policy=policy.id, name=name, task=policy.task, features=features, by=by
        )

    async def until(self, condition: Callable[[Tick], object]) -> Tick:
        while not condition(self.latest):
            await self._ticked.wait()
        return self.latest

    def close(self) -> None:
        """The loop turns the motor off and ends as soon as it finds the socket closed."""
        self._socket.close()
        try:
            self.process.wait(timeout=2 if self.latest else 0)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def _take(self, message: dict[str, Any], on_tick: Callable[[Tick], object]) -> None:
        if "real_time" in message:
            self.real_time = message["real_time"]
            return
        if "rig" in message:
            self.rig = Rig.model_validate(message["rig"])
        self.run_began = message.get("run_began", self.run_began)
        self.latest, self.heard = message["tick"], time.monotonic()
        on_tick(self.latest)
        for answer in message.get("answers", ()):
            if (waiting := self._asked.pop(answer["id"])).cancelled():
                continue
            if answer["error"]:
                waiting.set_exception(Refused(answer["error"]))
            else:
                waiting.set_result(self.latest)
        self._ticked.set()
        self._ticked.clear()

    async def _beat(self) -> None:
        while True:
            self._writer.write(msgpack.packb({}))
            await asyncio.sleep(HEARTBEAT)
