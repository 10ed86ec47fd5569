"""The service's side of `recordings list` and `recordings get`."""

import contextlib
import os
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

from mcap import records as mcap
from mcap.opcode import Opcode

from controller.recording import scanner, shelf
from controller.recording.reader import about_of
from controller.recording.recorder import room_in
from controller.recording.signature import MAGIC, SUFFIX
from controller.recording.whole import Whole

PIECE = 1 << 18  # bytes in a reply: about a second on the slowest link that a client allows for


def inventory(folder: Path) -> dict[str, Any]:
    """The recordings, the bytes that they and their policies take, and the room that is left."""
    recordings = listing(folder)
    kept = sum(entry["kept_bytes"] for entry in recordings) + shelf.size(folder)
    nearest = next(place for place in (folder, *folder.parents) if place.exists())
    return {"recordings": recordings, "kept_bytes": kept, "room_bytes": max(room_in(nearest), 0)}


def listing(folder: Path) -> list[dict[str, Any]]:
    """The recordings in the folder, oldest first."""
    entries = []
    for path in folder.glob(f"*{SUFFIX}"):
        with contextlib.suppress(OSError, ValueError), _path(folder, path.name).open("rb") as file:
            found = os.fstat(file.fileno())
            sizes = {"bytes": _whole(path, _stamp(path)).size, "kept_bytes": found.st_size}
            entries.append({"name": path.name, **sizes, "started": found.st_mtime} | _glance(file))
    return sorted(entries, key=lambda entry: (entry["started"], entry["name"]))


def piece(folder: Path, name: str, offset: int) -> dict[str, Any]:
    """The last piece is the longest, so that the ending of a growing file is read in one go."""
    path = _path(folder, name)
    while True:
        whole = _whole(path, stamp := _stamp(path))
        last = whole.size - offset < 2 * PIECE
        data = whole.read(offset, 2 * PIECE if last else PIECE)
        if _stamp(path) == stamp:  # or the recorder wrote meanwhile, and moved the ending
            return {"data": data, "size": whole.size, "last": last, "lacking": whole.lacking}


@lru_cache(maxsize=256)  # so that a listing does not push out the file that is being fetched
def _whole(path: Path, _stamp: object) -> Whole:
    return Whole(path)


def _stamp(path: Path) -> tuple[tuple[int, int], ...]:
    """It changes when the file or the shelf does."""
    found = (each.stat() for each in (path, path.parent / shelf.FOLDER) if each.exists())
    return tuple((each.st_size, each.st_mtime_ns) for each in found)


def _path(folder: Path, name: str) -> Path:
    """Only a plain file directly in the folder: no path, and no link that might lead out."""
    path = folder / name
    plain = name.endswith(SUFFIX) and name.isprintable() and path.name == name and "\\" not in name
    with contextlib.suppress(OSError):
        if plain and path.is_file() and not path.is_symlink():
            return path
    raise ValueError(f"there is no recording {name!r}; see `cartpole recordings list`")


def _glance(file: IO[bytes]) -> dict[str, Any]:
    """What the file's first and last records say, and nothing where they are missing."""
    told: dict[str, Any] = dict.fromkeys(("seconds", "began", "owner", "policy_name", "run_name"))
    with contextlib.suppress(ValueError):
        first = _find(file, len(MAGIC), Opcode.METADATA, mcap.Metadata)
        about = about_of({first.name: first.metadata})
        told |= about.model_dump(include={"started", *told})
        counts = _find(file, scanner.summary_start(file), Opcode.STATISTICS, mcap.Statistics)
        told["seconds"] = (counts.message_end_time - counts.message_start_time) / 1e9
    return told


def _find(file: IO[bytes], start: int, opcode: int, kind: type) -> Any:
    for _, place in zip(range(1000), scanner.places(file, start), strict=False):
        if place.opcode == opcode:
            return scanner.parse(kind, scanner.body(file, place))
    raise scanner.Damaged
