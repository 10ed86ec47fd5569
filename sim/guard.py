"""The last word on every command: finite, within ±1, and braking before an end of the track."""

import math
from typing import NamedTuple

from sim.arithmetic import clamp, sin_cos
from sim.dynamics import State
from sim.jit import inline
from sim.rig import Rig

MARGIN = 0.05  # of half the travel, kept clear at each end
BRAKING = 0.7  # of the motor's force, counted on for a stop
BOARD_MARGIN = 0.011  # m that a board keeps clear at each end: a switch's inset, and 8 mm


class Guard(NamedTuple):
    edge: float  # m from the centre, where the cart must have stopped
    period: float  # s
    decay: float  # over one period, ẋ becomes decay · ẋ + gain · u
    gain: float  # m/s
    stopping: float  # s²/m: a stop takes stopping · ẋ² metres
    halting: float  # s/m: the command that takes most of ẋ away in one period, for each m/s
    coasting: float  # s: a board wants room for coasting · ẋ metres as well
    clearance: float  # m from the centre, within which cart and pole must be able to coast to rest
    lever: float  # m: their centre of mass is at x + lever · sin θ
    stride: float  # m by which a period of u = 1 moves the place where they would come to rest


def guard_of(rig: Rig, zone: bool = True) -> Guard:
    """The rig's guard. Without the braking `zone` it is for a cart whose position is unknown."""
    mass, period = rig.cart.mass + rig.pole.mass, rig.loop.period
    acceleration, slowing = rig.motor.max_force / mass, rig.cart.drag / mass * period
    decay = math.exp(-slowing)
    gain = acceleration * period * (-math.expm1(-slowing) / slowing if slowing else 1.0)
    edge = (1 - MARGIN) * rig.cart.travel / 2 if zone else math.inf
    stopping = 1 / (2 * BRAKING * acceleration)
    coasting = _coasting(rig)
    return Guard(
        edge=edge,
        period=period,
        decay=decay,
        gain=gain,
        stopping=stopping,
        halting=0.8 * decay / gain,
        coasting=coasting,
        clearance=edge - BOARD_MARGIN - sway(rig) if coasting else math.inf,
        lever=_lever(rig),
        stride=coasting * acceleration * period,
    )


def sway(rig: Rig) -> float:
    """How far a pole that falls from upright may drag a braked cart, in m.

    A free cart would swing through twice the lever, and one held by strong drag gives way by the
    pole's momentum over that drag. The formula blends the two, with a quarter to spare. A rig that
    needs more than half its track for this is left the other half to work in.
    """
    slowing = rig.cart.drag / (rig.cart.mass + rig.pole.mass)  # 1/s
    fastest = 2.4 * math.sqrt(rig.gravity / rig.pole.length)  # rad/s, with energy to spare
    return min(1.25 * 2 * _lever(rig) * fastest / (fastest + 2 * slowing), rig.cart.travel / 4)


def _lever(rig: Rig) -> float:
    return rig.pole.mass * rig.pole.com / (rig.cart.mass + rig.pole.mass)


def _coasting(rig: Rig) -> float:
    """A board faults where drag and friction alone could not stop the cart, so act before it."""
    cart, force = rig.cart, rig.motor.max_force
    if rig.board is None or not (cart.drag or cart.friction):
        return 0.0
    mass = cart.mass + rig.pole.mass
    speed = math.sqrt(force / mass * cart.travel)  # as fast as the track allows
    return 1.1 * mass * speed / (cart.drag * speed + 2 * cart.friction)


@inline
def stopping_distance(guard: Guard, speed: float) -> float:
    """With the sign of the speed."""
    time = guard.stopping * abs(speed)
    return speed * (time if time > guard.coasting else guard.coasting)


@inline
def limit(guard: Guard, u: float, s: State) -> tuple[float, bool]:
    """The command to apply instead of `u`, and whether the cart had to be braked."""
    u = clamp(u, -1.0, 1.0) if abs(u) < math.inf else 0.0
    rest = _rest(guard, u, s)
    side = math.copysign(1.0, rest)
    brake = clamp(-guard.halting * side * s.x_dot, -1.0, 0.0)  # toward the end is positive
    braked = (abs(rest) > guard.edge) & (side * u > brake)
    known = abs(rest + s.theta + s.theta_dot) < math.inf
    u = side * brake if braked else u
    if guard.clearance < math.inf:
        most = _most_push(guard, math.copysign(1.0, u), s)
        u, braked = clamp(u, -most, most), braked | (abs(u) > most)
    return u if known else 0.0, braked


@inline
def passes(guard: Guard, u: float, s: State) -> bool:
    """A quick sign that `limit` would leave `u` as it is, in a finite state."""
    return (abs(u) <= 1) & (abs(_rest(guard, u, s)) <= guard.edge) & (guard.clearance == math.inf)


@inline
def _most_push(guard: Guard, side: float, s: State) -> float:
    """The largest command toward this side after which a fault may still cut the motor."""
    speed = s.x_dot + guard.lever * sin_cos(s.theta)[1] * s.theta_dot  # of the centre of mass
    room = guard.clearance - side * s.x - guard.coasting * max(side * speed, 0.0)
    return max(room, 0.0) / guard.stride


@inline
def _rest(guard: Guard, u: float, s: State) -> float:
    """Where the cart would stop, if it were braked after one period of `u`."""
    speed = guard.decay * s.x_dot + guard.gain * u
    return s.x + speed * guard.period + stopping_distance(guard, speed)
