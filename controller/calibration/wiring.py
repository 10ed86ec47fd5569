"""What a survey of the track says of the cart's scale, and of which way each part is wired."""

import math
from typing import NamedTuple

from controller.plants.serial.builds import build_for
from controller.plants.serial.creeping import End
from controller.plants.serial.homing import TrackSurvey
from controller.plants.serial.limits import hardware_of
from controller.plants.serial.plumb import Pose
from firmware_bridge.wire import Flag
from sim.rig import Rig

RULER_TOLERANCE = 1.25  # times: how far the pole and the tape measure may disagree
SWITCH_INSET = 0.002  # m from its end stop; the build guide allows up to 5 mm
_ANGLE_SCALES = {
    "quadrature": "that encoders.counts_per_turn is four times the lines",
    "analog": "encoders.dead_arc, and that the potentiometer has the converter's own supply",
    "as5600": "that the magnet turns with the pole",
}


class Wiring(NamedTuple):
    """The factors that make true what was seen under a guess with every direction 1."""

    motor: int
    cart: float
    pole: int

    def rig(self, guess: Rig) -> Rig:
        return guess.changed(
            {
                scale_key(guess): round(hardware_of(guess).per_metre / abs(self.cart)),
                "board.motor_direction": self.motor,
                "board.cart_direction": 1 if self.cart > 0 else -1,
                "board.pole_direction": self.pole,
            }
        )

    def survey(self, seen: TrackSurvey) -> TrackSurvey:
        left, right = sorted(
            End(self.cart * x, switches) for x, switches in (seen.left, seen.right)
        )
        swing = seen.swing._replace(coupling=seen.swing.coupling * self.pole / self.cart)
        return TrackSurvey(left, right, self.pole * seen.hanging, swing, seen.effort)

    def pose(self, seen: Pose) -> Pose:
        return seen._replace(
            x=self.cart * seen.x, angle=self.pole * seen.angle, u=self.motor * seen.u
        )


def scale_key(rig: Rig) -> str:
    return "motor.steps_per_metre" if rig.motor.kind == "stepper" else "encoders.counts_per_metre"


def wiring_of(seen: TrackSurvey, guess: Rig) -> Wiring:
    """The scale comes from the travel, if the pole agrees. The switches say which end is left."""
    span, travel = seen.right.x - seen.left.x, guess.cart.travel
    if guess.motor.kind == "stepper":  # which stops at a switch, where a DC motor rolls on
        travel -= SWITCH_INSET * (bool(seen.left.switches) + bool(seen.right.switches))
    by_pole = abs(span * seen.swing.scale)
    if not 1 / RULER_TOLERANCE < by_pole / travel < RULER_TOLERANCE:
        raise ValueError(
            f"by the pole's swing the track is {by_pole:.3g} m long, and cart.travel says "
            f"{guess.cart.travel:g} m; measure it again, in metres. If it is right, see that the "
            f"cart does not stick on its way, and check {_ANGLE_SCALES[build_for(guess).angle]}"
        )
    motor = -1 if seen.left.switches & Flag.RIGHT or seen.right.switches & Flag.LEFT else 1
    cart = motor * travel / span
    return Wiring(motor, cart, round(math.copysign(1, cart * seen.swing.scale)))
