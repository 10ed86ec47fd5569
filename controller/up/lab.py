"""A service and its monitor: the same processes that a user would start."""

import json
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack

from controller.client import Client
from controller.launching import Launcher


class Lab:
    """At this address, or else at one of its own. `stack` ends it all."""

    def __init__(
        self, stack: ExitStack, address: str | None = None, flaws: Sequence[str] = ()
    ) -> None:
        self._launcher = Launcher(stack, address)
        self._flaws = [f"--flaw={spec}" for spec in flaws]
        self._monitor: subprocess.Popen[bytes] | None = None

    def emulate(self, rig: str) -> tuple[str, str]:
        return self._launcher.emulate(rig, *self._flaws)

    def serve(self, rig: str, port: str | None) -> None:
        """Without a port, the cart is simulated. It returns before the service is ready."""
        plant = [f"--port={port}"] if port else self._flaws
        self._service = self._launcher.serve(f"--rig={rig}", *plant)
        if not self._monitor:
            options = "--json", f"--address={self._launcher.address}"
            self._monitor = self._launcher.spawn("monitor", *options, stdout=subprocess.PIPE)

    def connect(self) -> tuple[Client, str]:
        """A client of the service, once it answers, and the address of the monitor's page."""
        client = self._launcher.connect(self._service)
        assert self._monitor and self._monitor.stdout
        if not (line := self._monitor.stdout.readline()):
            raise self._launcher.failure(self._monitor)
        return client, json.loads(line)["url"]

    def check(self) -> None:
        """Raise with the service's last words, if it has ended."""
        if self._service.poll() is not None:
            raise self._launcher.failure(self._service)
