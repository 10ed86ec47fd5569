"""CURVE keys for tcp://. The service keeps its own pair, and a named public key for each client."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import platformdirs
import zmq

from controller.key_file import load_key
from sim.files.outputs import Kind, check_output, holds_something
from sim.files.storage import naming

ROLES = ("watch", "operate")


class Holder(NamedTuple):
    name: str
    role: str


class Keyring:
    """The service's side, in the user's configuration folder."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or platformdirs.user_config_path("cartpole") / "keys"

    def service_pair(self) -> tuple[str, str]:
        """The service's public and secret key, made on first use."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        file = self.folder / "service.secret"
        with suppress(FileExistsError):
            _create(file, new_pair())
        try:
            pair = json.loads(file.read_bytes())
            return pair["public"], pair["secret"]
        except (ValueError, KeyError, TypeError):
            raise RuntimeError(
                f"{file} is damaged; restore it, or delete it and make every key anew"
            ) from None

    def new(self, name: str, role: str, output: Path) -> None:
        """Admit a new client. Its secret goes to `output` and is kept nowhere else."""
        if role not in ROLES:
            raise ValueError(f"a key's role is watch or operate, not {role!r}")
        entry, service = self._entry(name), self.service_pair()[0]
        if holds_something(entry):
            raise ValueError(f"there is already a key named {name}; revoke it first")
        check_output(output, Kind("a revoked key", (".key", ".json", ".txt"), self._is_revoked))
        if output.is_file():
            output.unlink()
        pair = new_pair()
        _create(output, {"name": name, **pair, "service": service})
        try:
            _create(entry, {"name": name, "role": role, "public": pair["public"]})
        except BaseException:
            output.unlink()  # it would open nothing
            raise

    def revoke(self, name: str) -> None:
        try:
            self._entry(name).unlink()
        except FileNotFoundError:
            raise ValueError(f"there is no key named {name}; see `cartpole keys list`") from None

    def holders(self) -> dict[str, Holder]:
        """By public key. An entry that cannot be read admits nobody."""
        found = {}
        for file in sorted(self.folder.glob("*.client")):
            with suppress(OSError, ValueError, KeyError, TypeError):
                entry = json.loads(file.read_bytes())
                found[entry["public"]] = Holder(entry["name"], entry["role"])
        return found

    def _is_revoked(self, path: Path) -> bool:
        """Whether the file is a key to this service that no longer opens it."""
        try:
            key = load_key(path)
        except ValueError:
            return False
        return key.service == self.service_pair()[0] and key.public not in self.holders()

    def _entry(self, name: str) -> Path:
        if not re.fullmatch(r"\w[\w.@-]{0,63}", name):
            raise ValueError(f"a key's name is up to 64 letters, digits and . _ - @, not {name!r}")
        return self.folder / f"{name.lower()}.client"


def new_pair() -> dict[str, str]:
    public, secret = zmq.curve_keypair()
    return {"public": public.decode(), "secret": secret.decode()}


def _create(path: Path, values: dict[str, str]) -> None:
    """A file that only its owner can read: whole, or not at all. Only an empty one is replaced."""
    if path.is_file() and not holds_something(path):
        path.unlink(missing_ok=True)
    with naming(path):
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            with os.fdopen(descriptor, "w", encoding="utf-8") as file:
                json.dump(values, file, indent=2)
                file.flush()
                os.fsync(descriptor)
        except BaseException:
            path.unlink()
            raise
