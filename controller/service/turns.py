"""Taking turns at a shared rig."""

import math
import time

from controller.client import Reply
from controller.errors import Refused
from controller.loop.loop import LOCAL


class Turn:
    """While it lasts, everybody but its holder may only watch and stop."""

    def __init__(self) -> None:
        self._holder, self._until = LOCAL, -math.inf

    def take(self, by: str, minutes: float, running: str | None) -> None:
        """0 minutes end it, which the service's computer may do for anyone.

        `running` is the owner of the run under way.
        """
        if minutes or by != LOCAL:
            self.require(by)
        if minutes and running not in (None, by):
            raise Refused(f"a run of {running}'s is under way; wait for its end, or stop it")
        self._holder, self._until = by, time.perf_counter() + 60 * minutes

    def require(self, by: str) -> None:
        if (turn := self.status()) and by != self._holder:
            minutes = math.ceil(turn["seconds_left"] / 60)
            raise Refused(
                f"it is {self._holder}'s turn, for {minutes} min more; "
                "until then you may only watch and stop"
            )

    def status(self) -> Reply | None:
        left = self._until - time.perf_counter()
        return {"holder": self._holder, "seconds_left": left} if left > 0 else None
