"""Taking the cart to a target, under a policy that knows only how to bring it to x = 0.

The policy is shown x as measured from a reference point. That point travels to the target at a
gentle pace, since a policy that met the whole step at once might drop the pole.
"""

from sim.arithmetic import clamp
from sim.dynamics import State
from sim.guard import guard_of
from sim.rig import Rig
from sim.scales import scales_of
from sim.takeover import LOST

PACE = 0.4  # to set off at the reference's speed is like a push of this strength
LEASH = 0.25  # of the travel: the reference waits for a cart that is so far behind


class Target:
    def __init__(self, rig: Rig) -> None:
        self.x = self.reference = 0.0  # m from the centre
        scales, guard = scales_of(rig), guard_of(rig)
        # The furthest that `x` may be: beyond it there must be room to catch the pole.
        self.reach = max(min(guard.brake.edge, guard.clearance) - scales.catch, 0.0)
        self.speed = PACE * scales.catch * scales.omega  # m/s, of the reference
        self._stride = self.speed * rig.loop.period
        self._leash = LEASH * rig.cart.travel

    def check(self, x: float) -> None:
        if not abs(x) <= self.reach:
            most = int(1000 * self.reach) / 1000
            raise ValueError(
                f"a target of {x:g} m is too near an end of the track, or beyond it; give metres "
                f"from the centre, within ±{most:g}, which leaves room to catch the pole"
            )

    def advance(self, s: State) -> None:
        """Call it once a tick."""
        stride = clamp(self.x - self.reference, -self._stride, self._stride)
        if abs(s.theta) > LOST:
            self.reference = 0.0  # a swing needs the track on both sides
        elif stride * (self.reference - s.x) < abs(stride) * self._leash:
            self.reference += stride

    def forget(self) -> None:
        self.x = self.reference = 0.0


def seen_from(reference: float, s: State) -> State:
    """The state as a policy or an agent is shown it."""
    return State(s.x - reference, s.x_dot, s.theta, s.theta_dot)
