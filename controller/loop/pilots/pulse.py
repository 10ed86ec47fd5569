"""A push for a pole that we cannot touch: a pulse that is added to the motor's command."""

import math

from sim.rig import Rig
from sim.scales import effort_of, scales_of


def pulse(rig: Rig, strength: float) -> list[float]:
    """What to add, tick by tick. It pulls the cart from under the pole, which tips toward +x.

    It is as large as the command that would catch a tap of this strength, and lasts for the
    pole's time constant.
    """
    ticks = max(1, round(1 / (scales_of(rig).omega * rig.loop.period)))
    return [-math.copysign(effort_of(rig, abs(strength)), strength)] * ticks if strength else []
