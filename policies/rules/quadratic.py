"""Action values that are quadratic in the state and the command, as a linear plant's are."""

from typing import Literal

import numpy as np

from policies.features.base import Features, Scale
from policies.rules.gains import Feedback, Gains
from sim.dynamics import Floats


class Quadratic(Features):
    """Every product of two of (x, x_dot, theta, theta_dot, u), and a constant."""

    kind: Literal["quadratic"] = "quadratic"
    ranges: tuple[Scale, Scale, Scale, Scale]  # each state variable is divided by its own

    @property
    def size(self) -> int:
        return 16

    def rule(self, weights: Floats) -> Feedback:
        return Gains().rule(self.gains(weights))

    def phi(self, states: Floats, u: Floats) -> Floats:
        """A row for each state and command."""
        a, b, c, d = (states / self.ranges).T
        products = [
            u * a, u * b, u * c, u * d, u * u,
            a * a, a * b, a * c, a * d,
            b * b, b * c, b * d,
            c * c, c * d,
            d * d,
            np.ones_like(u),
        ]  # fmt: skip
        return np.transpose(products)

    def gains(self, weights: Floats) -> Floats:
        """Those of the command at which ∂Q/∂u = 0. Zero if Q has no peak in u."""
        return weights[:4] / (-2 * weights[4]) / self.ranges if has_peak(weights) else np.zeros(4)

    def greedy(self, weights: Floats, states: Floats) -> Floats:
        """Not saturated, since only a linear policy has quadratic values."""
        return states @ self.gains(weights)


def has_peak(weights: Floats) -> bool:
    return bool(weights[4] < 0)  # the weight of u²
