"""The live page's news and orders."""

import asyncio
import contextlib
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from aiohttp import web

from controller.client import Client, Reply
from controller.errors import Refused
from controller.monitor import view
from controller.monitor.asking import ask
from controller.monitor.stopping import Stopper
from controller.monitor.watcher import Seen, Watcher
from policies import file

Call = Callable[[Client], Reply]

PLAIN: dict[str, Call] = {
    "home": Client.home,
    "reset": Client.reset,
    "push": Client.push,
}
OPS = (*PLAIN, "start", "rollback", "move", "deploy")
SWAPPING = ("deploy", "rollback")
MOVING = ("start", "home")
STOP_AGAIN = 0.05  # s
TOO_LATE = 3.0  # s after its click, from which an order would take its sender by surprise


class Live:
    """Orders go one at a time and none waits its turn. STOP waits for none of them.

    A homing takes long and uses no policy, so the policy may be changed meanwhile.
    """

    script = "live.js"

    def __init__(self, address: str | None, key: Path | None) -> None:
        self._connect = partial(Client, address, key)
        self._watcher = Watcher()
        self._stopper = Stopper(self._connect)
        self._pending: set[str] = set()
        self._confirming: set[asyncio.Task[None]] = set()  # asyncio keeps no task alive itself

    def attach(self, app: web.Application) -> None:
        threading.Thread(target=self._watcher.watch, args=[self._connect()], daemon=True).start()
        app.router.add_get("/news", self._news)
        app.router.add_post("/stop", self._stop)
        app.router.add_post(f"/{{op:{'|'.join(OPS)}}}", self._order)

    async def _news(self, request: web.Request) -> web.WebSocketResponse:
        """One answer for each question, so a stalled page costs nothing and gets no backlog.

        An empty message asks for news. Any other is the time of a press of STOP.
        """
        socket, seen = web.WebSocketResponse(compress=False, max_msg_size=64), Seen()
        await socket.prepare(request)
        with contextlib.suppress(ConnectionError):
            async for message in socket:
                if message.type is web.WSMsgType.TEXT and message.data:
                    task = asyncio.create_task(self._stop_by_socket(socket, message.data))
                    self._confirming.add(task)
                    task.add_done_callback(self._confirming.discard)
                else:
                    await socket.send_str(view.encode(self._watcher.news(seen)))
        return socket

    async def _stop_by_socket(self, socket: web.WebSocketResponse, pressed: str) -> None:
        with contextlib.suppress(ValueError, RuntimeError, OSError):  # `/stop` tells the cause
            await socket.send_json(await self._confirmation(float(pressed)))

    async def _stop(self, request: web.Request) -> web.Response:
        return web.json_response(await self._confirmation(_clicked(request)))

    async def _confirmation(self, pressed: float) -> dict[str, object]:
        return {"pressed": pressed, "later_run": await self._stopper.stop(pressed)}

    async def _order(self, request: web.Request) -> web.Response:
        op, clicked = request.match_info["op"], _clicked(request)
        if time.monotonic() - clicked > TOO_LATE:
            raise Refused(f"`{op}` was held up on its way, and was not carried out; ask again")
        if op in MOVING and self._stopper.last_press >= clicked:
            raise Refused(f"STOP was pressed while `{op}` was on its way; ask again")
        if others := self._pending - ({"home"} if op in SWAPPING else set()):
            raise Refused(f"`{min(others)}` was under way; try again after it")
        self._pending.add(op)
        try:
            answer = ask(self._connect, await _order_in(request))
            await (self._oversee(answer, clicked) if op in MOVING else answer)
        finally:
            self._pending.remove(op)
        return web.json_response(
            {key: answer.result().get(key) for key in ("policy", "unrecorded")}
        )

    async def _oversee(self, answer: "asyncio.Future[Reply]", clicked: float) -> None:
        """A STOP pressed after this order may reach the service before it, and so is repeated."""
        answered = False
        while not answered:
            answered = bool((await asyncio.wait([answer], timeout=STOP_AGAIN))[0])
            if self._stopper.last_press >= clicked:
                with contextlib.suppress(RuntimeError, OSError):
                    await ask(self._connect, Client.stop)
        self._stopper.began(await answer, clicked)


def _clicked(request: web.Request) -> float:
    """When the page's button was clicked, on the clock that the news gives."""
    return float(request.query.get("at", time.monotonic()))


async def _order_in(request: web.Request) -> Call:
    match request.match_info["op"]:
        case "deploy":
            if (request.content_length or 0) > file.MAX_BYTES:
                raise ValueError(f"cannot use the policy: {file.TOO_LARGE}")
            policy = await request.read()
            return partial(Client.deploy, policy=policy, name=request.query.get("name"))
        case "start":
            return partial(Client.start, policy_id=request.query.get("policy"))
        case "rollback":
            return partial(Client.rollback, to=request.query.get("to"))
        case "move":
            return partial(Client.move, x=float(request.query.get("x", "")))
        case op:
            return PLAIN[op]
