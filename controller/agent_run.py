"""An agent's side of its run: see a tick, and answer it."""

from contextlib import suppress

from controller.client import Client
from controller.errors import Refused
from controller.loop.modes import Mode
from controller.telemetry import Telemetry, TickValues


class AgentRun:
    def __init__(self, client: Client, telemetry: Telemetry, number: int) -> None:
        """`number` is the `flight` that `client.start(agent=True)` gave."""
        self._client, self._telemetry, self.number = client, telemetry, number

    def first_tick(self) -> TickValues:
        while (tick := self._telemetry.newest())["flight"] < self.number:
            pass
        return tick

    def goes_on(self, tick: TickValues) -> bool:
        return tick["flight"] == self.number and Mode(tick["mode"]).busy

    def answer(self, tick: TickValues, u: float) -> TickValues:
        """Send the command for this tick, and wait for a later one."""
        if self.goes_on(tick):
            with suppress(Refused):  # the run has just ended, as the next tick will tell
                self._client.act(u, tick["tick"])
        return self._telemetry.newest()
