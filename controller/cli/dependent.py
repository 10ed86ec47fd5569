"""`cartpole ARGUMENTS`, for a parent that it must not outlive, however that parent ends.

The parent gives it a pipe as standard input. When the pipe closes, the command is terminated.
"""

import os
import signal
import sys
import threading

from controller.cli import main


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    main()
