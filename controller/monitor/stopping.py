"""Carrying out a press of STOP, which the page repeats until it is confirmed.

Every copy of a press gives the time of the press, on this process's monotonic clock. So a copy that
was held up on the way can be kept from ending a run that somebody has begun since.
"""

import asyncio
import math
import time
from functools import partial

from controller.client import Client, Reply
from controller.monitor.asking import Connect, ask

FRESH = 1.0  # s for which a press stops whatever moves, with no question asked first
SHARED = 0.3  # s within which the copies of a press share one try


class Stopper:
    def __init__(self, connect: Connect) -> None:
        self.last_press = -math.inf
        self._connect = connect
        self._tries: dict[float, asyncio.Future[bool]] = {}  # by press
        self._confirmed: dict[float, bool] = {}
        self._our_run: int | None = None
        self._ordered = math.inf

    def began(self, status: Reply, ordered: float) -> None:
        """A page ordered this run at that time, however much later it began."""
        self._our_run, self._ordered = status["flight"], ordered

    async def stop(self, pressed: float) -> bool:
        """Raise unless the service confirms. Returns whether a later run was left to go on."""
        self.last_press = max(self.last_press, pressed)
        if pressed not in self._confirmed:
            if pressed not in self._tries:
                self._tries[pressed] = ask(self._connect, partial(self._try, pressed))
                asyncio.get_running_loop().call_later(SHARED, self._tries.pop, pressed)
            self._confirmed[pressed] = await asyncio.shield(self._tries[pressed])
        return self._confirmed[pressed]

    def _try(self, pressed: float, client: Client) -> bool:
        if time.monotonic() - pressed > FRESH and self._earliest_start(client) > pressed:
            return True
        client.request("stop")  # not `stop()`, whose advice the page already gives
        return False

    def _earliest_start(self, client: Client) -> float:
        """A time before which the present run or homing was not asked for. In doubt, −∞."""
        now, status = time.monotonic(), client.status()
        if not status["owner"] or status["fault"]:
            return -math.inf
        began = now - float(status["clock"] - status["run_began"])  # the service has its own clock
        return min(began, self._ordered) if status["flight"] == self._our_run else began
