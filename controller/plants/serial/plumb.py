"""Where down is, from the swing of a hanging pole."""

import math
from typing import NamedTuple

import numpy as np

from sim.rig import Rig
from sim.sensors import resolution_of


class Pose(NamedTuple):
    """The encoders in SI units, from wherever they stood when the board started."""

    time: float
    x: float
    angle: float  # not wrapped
    switches: int  # the flags of those that are open
    u: float  # the command in force from this instant


class Plumb:
    """Finds the angle at which the pole hangs, without waiting for it to stop swinging."""

    def __init__(self, rig: Rig, length: float) -> None:
        self._count = resolution_of(rig).theta
        self._patience = 1.5 * math.tau * math.sqrt(length / rig.gravity)  # s
        self._still: list[Pose] = []
        self._turns: list[float] = []
        self._furthest, self._heading = math.nan, 0.0

    def update(self, pose: Pose) -> float | None:
        """The angle, once it is known."""
        if self._still and abs(pose.angle - self._still[0].angle) > 3.5 * self._count:
            self._still = []
        self._still.append(pose)
        if pose.time - self._still[0].time > self._patience:
            return float(np.mean([each.angle for each in self._still]))
        if not self._turned(pose.angle) or len(self._turns) < 6:
            return None
        # Binomial weights cancel a swing's decay to the third order. The first turn is only where
        # the pole happened to be.
        earlier, later = np.convolve(self._turns[-5:], [1, 3, 3, 1], "valid") / 8
        agreed = abs(later - earlier) < max(self._count, math.radians(0.1))
        return float(earlier + later) / 2 if agreed else None

    def _turned(self, angle: float) -> bool:
        gone = angle - self._furthest
        if not gone * self._heading <= 0:  # further on, or the first reading
            self._furthest = angle
        elif abs(gone) > 1.5 * self._count:
            self._turns.append(self._furthest)
            self._furthest, self._heading = angle, math.copysign(1.0, gone)
            return True
        return False
