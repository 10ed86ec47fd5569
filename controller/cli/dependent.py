"""`cartpole ARGUMENTS`, for a parent that it must not outlive, however that parent ends.

The parent gives it a pipe as standard input. When the pipe closes, the command is terminated.
"""

import os
import signal
import sys
import threading
import time

from controller.cli import main


def _end_with_pipe() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _end_with_parent(parent: int) -> None:
    """Workers that the parent forked hold the pipe open after it has gone."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_end_with_pipe, daemon=True).start()
    threading.Thread(target=_end_with_parent, args=[os.getppid()], daemon=True).start()
    main()
