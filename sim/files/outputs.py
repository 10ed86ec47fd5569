"""What an output may be called, and what it may replace: only an earlier output of its kind."""

import csv
import hashlib
import itertools
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from sim.files.storage import check_writable, write_whole

HEAD_BYTES = 8192  # enough of a file to tell its kind
_STAMP = "replaces this file only while it is unedited"

# Endings that promise a format. Any other, as in `lspi.v2`, promises nothing.
_FORMATS = {
    *(".policy", ".mcap", ".key", ".toml", ".json", ".jsonl", ".yaml", ".yml", ".ini", ".xml"),
    *(".csv", ".tsv", ".xls", ".xlsx", ".ods", ".mat", ".npy", ".npz", ".h5", ".hdf5", ".parquet"),
    *(".txt", ".log", ".md", ".tex", ".html", ".pdf", ".doc", ".docx", ".ipynb"),
    *(".png", ".svg", ".jpg", ".jpeg", ".gif", ".eps", ".mp4", ".zip", ".gz", ".tar"),
    *(".onnx", ".pt", ".pth", ".pkl", ".pickle", ".safetensors", ".keras", ".tflite"),
    *(".py", ".m", ".c", ".h", ".cpp", ".ino", ".sh"),
}


class Kind(NamedTuple):
    """A kind of file that cartpole writes."""

    name: str  # with its article, as in "a policy file"
    endings: tuple[str, ...]  # those that suit it, the usual one first
    recognises: Callable[[Path], bool]  # whether an existing file is of this kind


def check_output(path: Path, kind: Kind) -> None:
    """Call it before the work that would fill the file."""
    check_ending(path, kind.name, kind.endings)
    check_writable(path)
    if holds_something(path) and not kind.recognises(path):
        raise ValueError(
            f"{path} exists and is not {kind.name}, so it is left alone; move it, or name "
            "another output"
        )


def check_ending(path: Path, what: str, endings: tuple[str, ...]) -> None:
    """Refuse a name that promises another format than `what` has."""
    if path.suffix.lower() in _FORMATS - set(endings):
        raise ValueError(
            f"{what} cannot be written as {path.suffix}; name it {path.with_suffix(endings[0])}"
        )


def stamped(source: bytes, command: str) -> bytes:
    """C source with a last line by which `is_unedited` can tell whether anyone has changed it."""
    digest = hashlib.sha256(source.replace(b"\r\n", b"\n")).hexdigest()[:16]
    return source + f"/* `cartpole {command}` {_STAMP}: {digest} */\n".encode()


def is_unedited(source: bytes, command: str) -> bool:
    """Whether that command wrote it, just as it is."""
    content = source.replace(b"\r\n", b"\n")  # git on Windows changes line endings
    return content == stamped(content[: -len(stamped(b"", command))], command)


def is_stamped(source: bytes) -> bool:
    """Whether `is_unedited` can tell. Releases up to 0.2.0 wrote no stamp."""
    return _STAMP.encode() in source


def keep_copy(path: Path) -> Path | None:
    """Copy whatever the file holds to a free name beside it, which ends in `.bak`."""
    if not holds_something(path):
        return None
    names = (f"{path.name}.{n}.bak" if n else f"{path.name}.bak" for n in itertools.count())
    copy = next(free for free in map(path.with_name, names) if not free.exists())
    write_whole(copy, path.read_bytes())
    return copy


def holds_something(path: Path) -> bool:
    """Whether writing here would lose anything. An empty file or a device holds nothing."""
    return path.is_file() and path.stat().st_size > 0


def head_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEAD_BYTES)


def headings_of(path: Path) -> list[str]:
    """The cells of a file's first line, read as CSV."""
    first_line = head_of(path).splitlines()[0].decode(errors="replace")
    return next(csv.reader([first_line]))
