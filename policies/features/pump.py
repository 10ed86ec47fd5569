"""Swing-up with no learning: pump the pole's energy, and catch it with linear feedback.

The idea is that of Åström and Furuta (2000). Here the cart is driven along or against the pole's
pull on it, which is what does work on the pole, so the law also suits a cart that drag holds back.
"""

import math
from typing import Annotated, Literal

from pydantic import Field

from policies.features.base import PUMP, Features, Rule, Scale, make_rule
from policies.features.swing import momentum
from sim.arithmetic import clamp, sign, sin_cos
from sim.dynamics import Floats, State
from sim.guard import Guard, limit
from sim.jit import inline
from sim.scales import Scales, lead

CATCH_ANGLE, CATCH_LEAD = 0.5, 2.0  # rad, and catches: within both the linear gains act
AT_REST = -1.9  # the energy below which the pole is shaken at full strength


class Pump(Features):
    """The weights are four gains for upright, and then those that `_pumped` names."""

    kind: Literal["pump"] = "pump"
    scales: tuple[Scale, Scale, Scale, Scale]  # the rig's `Scales`
    guard: Annotated[tuple[float, ...], Field(min_length=7, max_length=7)]  # a `Guard` of its own

    @property
    def size(self) -> int:
        return 11

    def rule(self, weights: Floats) -> Rule:
        return make_rule(PUMP, weights, (*self.scales, *self.guard))


@inline
def act(rule: Rule, s: State) -> float:
    w, c = rule.weights, rule.layout
    scales = Scales(c[0], c[1], c[2], c[3])
    if abs(s.theta) < CATCH_ANGLE and abs(lead(scales, s)) < CATCH_LEAD * scales.catch:
        u = w[0] * s.x + w[1] * s.x_dot + w[2] * s.theta + w[3] * s.theta_dot
    else:
        u = _pumped(scales, w, s)
    guard = Guard(c[4], c[5], c[6], c[7], c[8], c[9], c[10], math.inf, 0.0, 0.0)  # its brake alone
    return limit(guard, u, s)[0]


@inline
def _pumped(scales: Scales, w: Floats, s: State) -> float:
    """Energy is in units of m g com, from -2 hanging to 0 upright.

    The kinetic part is only as well known as the pole's length, so an error within `doubt` of it
    is left alone. Otherwise a pole that is too long or too short would miss the top every time.
    """
    push, gain, doubt, spring, damper, friction, reaction = (
        w[4],
        w[5],
        w[6],
        w[7],
        w[8],
        w[9],
        w[10],
    )
    sin, cos = sin_cos(s.theta)
    turning = momentum(scales, s, cos) / (scales.length * scales.omega)
    kinetic = turning * turning / 2
    energy = kinetic + cos - 1
    excess = energy - clamp(energy, -doubt * kinetic, doubt * kinetic)
    pull = sin * (cos - turning * s.theta_dot / scales.omega)  # energy grows as ẋ · pull
    way = math.copysign(1.0, pull) if energy < AT_REST else clamp(5 * pull, -1.0, 1.0)
    centring = spring * s.x + damper * s.x_dot
    cancelling = friction * sign(s.x_dot) + reaction * pull
    return float(cancelling - centring - push * clamp(gain * excess, -1.0, 1.0) * way)
