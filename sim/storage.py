"""Reading users' files within a limit, and writing them whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def read_at_most(path: str | Path, limit: int, kind: str) -> bytes:
    try:
        with Path(path).open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise ValueError(f"cannot read the {kind} {path}: {error.strerror}") from None
    if len(content) > limit:
        raise ValueError(f"{path} is too large for a {kind}: the limit is {limit:,} bytes")
    return content


def check_writable(path: Path) -> None:
    """Refuse a hopeless destination before the work that would fill it."""
    if path.is_dir():
        raise ValueError(f"cannot write {path}: it is a folder; name a file")
    if not path.parent.is_dir():
        raise ValueError(f"cannot write {path}: there is no folder {path.parent}")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise ValueError(f"cannot write {path}: no permission")


def write_whole(path: str | Path, content: bytes) -> None:
    with drafting(Path(path)) as draft:
        draft.write_bytes(content)


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Gives a free name, whose file then replaces `path` in one step: a crash leaves the old."""
    check_writable(path)
    if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
        yield path
        return
    target = path.resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
