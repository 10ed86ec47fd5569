"""Services that a program starts for itself, and that never outlive it."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from controller import host
from controller.client import Client
from controller.errors import Unreachable
from controller.recording.recorder import default_folder
from sim.files.storage import write_whole
from sim.rig import Rig, board_of
from sim.rig_file import DEFAULT, format_rig, load_rig, rig_text, updated_rig_text

STARTUP = 300.0  # s, enough for a small computer to compile
ENDING = 20.0  # s, enough for a slow disk to take the last of a recording

Process = subprocess.Popen[bytes]


@contextmanager
def serving(
    rig: Rig | str | Path = DEFAULT,
    record: str | Path | None = None,
    plant: str | None = None,
    emulated: bool = False,
) -> Iterator[Client]:
    """Start a service at an address of its own, and give a client of it.

    Its cart is simulated, unless `plant` names a class as FILE.py:NAME. An `emulated` one is
    behind the real firmware: it takes half a minute to calibrate, and must then be homed.
    Its recordings outlast it: in `record`, or else in a new folder among the user's recordings.
    """
    with ExitStack() as stack:
        launcher = Launcher(stack)
        if isinstance(rig, Rig):
            text, rig = format_rig(rig), launcher.folder / "rig.toml"
            rig.write_text(text, encoding="utf-8")
        if plant:  # what it printed, and any failure to stop or close
            stack.callback(lambda: print(launcher.said(), file=sys.stderr))
        record = record or stack.enter_context(_folder_for_recordings())
        options = [f"--record={record}", *([f"--plant={plant}"] if plant else [])]
        if emulated:
            rig, port = launcher.emulate(str(rig))
            options.append(f"--port={port}")
        yield launcher.connect(launcher.serve(f"--rig={rig}", *options))


class Launcher:
    """Runs `cartpole` commands, which end with `stack`, or with this process if that is sooner."""

    def __init__(self, stack: ExitStack, address: str | None = None) -> None:
        short = len(tempfile.gettempdir()) < 60  # a socket's whole path has about 100 bytes
        within = None if short else host.private_folder()
        folder = tempfile.TemporaryDirectory(
            prefix="cartpole-", dir=within, ignore_cleanup_errors=True
        )
        self.folder = Path(stack.enter_context(folder))
        self.address = address or f"ipc://{self.folder}/service"
        self._stack = stack
        self._commands: dict[Process, str] = {}
        self._log = stack.enter_context((self.folder / "log").open("ab"))

    def spawn(self, *arguments: str, stdout: int | IO[bytes] | None = None) -> Process:
        command, environment = host.python("controller.cli.dependent")
        process = subprocess.Popen(
            [*command, *arguments],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=stdout or self._log,
            stderr=self._log,
            start_new_session=True,  # Ctrl-C, or a notebook's interrupt, is for this process alone
            creationflags=host.OWN_CONSOLE,
        )
        self._commands[process] = arguments[0]
        self._stack.enter_context(process)
        self._stack.callback(_end, process)
        return process

    def emulate(self, rig: str, *options: str) -> tuple[str, str]:
        """Start an emulated board on this rig, and calibrate it. Gives its rig file and port."""
        file, port = self.folder / "emulated.toml", self.folder / "board"
        driver = board_of(load_rig(rig)).driver
        write_whole(file, updated_rig_text(rig_text(rig), {"board.driver": driver}).encode())
        machine = f"--rig={file}", f"--link={port}", "--lift", *options
        self.wait(self.spawn("emulate", *machine), port.exists)
        calibration = self.spawn("calibrate", f"--rig={file}", f"--port={port}", "--yes")
        if calibration.wait():
            raise self.failure(calibration)
        return str(file), str(port)

    def serve(self, *options: str) -> Process:
        return self.spawn("serve", *options, "--address", self.address)

    def connect(self, service: Process) -> Client:
        """A client of the service, once it answers."""
        with Client(self.address, timeout=0.3) as probe:
            self.wait(service, lambda: _answers(probe))
        return self._stack.enter_context(Client(self.address, timeout=3))

    def wait(self, process: Process, ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + STARTUP
        while not ready():
            if process.poll() is not None or time.monotonic() > deadline:
                raise self.failure(process)
            time.sleep(0.05)

    def said(self) -> str:
        return (self.folder / "log").read_text("utf-8", "replace").strip()

    def failure(self, process: Process) -> Exception:
        """With all that the commands have said. Exit code 2 is for bad input."""
        code, said = process.poll(), self.said()
        how = "did not get ready" if code is None else f"ended with code {code}"
        kind = ValueError if code == 2 else RuntimeError
        return kind(f"`cartpole {self._commands[process]}` {how}:\n{said}")


@contextmanager
def _folder_for_recordings() -> Iterator[Path]:
    """One of its own, so that its newest recording is never that of another service."""
    default_folder().mkdir(parents=True, exist_ok=True)
    prefix = time.strftime("serving_%Y-%m-%d_%H-%M-%S_")
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=default_folder()))
    try:
        yield folder
    finally:
        with suppress(OSError):
            folder.rmdir()  # only if it is empty


def _answers(client: Client) -> bool:
    with suppress(Unreachable):
        return bool(client.status())
    return False


def _end(process: Process) -> None:
    host.ask_to_end(process)
    try:
        process.wait(ENDING)
    except subprocess.TimeoutExpired:
        process.kill()
