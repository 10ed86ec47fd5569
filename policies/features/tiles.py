"""Tile coding (Sutton and Barto, 2018, section 9.5.4) in a rig's own scales."""

import math
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from policies.features.base import Actions, Features, StoredScales
from policies.features.table import Active, TileValues
from sim.arithmetic import clamp
from sim.dynamics import Floats, State
from sim.jit import compiled, inline
from sim.scales import Point, Scales, coordinates

TILINGS = 8

Count = Annotated[int, Field(ge=2, le=256)]
Counts = tuple[Count, Count, Count, Count]  # tiles along each coordinate


class Tiling(Features):
    """TILINGS shifted grids over four coordinates."""

    scales: StoredScales
    counts: Counts
    actions: Actions

    @property
    def size(self) -> int:
        return TILINGS * math.prod(self.counts) * len(self.actions)


class Tiles(Tiling):
    """Tiles over the states from which the pole can be caught."""

    kind: Literal["tiles"] = "tiles"

    def rule(self, weights: Floats) -> TileValues:
        return TileValues(UprightCoder(self.scales, self.counts), weights, np.array(self.actions))


@compiled
class UprightCoder(NamedTuple):
    scales: Scales
    counts: Counts

    def active(self, s: State) -> Active:
        return covering(self.counts, coordinates(self.scales, s))


@inline
def covering(counts: Counts, point: Point) -> Active:
    """One tile of each tiling. A point outside ±1 counts as on the edge."""
    marks = (
        _mark(point[0], counts[0]), _mark(point[1], counts[1]),
        _mark(point[2], counts[2]), _mark(point[3], counts[3]),
    )  # fmt: skip
    return (
        _tile(marks, counts, 0), _tile(marks, counts, 1), _tile(marks, counts, 2),
        _tile(marks, counts, 3), _tile(marks, counts, 4), _tile(marks, counts, 5),
        _tile(marks, counts, 6), _tile(marks, counts, 7),
    )  # fmt: skip


@inline
def _mark(coordinate: float, count: int) -> int:
    """The position along an axis, in steps of a tile's width over TILINGS."""
    return int((clamp(coordinate, -1.0, 1.0) + 1) * (0.5 * TILINGS * (count - 1)))


@inline
def _tile(marks: tuple[int, ...], counts: Counts, tiling: int) -> int:
    """Each tiling is shifted by 1, 3, 5 and 7 steps from the last (Miller and Glanz, 1996)."""
    tile = tiling
    for axis in range(4):
        shift = tiling * (2 * axis + 1) % TILINGS
        tile = tile * counts[axis] + (marks[axis] + shift) // TILINGS
    return tile
