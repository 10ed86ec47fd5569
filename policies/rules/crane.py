"""A crane: linear feedback about hanging, which eases off while the pole swings widely."""

import math
from typing import Literal, NamedTuple

from policies.features.base import Features, Scale
from sim.actuators import actuator_of
from sim.arithmetic import sin_cos
from sim.dynamics import Floats, State
from sim.guard import guard_of
from sim.jit import compiled
from sim.rig import Rig
from sim.scales import effort_of, scales_of
from sim.tasks import task_of

STROKE = 0.5  # of the room that the cart has, and of its speed and force, for calming a swing
CRAWL = 0.1  # catches: the push at the edge of the task's tolerance, beyond friction


class Crane(Features):
    """u = weights · (x, x_dot, sway, theta_dot), where the sway is the angle from hanging."""

    kind: Literal["crane"] = "crane"
    omega: Scale  # rad/s, of a small swing
    widest: Scale  # rad: the cart answers a wider swing no more than it does this one

    @property
    def size(self) -> int:
        return 4

    def rule(self, weights: Floats) -> "Carrying":
        return Carrying(State(*weights.tolist()), self.omega, self.widest)

    @classmethod
    def for_rig(cls, rig: Rig, gains: Floats) -> "Crane":
        motor, guard, omega = actuator_of(rig), guard_of(rig), scales_of(rig).omega
        # The stroke of the cart for each rad of swing, from its own equation at the swing's pace.
        (k_x, k_speed, k_sway, k_rate), s = gains.tolist(), 1j * omega
        effort = (s * s + motor.slowing * s) / motor.acceleration  # the u for each m of stroke
        stroke = abs((k_sway + k_rate * s) / (effort - k_x - k_speed * s))
        room = min(guard.brake.edge, guard.clearance) / abs(1 + guard.brake.coasting * s)
        most = min(room, motor.speed_limit / omega, 1 / abs(effort))
        return cls(omega=omega, widest=min(STROKE * most / max(stroke, 1e-9), math.pi))


@compiled
class Carrying(NamedTuple):
    gains: State
    omega: float
    widest: float

    def act(self, s: State) -> float:
        """The sine and cosine keep it taking energy from the pole at any angle."""
        k, (sin, cos) = self.gains, sin_cos(s.theta)
        swing = math.sqrt(max(2 * (1 + cos), 0.0) + (s.theta_dot / self.omega) ** 2)
        easing = self.widest / max(swing, self.widest)
        calming = -(k.theta * sin + k.theta_dot * s.theta_dot * cos)
        return k.x * s.x + k.x_dot * s.x_dot + easing * calming


def crane_ranges(rig: Rig) -> State:
    """The errors that cost as much as a full command, and so about those that call for one.

    Friction holds a cart until its command beats that, which it must within the task's tolerance.
    A sway counts as twice the way that it moves the pole's bob, which damps it well.
    """
    task, length, motor = task_of("crane", rig), rig.pole.length, actuator_of(rig)
    command = motor.breakaway / motor.force + effort_of(rig, CRAWL)
    x = min(task.near, length * task.within) / command
    return State(x, math.inf, x / (2 * length), math.inf)
