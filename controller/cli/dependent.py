"""`cartpole ARGUMENTS`, for a parent that it must not outlive, however that parent ends.

The parent gives it a pipe as standard input. When the pipe closes, the command is terminated.
"""

import os
import sys
import threading
import time

from controller import host
from controller.cli import main


def _take_pipe() -> int:
    """On Windows, a library that so much as looks at standard input waits for a read of it."""
    pipe = os.dup(sys.stdin.fileno())
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    return pipe


def _end_with_pipe(pipe: int) -> None:
    os.read(pipe, 1)
    host.terminate_self()


def _end_with_parent(parent: int) -> None:
    """Workers that the parent forked hold the pipe open after it has gone."""
    while os.getppid() == parent:
        time.sleep(0.2)
    host.terminate_self()


if __name__ == "__main__":
    threading.Thread(target=_end_with_pipe, args=[_take_pipe()], daemon=True).start()
    if hasattr(os, "fork"):
        threading.Thread(target=_end_with_parent, args=[os.getppid()], daemon=True).start()
    main()
