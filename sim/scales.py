"""A rig's natural scales, from which learners and pilots take their defaults."""

import math
from typing import NamedTuple

from sim.actuators import actuator_of
from sim.arithmetic import sin_cos
from sim.dynamics import State
from sim.jit import inline
from sim.rig import Rig

# In pole lengths. A hanging pole's lead is 2: 0 if it can just rise backward, and 4 if forward.
LEAST_LEAD, MOST_LEAD = -2.0, 4.2

Point = tuple[float, float, float, float]


class Scales(NamedTuple):
    length: float  # m, the pole's effective length
    omega: float  # rad/s, how fast it falls
    catch: float  # m, the largest lead that the motor can catch
    half_travel: float  # m

    @property
    def ranges(self) -> State:
        """How far each state variable strays while the pole is being caught."""
        angle = self.catch / self.length
        return State(self.half_travel, 3 * self.catch * self.omega, angle, 2 * angle * self.omega)


def scales_of(rig: Rig) -> Scales:
    length, travel, motor = rig.pole.length, rig.cart.travel, actuator_of(rig)
    omega = math.sqrt(rig.gravity / length)
    by_force = max(1 - motor.dead_band, 0.0) / catching(rig, 1.0)
    catch = min(by_force, motor.speed_limit / (2 * omega), 0.21 * length, 0.2 * travel)
    return Scales(length, omega, catch, travel / 2)


def catching(rig: Rig, lead: float) -> float:
    """The command that it takes to catch this lead, the dead band aside."""
    omega = math.sqrt(rig.gravity / rig.pole.length)
    return actuator_of(rig).command(acceleration=lead * omega**2, speed=lead * omega)


def effort_of(rig: Rig, catches: float) -> float:
    """The command that beats friction by so many times what the hardest catch takes, up to 1."""
    return min(actuator_of(rig).dead_band + catching(rig, catches * scales_of(rig).catch), 1.0)


@inline
def lead(scales: Scales, s: State) -> float:
    """How far ahead of the cart lies the point over which the pole would come to rest, in m."""
    return scales.length * s.theta + (s.x_dot + scales.length * s.theta_dot) / scales.omega


@inline
def swing_lead(scales: Scales, s: State) -> float:
    """`lead` at any angle: zero if the pole has just the speed to coast to upright."""
    half_sin, _ = sin_cos(s.theta / 2)
    cos = 1 - 2 * half_sin * half_sin
    return 2 * scales.length * half_sin + momentum(scales, s, cos) / scales.omega


@inline
def momentum(scales: Scales, s: State, cos: float) -> float:
    """The pole's, about the pivot, in m/s. No sudden move of the cart can change it."""
    return s.x_dot * cos + scales.length * s.theta_dot


@inline
def coordinates(scales: Scales, s: State) -> Point:
    """Four from -1 to 1, along which a balancing policy's choice changes most simply."""
    ahead, catch = lead(scales, s), scales.catch
    return (
        (s.x + ahead) / scales.half_travel,
        ahead / catch,
        scales.length * s.theta / (1.5 * catch),
        s.x_dot / (3 * catch * scales.omega),
    )


@inline
def pushed(scales: Scales, s: State, strength: float) -> State:
    """After a tap on the pole."""
    return State(s.x, s.x_dot, s.theta, s.theta_dot + kick(scales, strength))


@inline
def kick(scales: Scales, strength: float) -> float:
    """A tap, in rad/s. A strength of 1 adds all the lead that the motor can catch."""
    return strength * scales.catch * scales.omega / scales.length
