"""The four inputs of a basis or a network: the state, through a fixed matrix."""

from typing import Annotated

import numpy as np
from pydantic import Field

from sim.dynamics import Floats, State
from sim.jit import inline

Entry = Annotated[float, Field(ge=-1e9, le=1e9)]
Axis = tuple[Entry, Entry, Entry, Entry]  # an input is the dot product of this and the state
Axes = tuple[Axis, Axis, Axis, Axis]
Inputs = tuple[float, float, float, float]

RAW: Axes = ((1.0, 0.0, 0.0, 0.0), (0.0, 1.0, 0.0, 0.0), (0.0, 0.0, 1.0, 0.0), (0.0, 0.0, 0.0, 1.0))


@inline
def inputs(axes: Axes, s: State) -> Inputs:
    return along(axes[0], s), along(axes[1], s), along(axes[2], s), along(axes[3], s)


@inline
def along(axis: Axis, s: State) -> float:
    return axis[0] * s.x + axis[1] * s.x_dot + axis[2] * s.theta + axis[3] * s.theta_dot


@inline
def dot(w: Floats, i: int, z: Inputs) -> float:
    """With the four weights from `i` on."""
    a, b, c, d = _four(i)
    return float(w[a] * z[0] + w[b] * z[1] + w[c] * z[2] + w[d] * z[3])


@inline
def add(w: Floats, i: int, z: Inputs, step: float) -> None:
    a, b, c, d = _four(i)
    w[a] += step * z[0]
    w[b] += step * z[1]
    w[c] += step * z[2]
    w[d] += step * z[3]


@inline
def _four(i: int) -> tuple[np.uint64, ...]:
    """Unsigned, which spares each look-up the test for a negative index."""
    return np.uint64(i), np.uint64(i + 1), np.uint64(i + 2), np.uint64(i + 3)
