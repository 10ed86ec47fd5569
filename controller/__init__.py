"""Running a policy on a plant, live."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from controller.client import Client
from controller.errors import BadRequest, Refused, Unreachable

if TYPE_CHECKING:
    from controller.experiments.comparing import compare
    from controller.experiments.sine_sweep import bode
    from controller.experiments.trials import trial
    from controller.launching import serving

__all__ = ["BadRequest", "Client", "Refused", "Unreachable", "bode", "compare", "serving", "trial"]

_HOMES = {
    "bode": "experiments.sine_sweep",
    "compare": "experiments.comparing",
    "serving": "launching",
    "trial": "experiments.trials",
}


def __getattr__(name: str) -> Any:
    """Import these on first use, since `stop` waits for whatever is imported here."""
    if name not in _HOMES:
        raise AttributeError(f"module 'controller' has no attribute {name!r}")
    return getattr(import_module(f"controller.{_HOMES[name]}"), name)
