"""Reading users' files within a limit, and writing them whole or not at all."""

import errno
import os
import secrets
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

RETRIES = 20 if sys.platform == "win32" else 0  # of a replacement, a twentieth of a second apart
NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG  # on the disk, in a quota, or in one file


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


def can_write_in(folder: Path) -> bool:
    """The folder is made first, if it can be."""
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return os.access(folder, os.W_OK)


def write_whole(path: str | Path, content: bytes) -> None:
    with drafting(Path(path)) as draft:
        draft.write_bytes(content)


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Gives a free name, whose file then replaces `path` in one step: a crash leaves the old."""
    check_writable(path)
    if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
        with naming(path):
            yield path
        return
    target = path.resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with naming(path):
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            _replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """The system says that a disk is full, but not which file was being written."""
    try:
        yield
    except OSError as error:
        if error.errno in NO_ROOM:
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise


def _replace(draft: Path, target: Path) -> None:
    """Windows replaces no file that is open, even for a moment in a virus scanner."""
    for _ in range(RETRIES):
        with suppress(PermissionError):
            draft.replace(target)
            return
        time.sleep(0.05)
    try:
        draft.replace(target)
    except PermissionError:
        raise PermissionError(
            f"cannot replace {target}; close any program that has it open, or name another file"
        ) from None
