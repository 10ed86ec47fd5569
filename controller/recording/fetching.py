"""The client's side of `recordings get`."""

import time
from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from typing import Any

from controller.client import Client
from controller.loop.modes import Mode
from controller.recording.signature import SUFFIX
from sim.outputs import check_ending, head_of, holds_something
from sim.storage import drafting

SETTLING = 10.0  # s to wait for the file of a run that has just ended
OPENING = 4096  # bytes, which hold the rig and the instant at which the run began


def fetch(
    client: Client,
    name: str | None = None,
    output: Path = Path(),
    progress: Callable[[float], object] = lambda _: None,
) -> dict[str, Any]:
    """Copy a recording, by default the newest, to a file or into a folder."""
    growing = _growing(client, name)
    name = name or _newest(client)
    name += "" if name.endswith(SUFFIX) else SUFFIX
    if output.is_dir():
        local = PureWindowsPath(name).stem  # the last part, whichever separator it has
        output /= local + ("_so-far" if name == growing else "") + SUFFIX
    check_ending(output, "a recording", (SUFFIX,))
    with drafting(output) as draft, draft.open("wb") as file:
        size, last = 0, False
        while not last:
            piece = client.request("recording", name=name, offset=size)
            if size == 0 and holds_something(output) and not _is_earlier_copy(output, piece):
                raise ValueError(f"{output} exists and is different; choose another name with -o")
            size, last = size + file.write(piece["data"]), piece["last"]
            progress(size / max(piece["size"], 1))
    return {"name": name, "file": str(output), "bytes": size, "finished": name != growing}


def _is_earlier_copy(path: Path, first_piece: dict[str, Any]) -> bool:
    """Whether the file is this same run, whole or in part. Another run cannot be made again."""
    same_run = first_piece["data"].startswith(head_of(path)[:OPENING])
    return bool(same_run and path.stat().st_size <= first_piece["size"])


def _growing(client: Client, wanted: str | None) -> str | None:
    """The name of the file of a run under way. That of a run just ended is waited for."""
    deadline = time.monotonic() + SETTLING
    while (recorder := (status := client.status())["recorder"])["recording"]:
        file = recorder["file"]
        if file and wanted and file not in (wanted, wanted + SUFFIX):
            return None
        if (file and Mode(status["mode"]).busy) or time.monotonic() > deadline:
            return str(file)
        time.sleep(0.1)
    return None


def _newest(client: Client) -> str:
    if not (recordings := client.request("recordings")["recordings"]):
        raise RuntimeError("the service has no recordings yet; it makes one of each run")
    return str(recordings[-1]["name"])
