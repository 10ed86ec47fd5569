"""The last word on every command: finite, within ±1, and braking before an end of the track."""

import math
from typing import NamedTuple

from sim.actuators import actuator_of
from sim.arithmetic import clamp, sin_cos
from sim.dynamics import State, physics_of
from sim.jit import compiled
from sim.rig import Rig
from sim.tasks import HANGING

MARGIN = 0.05  # of half the travel, kept clear at each end
UNSEEN = 0.2  # likewise with a stepper, whose count may be off by a slip too small for the watch
BRAKING = 0.7  # of the motor's force, counted on for a stop
BOARD_MARGIN = 0.011  # m that a board keeps clear at each end: a switch's inset, and 8 mm
LOOKAHEAD = 0.012  # s for which a board takes a push to go on, and a belt to catch up
CREEP = 0.155  # m/s. With a quarter more, a blow against an end is still under 0.2, and harmless


@compiled
class Brake(NamedTuple):
    """Stops, with the motor, a cart that would otherwise pass the edge."""

    edge: float  # m from the centre, where the cart must have stopped
    period: float  # s
    decay: float  # over one period, ẋ becomes decay · ẋ + gain · u
    gain: float  # m/s
    stopping: float  # s²/m: a stop takes stopping · ẋ² metres
    halting: float  # s/m: the command that takes most of ẋ away in one period, for each m/s
    coasting: float  # s: a board wants room for coasting · ẋ metres as well

    def limit(self, u: float, s: State) -> tuple[float, bool]:
        """The command to apply instead of `u`, and whether the cart had to be braked."""
        u = clamp(u, -1.0, 1.0) if abs(u) < math.inf else 0.0
        rest = self.resting_place(u, s)
        side = math.copysign(1.0, rest)
        braking = clamp(-self.halting * side * s.x_dot, -1.0, 0.0)  # toward the end is positive
        braked = (abs(rest) > self.edge) & (side * u > braking)
        known = abs(rest + s.theta + s.theta_dot) < math.inf
        return (side * braking if braked else u) if known else 0.0, braked

    def resting_place(self, u: float, s: State) -> float:
        """Where the cart would stop, if it were braked after one period of `u`."""
        speed = self.decay * s.x_dot + self.gain * u
        return s.x + speed * self.period + self.stopping_distance(speed)

    def stopping_distance(self, speed: float) -> float:
        """With the sign of the speed."""
        time = self.stopping * abs(speed)
        return speed * (time if time > self.coasting else self.coasting)


@compiled
class Guard(NamedTuple):
    """The brake, and on a board a limit on each push, after which a fault might cut the motor."""

    brake: Brake
    clearance: float  # m from the centre, within which cart and pole must be able to coast to rest
    lever: float  # m: their centre of mass is at x + lever · sin θ
    whirl: float  # κ / M: a pole that leans adds whirl · sin²θ of the mass that moves at ẋ
    stride: float  # m by which a period of u = 1 moves the place where they would come to rest
    kickback: float  # s: drag on a cart that goes one way moves that place the other, by this · ẋ

    def limit(self, u: float, s: State) -> tuple[float, bool]:
        u, braked = self.brake.limit(u, s)
        if self.clearance == math.inf:
            return u, braked
        side = math.copysign(1.0, u)
        sin, cos = sin_cos(s.theta)
        speed = s.x_dot + self.lever * cos * s.theta_dot  # their momentum, over their mass
        speed += self.whirl * sin * sin * s.x_dot
        room = self.clearance - side * s.x - self.brake.coasting * max(side * speed, 0.0)
        room -= self.kickback * max(-side * s.x_dot, 0.0)
        most = clamp(room / self.stride, 0.0, 1.0)
        return clamp(u, -most, most), braked | (abs(u) > most)

    def passes(self, u: float, s: State) -> bool:
        """A quick sign that `limit` would leave `u` as it is, in a finite state."""
        edge = self.brake.edge if self.clearance == math.inf else -1.0  # on a board, none passes
        return (abs(u) <= 1) & (abs(self.brake.resting_place(u, s)) <= edge)


def guard_of(rig: Rig, zone: bool = True) -> Guard:
    """The rig's guard. Without the braking `zone` it is for a cart whose position is unknown."""
    motor, period = actuator_of(rig), rig.loop.period
    slowing = motor.slowing * period
    decay = math.exp(-slowing)
    gain = motor.acceleration * period * (-math.expm1(-slowing) / slowing if slowing else 1.0)
    brake = Brake(
        edge=_edge(rig) if zone else math.inf,
        period=period,
        decay=decay,
        gain=gain,
        stopping=(1 + whirl_of(rig)) / (2 * BRAKING * motor.acceleration),
        halting=0.8 * decay / gain,
        coasting=_coasting(rig),
    )
    weakness = 1 - rig.motor.braking  # with full braking, the margins already cover what follows
    return Guard(
        brake=brake,
        clearance=brake.edge - BOARD_MARGIN - sway(rig) if brake.coasting else math.inf,
        lever=lever_of(rig),
        whirl=whirl_of(rig),
        stride=brake.coasting * motor.acceleration * (period + LOOKAHEAD * weakness),
        kickback=brake.coasting * (1 - decay) * weakness,
    )


def edge_and_end(rig: Rig) -> tuple[float, float]:
    """In the user's unit from the middle: where the guard stops the cart, and where travel ends."""
    return _edge(rig) / rig.axis.metres, rig.cart.travel / 2 / rig.axis.metres


def speed_limit_for(rig: Rig, goal: float) -> float:
    """In m/s. A crane's moves may be too gentle for the pole to show that a stepper has stalled.

    Its count is then not to be trusted, so it must be harmless wherever it is.
    """
    is_unseen = goal == HANGING and rig.board and actuator_of(rig).kinematic
    return CREEP if is_unseen else math.inf


def sway(rig: Rig) -> float:
    """How far a pole that falls from upright may drag a braked cart, in m.

    A free cart would swing through twice the lever, and one held by strong drag gives way by the
    pole's momentum over that drag. The formula blends the two, with a quarter to spare. A rig that
    needs more than half its track for this is left the other half to work in.
    """
    fastest = 2.4 * math.sqrt(rig.gravity / rig.pole.length)  # rad/s, with energy to spare
    share = fastest / (fastest + 2 * rig.motor.braking * actuator_of(rig).slowing)
    return min(1.25 * 2 * lever_of(rig) * share, rig.cart.travel / 4)


def _edge(rig: Rig) -> float:
    """A board ramps a stepper down as the brake does, so it is enough to keep inside its margin."""
    half = rig.cart.travel / 2
    if rig.board and actuator_of(rig).kinematic:
        return min((1 - MARGIN) * half - BOARD_MARGIN, (1 - UNSEEN) * half)
    return (1 - MARGIN) * half


def lever_of(rig: Rig) -> float:
    """In m, the h / M of `sim.dynamics`."""
    return rig.pole.mass * rig.pole.com / actuator_of(rig).mass


def whirl_of(rig: Rig) -> float:
    """The κ / M of `sim.dynamics`."""
    return physics_of(rig).kappa / actuator_of(rig).mass


def _coasting(rig: Rig) -> float:
    """A board faults where drag and friction alone could not stop the cart, so act before it."""
    motor = actuator_of(rig)
    time = motor.coasting(speed=math.sqrt(motor.acceleration * rig.cart.travel))
    return 1.1 * time if rig.board and not motor.kinematic and time < math.inf else 0.0
