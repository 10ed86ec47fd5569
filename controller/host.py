"""Everything in the controller that depends on the operating system."""

import contextlib
import errno
import os
import signal
import socket
import stat
import subprocess
import sys
from pathlib import Path
from typing import IO

SHARED = Path("/tmp")  # not TMPDIR, or a `stop` from another shell could miss the service
PRIORITY = 40  # of SCHED_FIFO's 99: under the kernel's interrupt threads, which bring the samples


def ask_for_real_time(priority: int = PRIORITY) -> bool:
    """Raise this thread's priority, but not its children's, and say whether that was allowed."""
    if sys.platform == "linux":
        with contextlib.suppress(PermissionError):
            policy = os.SCHED_FIFO | os.SCHED_RESET_ON_FORK
            os.sched_setscheduler(0, policy, os.sched_param(priority))
            return True
    return False


def terminal_signals() -> list[signal.Signals]:
    """Ctrl-C, and the closing of the terminal unless `nohup` has asked to outlive that."""
    if sys.platform == "win32" or signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        return [signal.SIGINT]
    return [signal.SIGINT, signal.SIGHUP]


def private_folder() -> Path:
    """A folder with a short path that only this user can open, the same in each of their shells."""
    if sys.platform == "win32":
        import tempfile

        return Path(tempfile.gettempdir())  # already the user's own
    folder = SHARED / f"cartpole-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != os.getuid() or not stat.S_ISDIR(found.st_mode) or found.st_mode & 0o077:
        raise OSError(f"{folder} is not private to you; remove it, or choose an --address")
    return folder


def lock(file: IO[bytes]) -> bool:
    """Take a lock that ends with this process, unless another process has it."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True


def listening(path: str) -> bool:
    """Whether a process, even a frozen one, holds this socket file open."""
    if sys.platform == "win32":
        return False
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        return probe.connect_ex(path) in (0, errno.EAGAIN)  # the second is a full queue of callers


def spawn(module: str) -> tuple["subprocess.Popen[bytes]", socket.socket]:
    """Run a module in a new interpreter, which finds the socket's other end in `parent_socket`."""
    command = [sys.executable, "-P", "-m", module]
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    ours, theirs = socket.socketpair()
    with theirs:
        if sys.platform == "win32":
            child = subprocess.Popen(command, stdin=subprocess.PIPE, env=environment)
            assert child.stdin
            with child.stdin:
                child.stdin.write(theirs.share(child.pid))
        else:
            child = subprocess.Popen(command, stdin=theirs.fileno(), env=environment)
    return child, ours


def parent_socket() -> socket.socket:
    if sys.platform == "win32":
        return socket.fromshare(sys.stdin.buffer.read())
    return socket.socket(fileno=os.dup(sys.stdin.fileno()))
