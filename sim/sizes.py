"""The sizes that a physical cart-pole can have. One outside them was typed in another unit."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

MOST_TRAVEL = 63  # rad of an arm: ten turns. Any more was typed in degrees


class Size(NamedTuple):
    unit: str
    usual: float
    least: float
    most: float


SIZES = {
    "gravity": Size("m/s²", 9.81, 9.0, 11.0),
    "cart.travel": Size("m", 0.8, 0.1, 5.0),
    "cart.mass": Size("kg", 0.5, 0.01, 30.0),
    "arm.length": Size("m", 0.12, 0.03, 1.0),
    "arm.mass": Size("kg", 0.1, 0.002, 10.0),
    "arm.travel": Size("rad", math.tau, 1.0, MOST_TRAVEL),
    "pole.mass": Size("kg", 0.1, 0.001, 5.0),
    "pole.com": Size("m", 0.25, 0.01, 1.5),
}
_OTHER_UNITS = {
    "m": {"centimetres": 0.01, "millimetres": 0.001, "inches": 0.0254},
    "rad": {"degrees": math.radians(1)},
    "kg": {"grams": 0.001},
    "m/s²": {"cm/s²": 0.01, "ft/s²": 0.3048},
}


def check_sizes(tables: Mapping[str, Any]) -> None:
    """Raise ValueError for each absurd size in a rig file's tables, naming its likely unit."""
    problems = []
    for key, size in SIZES.items():
        table, _, name = key.rpartition(".")
        keys = tables.get(table) if table else tables
        value = keys.get(name) if isinstance(keys, Mapping) else None
        if isinstance(value, int | float) and 0 < value < 1e9 and not _within(size, value):
            problems.append(
                f"{key} is in {size.unit}, and {value:g} is outside the {size.least:g} to "
                f"{size.most:g} of a rig with a board{_likely_units(size, value)}"
            )
    if problems:
        raise ValueError("\n".join(problems))


def _likely_units(size: Size, value: float) -> str:
    readings = sorted(
        (
            abs(math.log(value * factor / size.usual)),
            f"if it is in {unit}, write {value * factor:.4g}",
        )
        for unit, factor in _OTHER_UNITS[size.unit].items()
        if _within(size, value * factor) and value * factor > size.usual / 5
    )
    return "".join(f"; {advice}" for _, advice in readings)


def _within(size: Size, value: float) -> bool:
    return size.least <= value <= size.most
