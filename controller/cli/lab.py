"""A service and a monitor for the demo: the same processes that a user would start."""

import json
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack

from controller.client import Client
from controller.launching import Launcher
from sim.files.storage import write_whole
from sim.rig import Rig, board_of
from sim.rig_file import load_rig, rig_text, updated_rig_text


class Lab:
    """On a simulated cart, or after `emulate` on an emulated board. `stack` ends it all."""

    def __init__(self, rig: str, flaws: Sequence[str], stack: ExitStack) -> None:
        self._launcher = Launcher(stack)
        self._file = self._launcher.folder / "rig.toml"
        self._rig, self._flaws = rig, [f"--flaw={spec}" for spec in flaws]
        self._plant = ["--rig", rig, *self._flaws]

    def emulate(self) -> None:
        """Start the emulator, and leave its calibration under way."""
        launcher, port = self._launcher, self._launcher.folder / "board"
        driver = board_of(load_rig(self._rig)).driver
        text = updated_rig_text(rig_text(self._rig), {"board.driver": driver})
        write_whole(self._file, text.encode())
        machine = "--rig", str(self._file), "--link", str(port), "--lift", *self._flaws
        launcher.wait(launcher.spawn("emulate", *machine), port.exists)
        self._plant = ["--rig", str(self._file), "--port", str(port)]
        self._calibration = launcher.spawn("calibrate", *self._plant, "--yes")

    def calibrated_rig(self) -> Rig:
        """Wait for the calibration."""
        if self._calibration.wait():
            raise self._launcher.failure(self._calibration)
        return load_rig(self._file)

    def start_service(self) -> None:
        self._service = self._launcher.serve(*self._plant)
        options = "--port", "0", "--json", "--address", self._launcher.address
        self._monitor = self._launcher.spawn("monitor", *options, stdout=subprocess.PIPE)

    def connect(self) -> tuple[Client, str]:
        """A client of the service, once it answers, and the address of the monitor's page."""
        client = self._launcher.connect(self._service)
        if not (self._monitor.stdout and (line := self._monitor.stdout.readline())):
            raise self._launcher.failure(self._monitor)
        return client, json.loads(line)["url"]
