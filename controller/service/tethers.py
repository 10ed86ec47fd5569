"""Ending a motion when the program that waits on it is gone.

A tether is a connection that a client keeps open, and on which it sends nothing more. It closes
when that program dies. ZeroMQ's own heartbeat closes it when the program freezes or its link is
lost. A ROUTER socket is not told of either, but learns of it by failing to send.
"""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress

from controller.client import Reply
from controller.errors import Refused
from controller.loop.events import WORDS, Kind
from controller.loop.orders import Untether
from controller.service.loop_link import LoopLink

Send = Callable[[Reply], Awaitable[bool]]  # to one client; False if its connection has closed

GONE = WORDS[Kind.LOST]
PROBE_INTERVAL = 0.05  # s
MAX_TETHERS = 64


class Tethers:
    """The open tethers. The loop knows which of them, if any, holds the motion under way."""

    def __init__(self, link: LoopLink) -> None:
        self._link = link
        self._watches: dict[str, asyncio.Task[None]] = {}

    def open(self, send: Send) -> Reply:
        if len(self._watches) >= MAX_TETHERS:
            raise Refused(f"{MAX_TETHERS} tethers are open; close those that are not in use")
        tether = secrets.token_hex(8)  # not a count, which a restarted service would give again
        self._watches[tether] = asyncio.create_task(self._watch(tether, send))
        return {"tether": tether}

    def require_open(self, tether: str | None) -> None:
        if tether is not None and tether not in self._watches:
            raise Refused(f"{GONE}; ask again")

    async def _watch(self, tether: str, send: Send) -> None:
        """The probe is the reply again, so a client may keep only the last message."""
        while await send({"ok": True, "tether": tether}):
            await asyncio.sleep(PROBE_INTERVAL)
        del self._watches[tether]
        with suppress(Refused):  # a loop that does not answer has turned the motor off
            await self._link.ask(Untether(op="lose", tether=tether))
