"""Finding the ends of the track, its centre and the angle's zero, at a creep."""

import math
from collections.abc import Generator
from functools import partial
from typing import NamedTuple

import numpy as np

from controller.errors import Fault
from controller.loop.pilots.pilot import Abandoned
from controller.plants.serial.creeping import FIRST_LOOK, Creeper, End
from controller.plants.serial.encoder_watch import FLICKER
from controller.plants.serial.faults import still_cart, still_pole
from controller.plants.serial.limits import CALIBRATE, WATCH, hardware_of
from controller.plants.serial.plumb import Plumb, Pose, noise_in
from controller.plants.serial.protractor import check_dead_arc
from controller.plants.serial.ruler import SwingFit
from firmware_bridge.wire import Flag
from sim.rig import Rig
from sim.sensors import resolution_of

SETTLE_TIME = 0.25  # s of braking at an end
PLUMB_TIMEOUT = 40.0  # s
NEAR = 0.01  # m
ROLLED = 0.1  # of the travel: a cart that has rolled so far down a slope is brought back
TRAVEL_TOLERANCE = 0.2  # of the rig file's travel
SCALE_TOLERANCE = 2.5  # times: how far the pole may disagree with the rig file

_NAMES = {Flag.LEFT: "the left switch", Flag.RIGHT: "the right switch"}
_SWITCH_AT = {-1: Flag.LEFT, 1: Flag.RIGHT}


class TrackSurvey(NamedTuple):
    left: End  # where a negative command leads
    right: End
    hanging: float  # rad
    swing: SwingFit
    effort: float = 1.0  # the most that creeping took


def survey(creeper: Creeper, calibrated: bool = True) -> Generator[float, None, TrackSurvey]:
    """Unless the rig is `calibrated`, any of its wiring may be reversed and its scale unknown."""
    yield from _first_look(creeper)
    check_dead_arc(creeper.ruler.hanging, creeper.rig)
    creeper.doing = "setting the cart going"
    left, right = yield from creeper.find_ends(partial(_find_end, creeper, calibrated))
    for flag in Flag(left.switches & right.switches):
        if creeper.poses[0].switches & flag:
            raise Fault(
                f"{_NAMES[flag]} is always open", "check its wires, and board.normally_open"
            )
        raise _at_other_end(flag)  # so the board blocked the way off it
    if abs(right.x - left.x) * creeper.ruler.scale < 2 * NEAR:
        raise still_cart()
    yield from _go_to_centre(creeper, left, right)
    arrived = creeper.look().time
    hanging = yield from _plumb(creeper)
    creeper.ruler.hanging = hanging
    creeper.ruler.fit(creeper.poses)
    yield from creeper.try_encoder()
    swing = creeper.ruler.swing
    swung = np.ptp([pose.angle for pose in creeper.poses if pose.time > arrived - 0.5])
    if swung < FLICKER * resolution_of(creeper.rig).theta or not swing.timed:
        raise still_pole()  # stopping at the centre must have set it swinging
    if abs(creeper.look().x - (left.x + right.x) / 2) > ROLLED * abs(right.x - left.x):
        yield from _go_to_centre(creeper, left, right)
    # The board knows only the count.
    left, right = (end._replace(x=end.x + creeper.slipped) for end in (left, right))
    return TrackSurvey(left, right, hanging, swing, creeper.most_effort)


def check_survey(found: TrackSurvey, rig: Rig) -> None:
    """Raise if the rig that homing met is not the one in the rig file."""
    _check_switches(found, hardware_of(rig).switches)
    measured, travel = found.right.x - found.left.x, rig.cart.travel
    if measured < 0:
        raise _wrong_way()
    if abs(measured / travel - 1) > TRAVEL_TOLERANCE:
        cause = f"the track measures {measured:.3f} m, and the rig file says {travel:.3f} m"
        also = ", set the microsteps back" if rig.motor.kind == "stepper" else ""
        raise Fault(cause, f"clear the track{also} or correct cart.travel, and {CALIBRATE}")
    _check_scale(found.swing, rig)
    if found.swing.scale < 0:
        raise Fault("the pole's encoder counts backward", CALIBRATE)
    if found.effort < rig.motor.dead_zone:
        cause = f"the cart creeps at {found.effort:.2f} of a full command, inside motor.dead_zone"
        raise Fault(cause, CALIBRATE)


def _first_look(creeper: Creeper) -> Generator[float, None, None]:
    """Find roughly where the pole hangs, once it has stopped going over the top."""
    creeper.doing, start = "watching the pole; let it swing freely", creeper.look()
    while True:
        first = len(creeper.poses) - 1
        yield from creeper.wait(FIRST_LOOK)
        angles = [pose.angle for pose in creeper.poses[first:]]
        if np.ptp(angles) < creeper.widest_swing * math.tau:
            break
        if creeper.look().time - start.time > PLUMB_TIMEOUT:
            raise Abandoned(
                f"homing timed out: for {PLUMB_TIMEOUT:.0f} s the pole has gone over the top, or "
                "nearly; steady it and try again. If it has not, check encoders.counts_per_turn"
            )
    del creeper.poses[:first]
    creeper.ruler.hanging = (min(angles) + max(angles)) / 2
    creeper.ruler.noise = noise_in(angles, resolution_of(creeper.rig).theta)
    creeper.ruler.fit(creeper.poses)


def _find_end(
    creeper: Creeper, calibrated: bool, side: int, behind: int
) -> Generator[float, None, End]:
    """Creep until a switch opens or the cart is blocked, whichever switch that may be."""
    creeper.doing = "finding the first end" if side < 0 else "finding the other end"
    yield from creeper.try_driver()
    start = creeper.look()

    def at_a_switch(pose: Pose) -> bool:
        nonlocal behind
        _check_course(creeper, side * (pose.x - start.x), calibrated)
        leaving = pose.time - start.time <= creeper.leaving_time
        if leaving or not creeper.ruler.swing.known:  # it may only roll
            behind |= pose.switches
        return bool(pose.switches & (~behind | (_SWITCH_AT[side] if calibrated else 0)))

    yield from creeper.creep(side, at_a_switch)
    arrival, first = creeper.look(), len(creeper.poses) - 1
    yield from creeper.wait(SETTLE_TIME)
    onward = side if calibrated else math.copysign(1.0, arrival.x - start.x)
    return End(onward * max(onward * pose.x for pose in creeper.poses[first:]), arrival.switches)


def _go_to_centre(creeper: Creeper, left: End, right: End) -> Generator[float, None, None]:
    creeper.doing, x = "going to the centre", (left.x + right.x) / 2
    onward, near = math.copysign(1.0, x - creeper.look().x), NEAR / creeper.ruler.scale
    side = 1 if onward * (right.x - left.x) > 0 else -1
    yield from creeper.try_driver()
    if not (yield from creeper.creep(side, lambda pose: onward * (x - pose.x) < near)):
        raise Fault("the cart was blocked on its way to the centre", "clear the track")


def _plumb(creeper: Creeper) -> Generator[float, None, float]:
    creeper.doing = "finding the angle's zero; let the pole swing freely"
    swing = creeper.ruler.swing
    length = swing.length if swing.timed else creeper.rig.pole.length
    plumb, start = Plumb(creeper.rig, length, creeper.ruler.noise), creeper.look()
    while (hanging := plumb.update(creeper.look())) is None:
        if creeper.look().time - start.time > PLUMB_TIMEOUT:
            raise Abandoned(
                f"homing timed out: after {PLUMB_TIMEOUT:.0f} s the pole neither hangs still nor "
                "swings evenly; steady it, let go, and try again"
            )
        yield 0.0
    return hanging


def _check_course(creeper: Creeper, onward: float, calibrated: bool) -> None:
    """Give up early on a rig that is plainly not what its file says."""
    swing, travel = creeper.ruler.swing, creeper.rig.cart.travel
    if not swing.known:
        return
    if calibrated:
        _check_scale(swing, creeper.rig)
        if onward < -max(0.15 * travel, 0.1):
            raise _wrong_way()
    if (gone := abs(onward * swing.scale)) > SCALE_TOLERANCE * travel:
        raise Fault(
            f"by the pole's swing the cart went {gone:.2f} m, and found no end of its {travel:g} m",
            "check that the belt does not slip, and cart.travel and encoders.counts_per_turn",
        )


def _check_scale(swing: SwingFit, rig: Rig) -> None:
    if 1 / SCALE_TOLERANCE < abs(swing.scale) < SCALE_TOLERANCE:
        return
    cause = f"the pole swings {abs(swing.scale):.2g} times as far as"
    if rig.motor.kind == "stepper":
        remedy = f"if the driver's microsteps have changed, {CALIBRATE}"
        raise Fault(f"{cause} motor.steps_per_metre predicts", remedy)
    raise Fault(
        f"{cause} the cart's encoder predicts",
        f"check encoders.counts_per_turn, then {CALIBRATE} to measure counts_per_metre",
    )


def _check_switches(found: TrackSurvey, fitted: Flag) -> None:
    """Raise unless each fitted switch opened at its own end."""
    for flag in Flag(found.left.switches & Flag.RIGHT | found.right.switches & Flag.LEFT):
        raise _at_other_end(flag)
    for flag in fitted & ~(found.left.switches | found.right.switches):
        raise Fault(
            f"the cart stalled before {_NAMES[flag]} opened",
            f"clear the track, and try the switch under {WATCH}; if there is none, say so in "
            "board.switches",
        )


def _at_other_end(switch: Flag) -> Fault:
    return Fault(f"{_NAMES[switch]} is at the other end of the track", CALIBRATE)


def _wrong_way() -> Fault:
    return Fault("the cart runs the wrong way", CALIBRATE)
