"""What a step earns. Each record is a reward function."""

import math
from typing import NamedTuple, Protocol

from sim.arithmetic import clamp, sin_cos
from sim.dynamics import Floats, State
from sim.guard import Brake
from sim.jit import compiled, inline
from sim.rig import FALLEN
from sim.scales import Scales, coordinates, momentum, swing_lead
from sim.tasks import Task

CLEAR, SWING_CLEAR = 0.8, 0.9  # the share of the track that costs nothing, in each task


class Transition(NamedTuple):
    before: State
    u: float
    after: State
    failed: bool


class Reward(Protocol):
    def earned(self, step: Transition) -> float: ...


@compiled
class QuadraticCost(NamedTuple):
    """LSPI's: −(x² + θ² + effort · u²), with x and θ as fractions of their ranges."""

    ranges: State
    effort: float

    def earned(self, step: Transition) -> float:
        x, theta = step.before.x / self.ranges.x, step.before.theta / self.ranges.theta
        return -(x * x + theta * theta + self.effort * step.u * step.u)


@compiled
class QuadraticForm(NamedTuple):
    """LSPI's, for a reward of the user's own: z · matrix · z, where z is the state and then u."""

    matrix: Floats

    def earned(self, step: Transition) -> float:
        s, total = step.before, 0.0
        z = s.x, s.x_dot, s.theta, s.theta_dot, step.u
        for i in range(5):
            for j in range(5):
                total += z[i] * self.matrix[i, j] * z[j]
        return total


@compiled
class BoundedCost(NamedTuple):
    """Q-learning's for balance: a regulator's cost, and more for nearing an end of the track."""

    scales: Scales
    brake: Brake
    effort: float  # the largest action

    def earned(self, step: Transition) -> float:
        scales, s = self.scales, step.after
        cost = _state_cost(scales, s, step.u / self.effort)
        cost += 10 * _track_penalty(scales, self.brake, s, CLEAR)
        return -300.0 if step.failed else -cost  # failing is worse than any way of going on


@compiled
class SwingCost(NamedTuple):
    """Q-learning's for swing-up. The top may be many swings away, so each one that helps pays."""

    scales: Scales
    brake: Brake
    effort: float  # the largest action

    def earned(self, step: Transition) -> float:
        scales, s = self.scales, step.after
        cost = _state_cost(scales, s, step.u / self.effort)
        cost += 4 * _track_penalty(scales, self.brake, s, SWING_CLEAR)
        cost += 3 * abs(1 - _swing_size(scales, s)) + 3 * min(abs(s.theta), 1.0)
        return -900.0 if step.failed else -cost  # failing is worse than hanging for ever


@compiled
class Penalties(NamedTuple):
    """What Q-learning adds to a reward of the user's own: for nearing an end, and for failing."""

    scales: Scales
    brake: Brake
    clear: float  # the share of the track that costs nothing
    track_weight: float
    failing: float

    def earned(self, step: Transition) -> float:
        cost = self.track_weight * _track_penalty(self.scales, self.brake, step.after, self.clear)
        return -self.failing if step.failed else -cost


@inline
def _state_cost(scales: Scales, s: State, effort: float) -> float:
    """A regulator's cost near upright, which levels off at 1."""
    ahead = swing_lead(scales, s)
    lean = abs(s.theta) * scales.length / scales.catch  # a square would not mind a small one
    x, lead = (s.x + ahead) / scales.half_travel, ahead / scales.catch
    error = x**2 + lead**2 + 2 * lean + effort**2
    return error / (1 + error)


@inline
def _track_penalty(scales: Scales, brake: Brake, s: State, clear: float) -> float:
    """0 if the cart can stop within the share `clear` of the track, 1 at the end, 2 at most."""
    rest = s.x + brake.stopping_distance(s.x_dot)
    return clamp((max(abs(s.x), abs(rest)) / scales.half_travel - clear) / (1 - clear), 0.0, 2.0)


@inline
def _swing_size(scales: Scales, s: State) -> float:
    """The square root of the pole's energy: 0 hanging at rest, and 1 with just enough to stand."""
    _, cos = sin_cos(s.theta)
    turning = momentum(scales, s, cos) / (scales.length * scales.omega)
    return math.sqrt(max(turning * turning / 4 + (1 + cos) / 2, 0.0))


@compiled
class DistanceCost(NamedTuple):
    """SARSA's and actor-critic's: the distance from rest at the centre, under 1 at the start."""

    scales: Scales
    weight: float  # 1 − γ keeps the values near −1, which failing costs

    def earned(self, step: Transition) -> float:
        a, b, c, d = coordinates(self.scales, step.after)
        distance = math.sqrt(0.2 * (a * a + b * b + c * c + d * d))
        return -1.0 if step.failed else -self.weight * distance


@compiled
class Constant(NamedTuple):
    """Those of Kim's report: −1 for failing, or 1 for surviving."""

    surviving: float
    failing: float

    def earned(self, step: Transition) -> float:
        return self.failing if step.failed else self.surviving


@compiled
class ThesisReward(NamedTuple):
    """R1 to R6 of Panyakaew's thesis: equations 2 to 6 of chapter 3, and that of appendix A."""

    number: int
    half_travel: float

    def earned(self, step: Transition) -> float:
        s = step.after
        if step.failed:
            return 0.0 if self.number == 2 else -1.0
        rising = 1.0 if s.theta * s.theta_dot < 0 else 0.0
        if self.number == 3:
            return rising
        if self.number == 4:
            return 1 - max(abs(s.theta) / FALLEN, abs(s.x) / self.half_travel)
        if self.number == 5:
            return math.exp(-(s.theta**2)) - _near_right_end(self.half_travel - s.x)
        if self.number == 6:
            return rising - _near_right_end(self.half_travel - s.x)
        return 1.0


@inline
def _near_right_end(distance: float) -> float:
    """As printed, with no penalty at the left end. From 0.7 m on it is less than rounding."""
    return math.exp(-100 * distance**2) if distance < 0.7 else 0.0


@inline
def uprightness(task: Task, s: State) -> float:
    """The Gymnasium environments': from 0 to 1, which is at the task's goal and the centre."""
    angle = task.lean_of(s)
    lean, x = angle * (1 / FALLEN), s.x * (1 / task.half_travel)  # no lane has to divide
    upright = (1 + sin_cos(angle)[1]) / 2 if task.swing_up else 1 - lean * lean / 2
    return max(upright, 0.0) * max(1 - x * x / 2, 0.0)
