"""What stands in for an ipc:// address where ZeroMQ has none, as on Windows.

The service listens on tcp://127.0.0.1 at two free ports, with keys that it makes as it starts. It
leaves the ports and a client's key in a file that only this user can read.
"""

import json
import os
import sys
from pathlib import Path
from typing import NamedTuple

import zmq

from controller import host
from controller.key_file import ClientKey

HOST = "127.0.0.1"


class Invitation(NamedTuple):
    """All that a client needs. It is good until the service ends."""

    port: int
    telemetry_port: int
    key: ClientKey

    def encoded(self) -> bytes:
        return json.dumps(self._asdict() | {"key": self.key._asdict()}).encode()


def is_needed() -> bool:
    """Some builds for Windows do have ipc://, but `umask` does not make it private there."""
    return sys.platform == "win32" or not zmq.has("ipc")


def invitation_file(path: str) -> Path:
    """For the service at ipc://PATH. It is not kept at PATH, whose folder others might read."""
    import hashlib

    name = os.fsencode(os.path.normcase(os.path.realpath(path)))
    return host.private_folder() / f"{hashlib.sha256(name).hexdigest()[:16]}.json"


def read_invitation(path: str) -> Invitation | None:
    """One that a crash has left is harmless: whoever has the ports now lacks the service's key."""
    file = invitation_file(path)
    try:
        values = json.loads(file.read_bytes())
        return Invitation(values["port"], values["telemetry_port"], ClientKey(**values["key"]))
    except (OSError, ValueError, KeyError, TypeError):
        return None
