"""Action values that are looked up: the sum of one weight in each of a few active tiles."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from policies.features.base import greedy
from sim.dynamics import Floats, State
from sim.jit import compiled, inline

Active = tuple[int, ...]  # the tiles that cover a state, one from each tiling


class Coder(Protocol):
    """The edges of all the tiles cut the states into cells. Within one, all look alike."""

    def cell(self, s: State) -> int:
        """The number of the state's cell, from 0."""

    def active(self, cell: int) -> Active: ...


@compiled
class TileValues(NamedTuple):
    coder: Coder
    weights: Floats  # one for each tile and action, at `tile * len(actions) + action`
    actions: Floats
    mirrored: bool = False  # the tiles cover a lean toward +x, and the other is its mirror image

    def act(self, s: State) -> float:
        return self.command(s, greedy(self, self.encode(s))[0])

    def command(self, s: State, action: int) -> float:
        return float(_side(self, s) * self.actions[np.uint64(action)])

    def encode(self, s: State) -> Active:
        return self.coder.active(self.cell(s))

    def cell(self, s: State) -> int:
        side = _side(self, s)
        image = State(side * s.x, side * s.x_dot, side * s.theta, side * s.theta_dot)
        return self.coder.cell(image)

    def value(self, x: Active, action: int) -> float:
        total = 0.0
        for n in range(len(x)):
            total += self.weights[_slot(self, x[n], action)]
        return total

    def gradient_step(self, x: Active, action: int, size: float) -> None:
        """The tiles share the step, so that the action's value changes by `size`."""
        for n in range(len(x)):
            self.weights[_slot(self, x[n], action)] += size / len(x)


@inline
def _side(table: TileValues, s: State) -> float:
    return math.copysign(1.0, s.theta) if table.mirrored else 1.0


@inline
def _slot(table: TileValues, tile: int, action: int) -> np.uint64:
    return np.uint64(tile * len(table.actions) + action)  # unsigned: no test for a negative index
