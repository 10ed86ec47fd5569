"""Action values that are a weighted sum of fixed functions of the state."""

import math
from typing import Literal, NamedTuple, get_args

import numpy as np

from policies.features.axes import RAW, Axes, Inputs, add, dot, inputs
from policies.features.base import Actions, Features, greedy
from sim.arithmetic import clamp
from sim.dynamics import Floats, State
from sim.jit import compiled, inline

Terms = Literal["blocks", "joined", "polynomial", "radial"]
Nine = tuple[float, float, float, float, float, float, float, float, float]
Encoded = tuple[Inputs, Nine, Nine]  # the inputs, and the Gaussians over each pair of them

BLOCKS, JOINED, POLYNOMIAL, RADIAL = range(4)
CENTRES = 3**4  # of the radial basis: −1, 0 and 1 on each axis
_UNUSED = (0.0,) * 9


class Basis(Features):
    """Q(s, a) = weights · φ(s, a). With z the four inputs, φ is:

    blocks      z, in a block for each action (the thesis's 8 features)
    joined      z, then the command (the report's linear features)
    polynomial  z and z², in a block for each action, then 1 (the report's equations 4 and 5)
    radial      Gaussians on a grid, normalised to sum to 1, in a block for each action
    """

    kind: Literal["basis"] = "basis"
    terms: Terms = "blocks"
    axes: Axes = RAW
    actions: Actions = (-1.0, 1.0)

    @property
    def size(self) -> int:
        count = len(self.actions)
        return {
            "blocks": 4 * count,
            "joined": 5,
            "polynomial": 8 * count + 1,
            "radial": CENTRES * count,
        }[self.terms]

    def rule(self, weights: Floats) -> "LinearValues":
        terms = get_args(Terms).index(self.terms)
        return LinearValues(terms, self.axes, weights, np.array(self.actions))


@compiled
class LinearValues(NamedTuple):
    terms: int
    axes: Axes
    weights: Floats
    actions: Floats

    def act(self, s: State) -> float:
        return float(self.actions[greedy(self, self.encode(s))[0]])

    def encode(self, s: State) -> Encoded:
        """The Gaussians over all four inputs are the products of those over each pair."""
        z = inputs(self.axes, s)
        if self.terms != RADIAL:
            return z, _UNUSED, _UNUSED
        return z, _plane(z[0], z[1]), _plane(z[2], z[3])

    def value(self, x: Encoded, action: int) -> float:
        (z, first, second), w = x, self.weights
        if self.terms == BLOCKS:
            return dot(w, 4 * action, z)
        if self.terms == JOINED:
            return float(dot(w, 0, z) + w[4] * self.actions[action])
        if self.terms == POLYNOMIAL:
            return float(dot(w, 8 * action, z) + dot(w, 8 * action + 4, _squares(z)) + w[-1])
        total = 0.0
        for i in range(9):  # no inner loop: numba is slow to index a tuple by a variable
            row = CENTRES * action + 9 * i
            last = w[row + 8] * second[8]
            total += first[i] * (dot(w, row, second[:4]) + dot(w, row + 4, second[4:8]) + last)
        return total

    def gradient_step(self, x: Encoded, action: int, size: float) -> None:
        (z, first, second), w = x, self.weights
        if self.terms == BLOCKS:
            add(w, 4 * action, z, size)
        elif self.terms == JOINED:
            add(w, 0, z, size)
            w[4] += size * self.actions[action]
        elif self.terms == POLYNOMIAL:
            add(w, 8 * action, z, size)
            add(w, 8 * action + 4, _squares(z), size)
            w[-1] += size
        else:
            for i in range(9):
                row, share = CENTRES * action + 9 * i, size * first[i]
                add(w, row, second[:4], share)
                add(w, row + 4, second[4:8], share)
                w[row + 8] += share * second[8]


class LeftRight(Basis):
    """The default `Basis`, and stored as one, in the form that LSPI needs (thesis, section 3.2)."""

    def phi(self, states: Floats, u: Floats) -> Floats:
        """A row for each. u = 0 stands for a tie, and gives the mean of both actions' features."""
        phi = np.empty((2, 4, len(u)))
        np.multiply(states.T, 0.5 + 0.5 * u, out=phi[1])
        np.subtract(states.T, phi[1], out=phi[0])
        return phi.reshape(8, -1).T

    def gains(self, weights: Floats) -> Floats:
        return weights[4:] - weights[:4]

    def greedy(self, weights: Floats, states: Floats) -> Floats:
        return np.sign(states @ self.gains(weights))


@inline
def _squares(z: Inputs) -> Inputs:
    return z[0] * z[0], z[1] * z[1], z[2] * z[2], z[3] * z[3]


@inline
def _plane(first: float, second: float) -> Nine:
    (a, b, c), (d, e, f) = _shares(first), _shares(second)
    return a * d, a * e, a * f, b * d, b * e, b * f, c * d, c * e, c * f


@inline
def _shares(z: float) -> tuple[float, float, float]:
    """exp(−(z − centre)²) for each centre, over their sum. The factor exp(−z²) cancels."""
    rising = math.exp(2 * clamp(z, -10.0, 10.0))
    left, right = 1 / (math.e * rising), rising / math.e
    middle = 1 / (left + 1 + right)
    return left * middle, middle, right * middle
