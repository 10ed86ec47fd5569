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
_BITS = 11  # of a mark: enough for TILINGS of them in each of 256 tiles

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

    def cell(self, s: State) -> int:
        return cell_at(self.counts, coordinates(self.scales, s), 0)

    def active(self, cell: int) -> Active:
        return covering(self.counts, cell)


@inline
def cell_at(counts: Counts, point: Point, table: int) -> int:
    """Its bits hold the table, if there are several, and then a mark along each axis.

    A mark is a tile's width over TILINGS. A point outside ±1 counts as on the edge.
    """
    cell = table
    for axis in range(4):
        marks = TILINGS * (counts[axis] - 1)
        cell = (cell << _BITS) + int((clamp(point[axis], -1.0, 1.0) + 1) * (0.5 * marks))
    return cell


@inline
def covering(counts: Counts, cell: int) -> Active:
    """One tile of each tiling."""
    return (
        _tile(counts, cell, 0), _tile(counts, cell, 1), _tile(counts, cell, 2),
        _tile(counts, cell, 3), _tile(counts, cell, 4), _tile(counts, cell, 5),
        _tile(counts, cell, 6), _tile(counts, cell, 7),
    )  # fmt: skip


@inline
def _tile(counts: Counts, cell: int, tiling: int) -> int:
    """Each tiling is shifted by 1, 3, 5 and 7 marks from the last (Miller and Glanz, 1996)."""
    table = cell >> 4 * _BITS
    tile = table * TILINGS + tiling
    for axis in range(4):
        mark = (cell >> (3 - axis) * _BITS) % (1 << _BITS)
        shift = tiling * (2 * axis + 1) % TILINGS
        tile = tile * counts[axis] + (mark + shift) // TILINGS
    return tile
