"""Where episodes start. Each record is a distribution of states."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from sim.arithmetic import wrap
from sim.dynamics import State
from sim.jit import compiled, inline
from sim.rng import Rng, uniform, within
from sim.scales import LEAST_LEAD, MOST_LEAD, Scales, swing_lead

FROM_HANGING = 0.4  # the share of training swings that start at rest


class Starts(Protocol):
    def draw(self, rng: Rng) -> State: ...


@compiled
class Box(NamedTuple):
    """Each variable is uniform within ± its size, about rest at this `x` and `angle`."""

    sizes: State
    angle: float = 0.0
    x: float = 0.0

    def draw(self, rng: Rng) -> State:
        x, x_dot = self.x + within(rng, self.sizes.x), within(rng, self.sizes.x_dot)
        theta = wrap(self.angle + within(rng, self.sizes.theta))
        return State(x, x_dot, theta, within(rng, self.sizes.theta_dot))

    def resized(self, sizes: Sequence[float], half_travel: float) -> "Box":
        """With these sizes, but no further out than the ends of the track."""
        x, *others = map(float, sizes)
        return self._replace(sizes=State(min(x, half_travel), *others))


@compiled
class Slanted(NamedTuple):
    """A box whose four edges point along other axes than the state's own."""

    edges: tuple[State, ...]  # from the centre to the middle of each face

    def draw(self, rng: Rng) -> State:
        s = State(0.0, 0.0, 0.0, 0.0)
        for edge in self.edges:
            s = s.moved(edge, within(rng, 1.0))
        return s


@compiled
class Catchable(NamedTuple):
    """All over the states from which the motor can catch the pole."""

    scales: Scales
    x: float  # m, the furthest from the centre
    theta: float  # rad, the largest lean

    def draw(self, rng: Rng) -> State:
        catch, omega = self.scales.catch, self.scales.omega
        x, theta = within(rng, self.x), within(rng, self.theta)
        leaning = State(x, within(rng, 2 * catch * omega), theta, 0.0)
        return _with_lead(self.scales, leaning, within(rng, catch))


@compiled
class Swinging(NamedTuple):
    """At rest, or at any point of a swing. Squares crowd these toward upright, as tiles are."""

    scales: Scales
    x: float  # m, the furthest from the centre
    speed: float  # m/s, the cart's fastest
    hanging: Box

    def draw(self, rng: Rng) -> State:
        x = within(rng, self.x)
        if uniform(rng) < FROM_HANGING:
            s = self.hanging.draw(rng)
            return State(x, s.x_dot, s.theta, s.theta_dot)
        leaning = State(x, within(rng, self.speed), math.pi * uniform(rng) ** 2, 0.0)
        share = within(rng, 1.0)
        reach = MOST_LEAD if share > 0 else LEAST_LEAD
        return _with_lead(self.scales, leaning, share * share * reach * self.scales.length)


@inline
def _with_lead(scales: Scales, s: State, lead: float) -> State:
    """`s`, with the pole turning as fast as gives it that lead."""
    turning = (lead - swing_lead(scales, s)) * scales.omega / scales.length
    return State(s.x, s.x_dot, s.theta, s.theta_dot + turning)
