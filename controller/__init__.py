"""Running a policy on a plant, live."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from controller.client import Client
from controller.errors import BadRequest, Refused, Unreachable

if TYPE_CHECKING:
    from controller.launching import serving

__all__ = ["BadRequest", "Client", "Refused", "Unreachable", "serving"]


def __getattr__(name: str) -> Any:
    """Import `serving` on first use, since `stop` waits for whatever is imported here."""
    if name != "serving":
        raise AttributeError(f"module 'controller' has no attribute {name!r}")
    return import_module("controller.launching").serving
