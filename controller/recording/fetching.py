"""The client's side of `recordings get`."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

from controller.client import Client
from controller.errors import BadRequest
from controller.loop.modes import Mode
from controller.recording.attaching import attach, shelved_in
from controller.recording.last_run import last_run
from controller.recording.schema import POLICY_SUFFIX
from controller.recording.signature import SUFFIX
from sim.outputs import check_ending, head_of, holds_something
from sim.storage import drafting

SETTLING = 10.0  # s to wait for the file of a run that has just ended
OPENING = 4096  # bytes, which hold the rig and the instant at which the run began

Progress = Callable[[float], object]


def fetch(
    client: Client,
    name: str | None = None,
    output: Path = Path(),
    progress: Progress = lambda _: None,
) -> dict[str, Any]:
    """Copy a recording, by default the asker's last run, to a file or into a folder."""
    name = name or last_run(client)
    name += "" if name.endswith(SUFFIX) else SUFFIX
    growing = _is_growing(client, name)
    if output.is_dir():
        local = PureWindowsPath(name).stem  # the last part, whichever separator it has
        output /= local + ("_so-far" if growing else "") + SUFFIX
    check_ending(output, "a recording", (SUFFIX,))
    earlier = holds_something(output)  # it must be this run, since no other can be made again
    different = ValueError(f"{output} exists and is different; choose another name with -o")
    with drafting(output) as draft:
        size, lacking = 0, []
        with draft.open("wb") as file:
            for data in _pieces(client, name, progress):
                if earlier and size == 0 and not data.startswith(head_of(output)[:OPENING]):
                    raise different
                size += file.write(data)
        if draft.is_file():  # and not a device
            lacking = _attach_policies(client, draft, progress)
            size = draft.stat().st_size
        if earlier and size < output.stat().st_size:
            raise different
    got = {"name": name, "file": str(output), "bytes": size}
    return got | {"finished": not growing, "policies_lacking": lacking}


def _pieces(client: Client, name: str, progress: Progress) -> Iterator[bytes]:
    size, last = 0, False
    while not last:
        piece = client.request("recording", name=name, offset=size)
        yield piece["data"]
        size, last = size + len(piece["data"]), piece["last"]
        progress(size / max(piece["size"], 1))


def _attach_policies(client: Client, path: Path, progress: Progress) -> list[str]:
    """Fetch those that the service keeps apart. Returns the ids of any that it has lost."""
    with path.open("r+b") as file:
        found, lacking = {}, []
        for policy_id in shelved_in(file):
            try:
                found[policy_id] = b"".join(_pieces(client, policy_id + POLICY_SUFFIX, progress))
            except BadRequest:
                lacking.append(policy_id)
        if found:
            attach(file, found)
    return lacking


def _is_growing(client: Client, name: str) -> bool:
    """Whether it is the file of a run under way. That of a run just ended is waited for."""
    deadline = time.monotonic() + SETTLING
    while name in (recorder := (status := client.status())["recorder"])["unfinished"]:
        if (name == recorder["file"] and Mode(status["mode"]).busy) or time.monotonic() > deadline:
            return True
        time.sleep(0.1)
    return False
