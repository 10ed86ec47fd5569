"""A table: each state variable falls in one of a few bins, and each box has a row of values."""

import math
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field

from policies.features.base import Actions, Features
from policies.features.table import Active, TileValues
from sim.dynamics import Floats, State
from sim.jit import compiled
from sim.rig import Rig

Edges = Annotated[tuple[float, ...], Field(max_length=255)]

_ANGLE_EDGES = {"low": (-6, -1, 0, 1, 6), "high": (-6, -4, -3, -2, -1, 0, 1, 2, 3, 4, 6)}  # degrees


class Bins(Features):
    kind: Literal["bins"] = "bins"
    edges: tuple[Edges, Edges, Edges, Edges]  # between the bins of each state variable
    actions: Actions

    @classmethod
    def for_rig(cls, rig: Rig, actions: tuple[float, ...], detail: str) -> Self:
        """Table 2 of Kim's report, in `low` or `high` detail. The track is cut in thirds."""
        x, turning = rig.cart.travel / 6, math.radians(50)
        angles = tuple(map(math.radians, _ANGLE_EDGES[detail]))
        return cls(edges=((-x, x), (-0.5, 0.5), angles, (-turning, turning)), actions=actions)

    @property
    def size(self) -> int:
        return math.prod(len(edges) + 1 for edges in self.edges) * len(self.actions)

    def rule(self, weights: Floats) -> TileValues:
        coder = BinCoder(tuple(np.array(edges, np.float64) for edges in self.edges))
        return TileValues(coder, weights, np.array(self.actions))


@compiled
class BinCoder(NamedTuple):
    edges: tuple[Floats, ...]

    def cell(self, s: State) -> int:
        box = 0
        for axis in range(4):
            box *= len(self.edges[axis]) + 1
            for edge in self.edges[axis]:
                box += s[axis] >= edge
        return box

    def active(self, cell: int) -> Active:
        """A box is the only tile of a single tiling."""
        return (cell,)
