"""Whose last run has no recording, remembered even after the service has ended."""

import hashlib
from contextlib import suppress
from pathlib import Path

import platformdirs

ENDING = ".unrecorded"


class Unrecorded:
    """A set of owners, each kept as an empty file, which even a full disk has room for.

    The file lies beside the recordings or, if that folder cannot be written, in the user's own.
    """

    def __init__(self, recordings: Path) -> None:
        self._folders = recordings, platformdirs.user_state_path("cartpole")
        self._names = {path.name for each in self._folders for path in each.glob(f".*{ENDING}")}

    def __contains__(self, owner: str) -> bool:
        return self._name(owner) in self._names

    def add(self, owner: str) -> None:
        for folder in self._folders:
            with suppress(OSError):
                if owner not in self:
                    folder.mkdir(parents=True, exist_ok=True)
                    (folder / self._name(owner)).touch()
                    self._names.add(self._name(owner))

    def discard(self, owner: str) -> None:
        if owner in self:
            self._names.remove(self._name(owner))
            for folder in self._folders:
                with suppress(OSError):
                    (folder / self._name(owner)).unlink()

    def _name(self, owner: str) -> str:
        whose = bytes(self._folders[0]) + b"/" + owner.encode()
        return f".{hashlib.sha256(whose).hexdigest()[:16]}{ENDING}"
