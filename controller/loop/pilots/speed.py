"""Holding the cart to a speed: feedforward from the motor's model, and PI feedback."""

import math

from controller.loop.pilots.pilot import Senses
from controller.loop.pilots.shake import CREEP
from sim.actuators import actuator_of
from sim.arithmetic import clamp, sign
from sim.guard import guard_of
from sim.rig import Rig
from sim.tasks import HANGING

PROPORTIONAL = 0.3  # of the error in speed, which is made good in one period
INTEGRAL = 0.05  # of that correction, which is kept


def speed_limit_for(rig: Rig, goal: float) -> float:
    """In m/s. A crane's moves may be too gentle for the pole to show that a stepper has stalled.

    Its count is then not to be trusted, so it must be harmless wherever it is.
    """
    is_unseen = goal == HANGING and rig.board and actuator_of(rig).kinematic
    return CREEP if is_unseen else math.inf


def within_speed(u: float, senses: Senses, limit: float) -> float:
    """As much of a stepper's `u` as keeps its steps within the limit."""
    gain = actuator_of(senses.rig).acceleration * senses.rig.loop.period
    speed, (time, x, _, in_force, is_sound) = senses.state.x_dot, senses.history[-1]
    before, x_before, _, last_u, _ = senses.history[max(len(senses.history) - 2, 0)]
    if is_sound and time > before:  # a tap on the pole would mislead the estimate
        speed = (x - x_before) / (time - before) + gain * (last_u / 2 + in_force)
    return clamp(u, (-limit - speed) / gain, (limit - speed) / gain)


class SpeedController:
    def __init__(self, rig: Rig, most_integral: float = 0.0) -> None:
        """The integral term makes up for whatever the rig file has wrong."""
        self._motor, self._gain = actuator_of(rig), guard_of(rig).brake.gain
        self._integral, self._most = 0.0, most_integral

    def command(self, wanted: float, speed: float) -> float:
        """Call it once a tick."""
        feedforward = self._motor.command(0.0, wanted) + self._motor.dead_band * sign(wanted)
        correction = PROPORTIONAL * (wanted - speed) / self._gain
        self._integral = clamp(self._integral + INTEGRAL * correction, -self._most, self._most)
        return feedforward + correction + self._integral
