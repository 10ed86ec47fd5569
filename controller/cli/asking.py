"""What the commands that ask the service have in common."""

from pathlib import Path

from controller.client import Client


def moving(address: str | None, key: Path | None) -> Client:
    """A client for a request that moves the cart. The motion that it waits on ends with it."""
    return Client(address, key)
