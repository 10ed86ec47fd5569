"""A push for a pole that we cannot touch: a pulse that is added to the motor's command."""

import math

from sim.rig import Rig
from sim.scales import effort_of, scales_of

FOUGHT = 2.5  # times the command that would catch such a tap, since the policy cancels much of it


def pulse(rig: Rig, strength: float) -> list[float]:
    """What to add, tick by tick, for the pole's time constant.

    It pulls the cart from under the pole, which tips toward +x as after a tap.
    """
    ticks = max(1, round(1 / (scales_of(rig).omega * rig.loop.period)))
    size = effort_of(rig, catches=FOUGHT * abs(strength))
    return [-math.copysign(size, strength)] * ticks if strength else []
