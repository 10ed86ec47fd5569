"""Large policies, which a service keeps once beside its recordings and not inside each.

A recording holds a note in the place of each policy that was put on the shelf. When it is fetched,
`whole.py` puts the policy back, so that the copy stands alone.
"""

import re
from contextlib import suppress
from pathlib import Path

from controller.recording.schema import POLICY_SUFFIX
from sim.files.storage import write_whole

FOLDER = "recorded-policies"
LARGE = 100_000  # bytes, as ten seconds of ticks take. A smaller policy is simply attached
POLICY_ID = re.compile(r"[0-9a-f]{12}")


def path_of(policy_id: str, recordings: Path) -> Path:
    if not POLICY_ID.fullmatch(policy_id):
        raise ValueError(f"{policy_id[:40]!r} is not the id of a policy")
    return recordings / FOLDER / (policy_id + POLICY_SUFFIX)


def room_needed(policy_id: str, encoded: bytes, recordings: Path) -> int:
    """In bytes: none if the shelf has a file of its name and size. Only `put` reads that."""
    with suppress(OSError, ValueError):
        if path_of(policy_id, recordings).stat().st_size == len(encoded):
            return 0
    return len(encoded)


def put(policy_id: str, encoded: bytes, recordings: Path) -> bool:
    """Whether the shelf now holds the policy, whole. If not, the recording must."""
    if len(encoded) < LARGE:
        return False
    try:
        path = path_of(policy_id, recordings)
        if not path.is_file() or path.read_bytes() != encoded:
            path.parent.mkdir(exist_ok=True)
            write_whole(path, encoded)
    except (OSError, ValueError):
        return False
    return True


def size(recordings: Path) -> int:
    return sum(path.stat().st_size for path in (recordings / FOLDER).glob(f"*{POLICY_SUFFIX}"))
