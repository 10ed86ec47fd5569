"""Holding the cart to a speed: feedforward from the motor's model, and PI feedback."""

from controller.loop.pilots.pilot import Sample
from sim.actuators import actuator_of
from sim.arithmetic import clamp, sign
from sim.dynamics import State, physics_of
from sim.guard import guard_of
from sim.rig import Rig

PROPORTIONAL = 0.3  # of the error in speed, which is made good in one period
INTEGRAL = 0.05  # of that correction, which is kept


def within_speed(u: float, rig: Rig, limit: float, s: State, before: Sample, now: Sample) -> float:
    """As much of a stepper's `u` as keeps its steps within the limit."""
    gain, speed = actuator_of(rig).acceleration * rig.loop.period, s.x_dot
    last, this, seconds = before.reading, now.reading, now.time - before.time
    if seconds > 0 and not (this.missed or this.fresh):  # a tap would mislead the estimate
        speed = (this.x - last.x) / seconds + gain * (last.u / 2 + this.u)
    return clamp(u, (-limit - speed) / gain, (limit - speed) / gain)


class SpeedController:
    def __init__(self, rig: Rig, most_integral: float = 0.0) -> None:
        """The integral term makes up for whatever the rig file has wrong."""
        self._motor, p = actuator_of(rig), physics_of(rig)
        # At first a push leaves a hanging pole behind, so it moves less than the whole mass.
        self._gain = guard_of(rig).brake.gain / (1 - p.moment**2 / (p.inertia * p.mass))
        self._integral, self._most = 0.0, most_integral

    def command(self, wanted: float, speed: float, counted: float) -> float:
        """Call it once a tick. An estimated `speed` is prompt, but only the count is unbiased."""
        feedforward = self._motor.command(0.0, wanted) + self._motor.dead_band * sign(wanted)
        correction = PROPORTIONAL * (wanted - speed) / self._gain
        lasting = INTEGRAL * PROPORTIONAL * (wanted - counted) / self._gain
        self._integral = clamp(self._integral + lasting, -self._most, self._most)
        return feedforward + correction + self._integral
