"""The service's side of `recordings list` and `recordings get`."""

import contextlib
import os
from pathlib import Path
from typing import IO, Any

from mcap import records as mcap
from mcap.opcode import Opcode

from controller.recording import scanner, shelf
from controller.recording.reader import about_of
from controller.recording.recorder import room_in
from controller.recording.schema import POLICY_SUFFIX
from controller.recording.signature import MAGIC, SUFFIX

PIECE = 1 << 18  # bytes in a reply: about a second on the slowest link that a client allows for


def inventory(folder: Path) -> dict[str, Any]:
    """The recordings, the bytes that they and their policies take, and the room that is left."""
    recordings = listing(folder)
    kept = sum(entry["bytes"] for entry in recordings) + shelf.size(folder)
    nearest = next(place for place in (folder, *folder.parents) if place.exists())
    return {"recordings": recordings, "kept_bytes": kept, "room_bytes": max(room_in(nearest), 0)}


def listing(folder: Path) -> list[dict[str, Any]]:
    """The recordings in the folder, oldest first."""
    entries = []
    for path in folder.glob(f"*{SUFFIX}"):
        with contextlib.suppress(OSError, ValueError), _open(folder, path.name) as file:
            found = os.fstat(file.fileno())
            entry = {"name": path.name, "bytes": found.st_size, "started": found.st_mtime}
            entries.append(entry | _glance(file, found.st_size))
    return sorted(entries, key=lambda entry: (entry["started"], entry["name"]))


def piece(folder: Path, name: str, offset: int) -> dict[str, Any]:
    """Of a recording, or of a policy on the shelf.

    The last piece is the longest, so that the ending of a growing file is read in one go.
    """
    with _open(folder, name) as file:
        size = os.fstat(file.fileno()).st_size
        last = size - offset < 2 * PIECE
        file.seek(min(offset, size))
        return {"data": file.read(4 * PIECE if last else PIECE), "size": size, "last": last}


def _open(folder: Path, name: str) -> IO[bytes]:
    """Only a plain file directly in the folder or on its shelf: no path, and no link."""
    path = folder / name
    plain = name.endswith(SUFFIX) and name.isprintable() and path.name == name and "\\" not in name
    if name.endswith(POLICY_SUFFIX):
        path, plain = shelf.path_of(name.removesuffix(POLICY_SUFFIX), folder), True
    with contextlib.suppress(OSError):
        if plain and path.is_file() and not path.is_symlink():
            return path.open("rb")
    raise ValueError(f"there is no recording {name!r}; see `cartpole recordings list`")


def _glance(file: IO[bytes], size: int) -> dict[str, Any]:
    """What the file's first and last records say, and nothing where they are missing."""
    told: dict[str, Any] = dict.fromkeys(("seconds", "began", "owner", "policy_name", "run_name"))
    with contextlib.suppress(ValueError):
        first = _find(file, len(MAGIC), Opcode.METADATA, mcap.Metadata)
        about = about_of({first.name: first.metadata})
        told |= about.model_dump(include={"started", *told})
        footer = _find(file, max(size - scanner.FOOTER_BYTES, 0), Opcode.FOOTER, mcap.Footer)
        counts = _find(file, footer.summary_start, Opcode.STATISTICS, mcap.Statistics)
        told["seconds"] = (counts.message_end_time - counts.message_start_time) / 1e9
    return told


def _find(file: IO[bytes], start: int, opcode: int, kind: type) -> Any:
    for _, place in zip(range(1000), scanner.places(file, start), strict=False):
        if place.opcode == opcode:
            return scanner.parse(kind, scanner.body(file, place))
    raise scanner.Damaged
