"""Action values that are looked up: the sum of one weight in each of a few active tiles."""

from typing import NamedTuple, Protocol

import numpy as np

from policies.features.base import greedy
from sim.dynamics import Floats, State
from sim.jit import inline, method

Active = tuple[int, ...]  # the tiles that cover a state, one from each tiling


class Coder(Protocol):
    def active(self, s: State) -> Active: ...

    def side(self, s: State) -> float:
        """1, or -1 where the tiles stand for the mirror image of the state and the actions."""


class Table(NamedTuple):
    coder: Coder
    weights: Floats  # one for each tile and action, at `tile * len(actions) + action`
    actions: Floats

    @method
    def act(self, s: State) -> float:
        return self.command(s, greedy(self, self.encode(s))[0])

    @method
    def command(self, s: State, action: int) -> float:
        return float(self.coder.side(s) * self.actions[action])

    @method
    def encode(self, s: State) -> Active:
        return self.coder.active(s)

    @method
    def value(self, x: Active, action: int) -> float:
        total = 0.0
        for n in range(len(x)):
            total += self.weights[_slot(self, x[n], action)]
        return total

    @method
    def gradient_step(self, x: Active, action: int, size: float) -> None:
        """The tiles share the step, so that the action's value changes by `size`."""
        for n in range(len(x)):
            self.weights[_slot(self, x[n], action)] += size / len(x)


@inline
def _slot(table: Table, tile: int, action: int) -> np.uint64:
    return np.uint64(tile * len(table.actions) + action)  # unsigned: no test for a negative index
