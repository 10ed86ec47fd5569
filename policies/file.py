"""The policy file: one msgpack map of plain data, sealed with a SHA-256 of its content."""

import hashlib
from pathlib import Path
from typing import Any

import msgpack

FORMAT = 2
MAX_BYTES = 32_000_000
TOO_LARGE = f"it is too large: a policy file holds at most {MAX_BYTES // 10**6} MB"
BEGINNING = rb"[\x80-\x8f]\xa6format.\xa9algorithm"  # a small map, and its first two keys
MAX_ITEMS = 1_000_000  # in all lists and maps together; weights are bytes, and do not count


def seal(content: dict[str, Any]) -> bytes:
    content = {"format": FORMAT, **content}
    sealed: bytes = msgpack.packb({**content, "sha256": _digest(content)})
    _check_size(len(sealed))
    return sealed


def unseal(sealed: bytes) -> tuple[dict[str, Any], str]:
    """The content as it was written, if it is whole and unchanged, and its hash."""
    _check_size(len(sealed))
    content = _unpack(sealed)
    if not isinstance(content, dict) or not {"format", "sha256"} <= content.keys():
        raise ValueError("it is not a policy file; make one with `cartpole train`")
    digest = content.pop("sha256")
    if digest != _digest(content):
        raise ValueError("it was altered or damaged: its checksum is wrong; copy or train it again")
    if content["format"] not in (1, FORMAT):
        raise ValueError(f"this cartpole reads policy files up to format {FORMAT}; upgrade it")
    return content, digest


def fingerprint(content: dict[str, Any]) -> str:
    """A hash of all that decides a policy's score."""
    return _digest({key: content[key] for key in ("task", "rig", "features", "weights")})


def read(path: str | Path) -> bytes:
    # Imported here, since a client loads this module to say `stop`.
    from sim.files.storage import read_at_most

    return read_at_most(path, MAX_BYTES, "policy file")


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(TOO_LARGE)


def _unpack(sealed: bytes) -> object:
    items = 0

    def count(container: Any) -> Any:
        nonlocal items
        items += len(container) + 1
        if items > MAX_ITEMS:
            raise ValueError("too many items")
        return container

    try:
        return msgpack.unpackb(
            sealed, list_hook=count, object_hook=count, max_array_len=MAX_ITEMS, max_map_len=1000
        )
    except (ValueError, TypeError):
        raise ValueError(
            "it is truncated, damaged or not a policy file; copy or train it again"
        ) from None


def _digest(content: dict[str, Any]) -> str:
    return hashlib.sha256(msgpack.packb(content)).hexdigest()
