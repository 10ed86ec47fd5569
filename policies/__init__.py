"""Learning policies, judging them and storing them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from policies.algorithms.lspi.lstdq import lstdq
    from policies.evaluation import evaluate
    from policies.exchange.gains import from_gains
    from policies.exchange.network import from_onnx
    from policies.policy import Policy, load
    from policies.runner import Runner
    from policies.training import train

__all__ = ["Policy", "Runner", "evaluate", "from_gains", "from_onnx", "load", "lstdq", "train"]

_HOMES = {
    "Policy": "policy",
    "Runner": "runner",
    "evaluate": "evaluation",
    "from_gains": "exchange.gains",
    "from_onnx": "exchange.network",
    "load": "policy",
    "lstdq": "algorithms.lspi.lstdq",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    """Import on first use, since numba takes a while to load."""
    if name not in _HOMES:
        raise AttributeError(f"module 'policies' has no attribute {name!r}")
    return getattr(import_module(f"policies.{_HOMES[name]}"), name)
