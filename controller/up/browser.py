"""Opening the monitor's page."""

import html
import os
import sys
import tempfile
import threading
import webbrowser
from contextlib import ExitStack, suppress
from pathlib import Path


def open_page(url: str, stack: ExitStack) -> None:
    """By way of a private file, since any user can read a browser's command line.

    The file is in the home folder, for a browser in a Snap can see no temporary one.
    """
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & set(os.environ):
        return  # or a text browser would take the terminal
    with suppress(OSError):  # the address has been printed
        handle, name = tempfile.mkstemp(".html", "cartpole-monitor-", Path.home())
        stack.callback(Path(name).unlink, missing_ok=True)
        with os.fdopen(handle, "w", encoding="utf-8") as file:
            file.write(f'<meta http-equiv="refresh" content="0; url={html.escape(url)}">')
        threading.Thread(target=webbrowser.open, args=[Path(name).as_uri()], daemon=True).start()
