"""Telling a recording from any other file."""

from pathlib import Path

SUFFIX = ".mcap"
MAGIC = b"\x89MCAP0\r\n"


def is_recording(path: str | Path) -> bool:
    """Whether the file is named as a recording, or begins as one."""
    path = Path(path)
    if path.suffix.lower() == SUFFIX:
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC
