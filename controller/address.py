"""Where a service listens."""

import os
import re
from pathlib import Path
from typing import NamedTuple

import zmq

from controller import host, loopback

MAX_PATH = zmq.IPC_PATH_MAX_LEN or 103  # bytes
TELEMETRY_SUFFIX = ".pub"


class Address(NamedTuple):
    place: str  # a socket's path, or a host
    port: int | None = None  # None for ipc://

    def __str__(self) -> str:
        return f"ipc://{self.place}" if self.port is None else f"tcp://{self.place}:{self.port}"

    @property
    def telemetry(self) -> "Address":
        if self.port is None:
            return Address(self.place + TELEMETRY_SUFFIX)
        return Address(self.place, self.port + 1)

    @property
    def on_loopback(self) -> bool:
        """Whether it is an ipc:// address that `controller.loopback` has to stand in for."""
        return self.port is None and loopback.is_needed()


def default_address() -> str:
    return f"ipc://{host.private_folder() / 'service'}"


def parse_address(text: str | None) -> Address:
    """The address given, or else that in CARTPOLE_ADDRESS, or else this user's own."""
    text = text or os.environ.get("CARTPOLE_ADDRESS") or default_address()
    if tcp := re.fullmatch(r"tcp://([\w.*-]+|\[[0-9a-fA-F:]+\]):(\d{1,5})", text, re.ASCII):
        if not 0 < int(tcp[2]) < 65535:
            raise ValueError(f"{text}: the port must be from 1 to 65534; telemetry takes the next")
        return Address(tcp[1], int(tcp[2]))
    if not re.fullmatch(r"ipc://[^@*].*", text):  # a path's permissions are its only protection
        raise ValueError(f"{text} is not an address; write ipc:///PATH or tcp://HOST:PORT")
    if text.endswith(TELEMETRY_SUFFIX):
        raise ValueError(f"{text} is an address of telemetry; leave out {TELEMETRY_SUFFIX}")
    path = str(Path(re.sub(r"^ipc://(/(?=[A-Za-z]:))?", "", text)).absolute())  # or ipc:///C:/…
    most = MAX_PATH - len(TELEMETRY_SUFFIX)
    if len(os.fsencode(path)) > most and not loopback.is_needed():
        raise ValueError(f"{text} is too long: the whole path may have {most} bytes; shorten it")
    return Address(path)
