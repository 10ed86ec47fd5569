"""Running a policy on a plant, live."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from controller.client import Client
from controller.errors import BadRequest, Refused, Unreachable

if TYPE_CHECKING:
    from controller.comparison.comparing import compare
    from controller.launching import serving

__all__ = ["BadRequest", "Client", "Refused", "Unreachable", "compare", "serving"]

_HOMES = {"compare": "comparison.comparing", "serving": "launching"}


def __getattr__(name: str) -> Any:
    """Import these on first use, since `stop` waits for whatever is imported here."""
    if name not in _HOMES:
        raise AttributeError(f"module 'controller' has no attribute {name!r}")
    return getattr(import_module(f"controller.{_HOMES[name]}"), name)
