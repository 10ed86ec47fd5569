"""What the page is told of a rig and of a tick."""

import math
from collections.abc import Mapping
from typing import Any

from pydantic_core import to_json

from controller.loop.pilots.target import Target
from sim.guard import edge_and_end
from sim.rig import FALLEN, Rig
from sim.rig_file import SHIPPED, load_rig

WINDOW = 10.0  # s across the charts

_SHOWN = (
    *("tick", "time", "mode", "homed", "braked", "late_ms", "compute_ms", "link"),
    *("fault", "remedy", "note", "outcome", "policy", "policy_name", "previous_policy", "owner"),
    *("run_name", "driver", "drivers", "flight", "target", "task", "awaits", "changed"),
    *("doing", "up_for"),
)


def geometry(rig: Rig) -> dict[str, Any]:
    """Places are in the ticks' unit, and the pole's sizes in m."""
    pole, axis = rig.pole, rig.axis
    edge, end = edge_and_end(rig)
    spread = max(pole.inertia / pole.mass - pole.com**2, 0.0)
    return {
        "name": rig.name,
        "shipped": rig.name in SHIPPED and rig == load_rig(rig.name),  # so --rig takes its name
        "period": rig.loop.period,
        "window": WINDOW,
        "rotary": bool(rig.arm),
        "unit": axis.unit,
        "words": axis.words,
        "end": end,
        "edge": edge,
        "furthest": math.floor(1000 * Target(rig).reach / axis.metres) / 1000,  # target
        "fallen": FALLEN,
        "com": pole.com,
        "reach": pole.com + math.sqrt(3 * spread),  # the tip of a uniform bar about that centre
    }


def frame(tick: Mapping[str, Any]) -> dict[str, Any]:
    """`x`, `theta` and `command` are as in an export."""
    sample = tick["sample"]
    command = tick["u"] if tick["compensated"] is None else tick["compensated"]
    shown = {key: tick.get(key) for key in _SHOWN}
    return {"x": sample["x"], "theta": sample["theta"], "command": command, **shown}


def encode(values: object) -> str:
    return to_json(values, inf_nan_mode="null").decode()
