"""Tiles over the whole circle, finest where the pole is about to come to rest upright.

A cart-pole is its own mirror image, so the tiles cover only a lean toward +x.
"""

import math
from typing import Literal, NamedTuple

import numpy as np

from policies.features.base import Scale
from policies.features.table import Active, TileValues
from policies.features.tiles import Counts, Tiling, covering
from sim.dynamics import Floats, State
from sim.jit import compiled, inline
from sim.scales import LEAST_LEAD, MOST_LEAD, Scales, swing_lead


class SwingTiles(Tiling):
    kind: Literal["swing"] = "swing"
    speed: Scale  # m/s, the most that the tiles tell apart

    def rule(self, weights: Floats) -> TileValues:
        coder = SwingCoder(self.scales, self.counts, self.speed)
        return TileValues(coder, weights, np.array(self.actions), mirrored=True)


@compiled
class SwingCoder(NamedTuple):
    scales: Scales
    counts: Counts
    speed: float

    def active(self, s: State) -> Active:
        scales = self.scales
        knee = scales.catch / scales.length  # rad: the lean that can be caught
        point = (
            s.x / scales.half_travel,
            _warped(swing_lead(scales, s) / scales.length, LEAST_LEAD, MOST_LEAD, knee / 7),
            _warped(s.theta, 0.0, math.pi, knee / 2),
            s.x_dot / self.speed,
        )
        return covering(self.counts, point)


@inline
def _warped(value: float, low: float, high: float, knee: float) -> float:
    """From -1 at `low` to 1 at `high`: linear within `knee` of zero, and a square root beyond."""
    first, last = _root(low, knee), _root(high, knee)
    return (2 * _root(value, knee) - first - last) / (last - first)


@inline
def _root(value: float, knee: float) -> float:
    return math.copysign(math.sqrt(abs(value) + knee) - math.sqrt(knee), value)
