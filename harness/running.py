"""Running the real command."""

import json
import subprocess
import sys
import time

import psutil

from controller import Client, Unreachable, host

CARTPOLE = [sys.executable, "-m", "controller"]
WINDOWS = sys.platform == "win32"


def cartpole(*arguments, code=0, **options):
    """Run a command to its end, and check its exit code and that it shows no traceback."""
    done = subprocess.run(
        [*CARTPOLE, *map(str, arguments)], capture_output=True, encoding="utf-8", **options
    )
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def cartpole_json(*arguments, **options):
    return json.loads(cartpole(*arguments, "--json", **options).stdout)


def eventually(condition, seconds=60):
    """The condition's first true value. The limit only keeps a failing test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


def gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def descendants(pid=None):
    """Without those that Windows adds for a console."""
    found = psutil.Process(pid).children(recursive=True)
    return [process for process in found if not (WINDOWS and "conhost" in process.cmdline()[0])]


class Service:
    """`cartpole serve` in a process of its own, with a client."""

    def __init__(self, folder, *arguments):
        self.address = f"ipc://{folder}/service"
        self.recordings = folder / "recordings"
        self.log = folder / "service.log"
        command = ["serve", "--address", self.address, "--record", self.recordings, *arguments]
        python, environment = host.python("controller.cli.dependent" if WINDOWS else "controller")
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*python, *map(str, command)], stdin=subprocess.PIPE, stderr=log, env=environment
            )
        self.client = Client(self.address, timeout=10)

    def __enter__(self):
        try:
            eventually(self._answers, seconds=240)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.client.close()
        try:
            self.end()
        finally:
            self.process.kill()

    def end(self):
        """Ask it to end, and give its exit code."""
        self.process.stdin.close()
        if not WINDOWS:
            self.process.terminate()
        return self.process.wait(20)

    @property
    def loop_process(self):
        return descendants(self.process.pid)[0]

    def wait_for(self, mode):
        return eventually(lambda: (status := self.client.status())["mode"] == mode and status)

    def run(self, policy, **options):
        self.client.deploy(policy)
        self.client.start(**options)
        return self.wait_for("running")

    def _answers(self):
        assert self.process.poll() is None, self.log.read_text("utf-8")
        try:
            with Client(self.address, timeout=0.3) as client:
                return client.status()
        except Unreachable:
            return None
