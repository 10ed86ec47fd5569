"""The client's side of `recordings get`."""

import time
from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from typing import Any

from controller.client import Client
from controller.loop.modes import Mode
from controller.recording.last_run import last_run
from controller.recording.signature import SUFFIX
from sim.files.outputs import check_ending, head_of, holds_something
from sim.files.storage import drafting

SETTLING = 10.0  # s to wait for the file of a run that has just ended
OPENING = 4096  # bytes, which hold the rig and the instant at which the run began


def fetch(
    client: Client,
    name: str | None = None,
    output: Path = Path(),
    progress: Callable[[float], object] = lambda _: None,
) -> dict[str, Any]:
    """Copy a recording, by default the asker's last run, to a file or into a folder."""
    name = name or last_run(client)
    name += "" if name.endswith(SUFFIX) else SUFFIX
    growing = _is_growing(client, name)
    if output.is_dir():
        local = PureWindowsPath(name).stem  # the last part, whichever separator it has
        output /= local + ("_so-far" if growing else "") + SUFFIX
    check_ending(output, "a recording", (SUFFIX,))
    with drafting(output) as draft, draft.open("wb") as file:
        size, last = 0, False
        while not last:
            piece = client.request("recording", name=name, offset=size)
            if size == 0 and holds_something(output) and not _is_earlier_copy(output, piece):
                raise ValueError(f"{output} exists and is different; choose another name with -o")
            size, last = size + file.write(piece["data"]), piece["last"]
            progress(size / max(piece["size"], 1))
    got = {"name": name, "file": str(output), "bytes": size}
    return got | {"finished": not growing, "policies_lacking": piece["lacking"]}


def _is_earlier_copy(path: Path, first_piece: dict[str, Any]) -> bool:
    """Whether the file is this same run, whole or in part. Another run cannot be made again."""
    same_run = first_piece["data"].startswith(head_of(path)[:OPENING])
    return bool(same_run and path.stat().st_size <= first_piece["size"])


def _is_growing(client: Client, name: str) -> bool:
    """Whether it is the file of a run under way. That of a run just ended is waited for."""
    deadline = time.monotonic() + SETTLING
    while name in (recorder := (status := client.status())["recorder"])["unfinished"]:
        if (name == recorder["file"] and Mode(status["mode"]).busy) or time.monotonic() > deadline:
            return True
        time.sleep(0.1)
    return False
