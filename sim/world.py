"""One true cart-pole, between end stops, with a person beside it."""

import math

from sim.dynamics import State, Stepping, advance, physics_of, stepping_of, struck
from sim.rig import Rig
from sim.scales import pushed, scales_of

HANGING = State(0.0, 0.0, math.pi, 0.0)
HAND_SPEED = 4.0  # rad/s at most
HAND_TIME = 0.15  # s: the time constant with which the hand closes in on upright


class World:
    def __init__(self, rig: Rig, state: State = HANGING) -> None:
        self.rig = rig
        self.physics = physics_of(rig)
        self.state = state
        self.held = False  # a hand steadies the cart and raises the pole
        self.impact = 0.0  # m/s, of the hardest blow against an end stop
        self.precise = False  # rk4, whatever the rig's own integrator
        self._steppings = stepping_of(rig), stepping_of(rig.changed({"loop.integrator": "rk4"}))
        self._scales = scales_of(rig)

    def advance(self, u: float, seconds: float) -> None:
        if self.held:
            self._lift(seconds)
            return
        integrator, _, longest = self._steppings[self.precise]
        substeps = max(1, math.ceil(seconds / longest - 1e-9))
        stepping = Stepping(integrator, 1, seconds / substeps)
        for _ in range(substeps):
            self.state = advance(self.physics, stepping, self.state, u)
            if abs(self.state.x) > self._scales.half_travel:
                self._hit_end_stop()

    def push(self, strength: float) -> None:
        """Tap the pole toward +x. A strength of 1 is all that the motor could catch."""
        self.state = pushed(self._scales, self.state, strength)

    def _hit_end_stop(self) -> None:
        x, x_dot, theta, _ = self.state
        stop = math.copysign(self._scales.half_travel, x)
        inward = -x_dot if x * x_dot > 0 else 0.0
        self.impact = max(self.impact, abs(inward))
        stopped = struck(self.physics, self.state, math.cos(theta), stop - x, inward)
        self.state = stopped._replace(x=stop).wrapped()

    def _lift(self, seconds: float) -> None:
        x, _, theta, _ = self.state
        speed = min(abs(theta) / max(HAND_TIME, seconds), HAND_SPEED)
        theta_dot = -math.copysign(speed, theta)
        self.state = State(x, 0.0, theta + theta_dot * seconds, theta_dot)
