"""Swing-up with no learning: pump the pole's energy, and catch it with linear feedback.

The idea is that of Åström and Furuta (2000). Here the cart is driven along or against the pole's
pull on it, which is what does work on the pole, so the law also suits a cart that drag holds back.
"""

import math
from typing import Annotated, Literal, NamedTuple

from policies.features.axes import along
from policies.features.base import BY_NAME, Features, StoredScales
from sim.arithmetic import clamp, sign, sin_cos
from sim.dynamics import Floats, State
from sim.guard import Brake
from sim.jit import compiled, inline
from sim.scales import Scales, lead, momentum

CATCH_ANGLE, CATCH_LEAD = 0.5, 2.0  # rad, and catches: within both the linear gains act
AT_REST = -1.9  # the energy below which the pole is shaken at full strength
REVERSAL = 5.0  # how sharply the push reverses as the pull does
SWING_WEIGHTS = "push", "gain", "doubt", "spring", "damper", "friction", "reaction"


class Pump(Features):
    """The weights are four gains for upright, and then the SWING_WEIGHTS."""

    kind: Literal["pump"] = "pump"
    scales: StoredScales
    brake: Annotated[Brake, BY_NAME]  # with an edge of its own, well inside the guard's

    @property
    def size(self) -> int:
        return 4 + len(SWING_WEIGHTS)

    def rule(self, weights: Floats) -> "Pumping":
        named = dict(zip(SWING_WEIGHTS, weights[4:].tolist(), strict=True))
        return Pumping(self.scales, self.brake, State(*weights[:4].tolist()), **named)


@compiled
class Pumping(NamedTuple):
    scales: Scales
    brake: Brake
    gains: State  # for upright
    push: float  # the largest command that pumps
    gain: float  # pushes for a unit of energy
    doubt: float  # the share of the kinetic energy that is not trusted
    spring: float  # the command for each metre from the centre,
    damper: float  # and for each m/s
    friction: float  # the commands that cancel friction,
    reaction: float  # and the pole's pull

    def act(self, s: State) -> float:
        near = abs(lead(self.scales, s)) < CATCH_LEAD * self.scales.catch
        u = along(self.gains, s) if abs(s.theta) < CATCH_ANGLE and near else _pumped(self, s)
        return self.brake.limit(u, s)[0]


@inline
def _pumped(p: Pumping, s: State) -> float:
    """Energy is in units of m g com, from -2 hanging to 0 upright.

    The kinetic part is only as well known as the pole's length, so an error within `doubt` of it
    is left alone. Otherwise a pole that is too long or too short would miss the top every time.
    """
    scales, (sin, cos) = p.scales, sin_cos(s.theta)
    turning = momentum(scales, s, cos) / (scales.length * scales.omega)
    kinetic = turning * turning / 2
    energy = kinetic + cos - 1
    excess = energy - clamp(energy, -p.doubt * kinetic, p.doubt * kinetic)
    pull = sin * (cos - turning * s.theta_dot / scales.omega)  # energy grows as ẋ · pull
    way = math.copysign(1.0, pull) if energy < AT_REST else clamp(REVERSAL * pull, -1.0, 1.0)
    centring = p.spring * s.x + p.damper * s.x_dot
    cancelling = p.friction * sign(s.x_dot) + p.reaction * pull
    return cancelling - centring - p.push * clamp(p.gain * excess, -1.0, 1.0) * way
