"""Homing: the order of its `moves`, and its checks of the machine against the rig file."""

from typing import NamedTuple

from controller.errors import Fault
from controller.loop.pilots.pilot import Pilot, Senses
from controller.loop.pilots.shake import Response
from controller.plants.serial import moves
from controller.plants.serial.differences import CHANGED, Ratios, allow_for, changes, refuse_unsafe
from controller.plants.serial.drive import Move, check_pole
from controller.plants.serial.hardware import CALIBRATE, hardware_of
from controller.plants.serial.limits import END_MARGIN, drive_of
from controller.plants.serial.link import Link
from sim.regression import SURE, Measured
from sim.watch import MODEL_ERROR


class TrackFindings(NamedTuple):
    """What the first half of a homing has found."""

    response: Response
    since: float  # s, from which the pole's swing is fitted
    ratios: Ratios


def home(plant: Link, senses: Senses) -> Pilot:
    found = yield from _measure_track(plant, senses)
    refuse_unsafe(found.ratios, senses.rig)
    ratios = yield from _compare_machine(plant, senses, found)
    return (yield from _finish(plant, senses, found.response, ratios))


def measure(plant: Link, senses: Senses) -> Pilot:
    """As `home`, but a machine that has changed is left unhomed, for a new rig file.

    A belt may slip once, so a change counts only if it is found twice. Under the file that comes
    of a changed pole or motor, the ends that were just found still stand.
    """
    rig = senses.rig
    old_rig, since = plant.outgrown or (rig, None)
    found = yield from _measure_track(plant, senses, since if old_rig != rig else None)
    if (travel := found.ratios["cart.travel"]).value < 1:
        refuse_unsafe({"cart.travel": travel}, rig)  # a much shorter one has something in its way
    if "cart.travel" in plant.changed:
        return "measured another track"
    ratios = yield from _compare_machine(plant, senses, found)
    if plant.changed:
        senses.note, senses.doing = "checking the motor again", "remeasuring"
        again = changes(ratios | (yield from drive_of(rig).compare(senses, found.response)), rig)
        senses.doing = None
        lasting = {
            k for k, ratio in plant.changed.items() if (ratio - 1) * (again.get(k, 1) - 1) > 0
        }
        refuse_unsafe(ratios, rig, but=lasting)
        if lasting:
            if rig.has_stops:
                plant.outgrown = rig, found.since
            else:
                yield from moves.back_to_middle(senses, found.response)
            return "measured a machine that has changed"
        if rig.has_stops:  # what came and went may have been a slip, which has moved the ends
            senses.errors = None
            return (yield from home(plant, senses))
    return (yield from _finish(plant, senses, found.response, ratios))


def _measure_track(plant: Link, senses: Senses, since: float | None = None) -> Move[TrackFindings]:
    """Find the ends and the zero, unless that was done `since` this time."""
    rig, start, has_zero = senses.rig, senses.x, since is not None
    plant.homed, plant.changed, plant.outgrown = False, {}, None
    response = yield from moves.first_motion(plant, senses, calibrated=True, has_zero=has_zero)
    if response.direction < 0:
        remedy = f"the motor's wires are swapped, or the cart encoder's; {CALIBRATE}"
        raise Fault("the cart runs the wrong way", remedy)
    check_pole(response.scale)
    if since is None:
        since = senses.sample.time
        if rig.has_stops:
            yield from _find_track(plant, senses, response)
        else:
            yield from plant.move_track(start - rig.cart.travel / 2, start + rig.cart.travel / 2)
            yield from moves.rock(senses, response)
    travel = Measured(2 * plant.half_travel, END_MARGIN / 3).over(rig.cart.travel)
    swing = yield from moves.find_zero(plant, senses, since)
    ratios = {"cart.travel": travel, "pole.length": swing.length.over(rig.pole.length)}
    plant.changed = changes(ratios, rig)
    if "cart.travel" in plant.changed or not rig.has_stops:  # no ends bear the count out
        _check_scale(swing.scale, CHANGED if rig.has_stops else 1 + MODEL_ERROR)
    return TrackFindings(response, since, ratios)


def _find_track(plant: Link, senses: Senses, response: Response) -> Move[None]:
    left, right = yield from moves.find_ends(plant, senses, response, sides_known=True)
    if moves.is_mirrored(left, right, senses.rig):
        raise Fault("each limit switch is at the other end of the track", CALIBRATE)
    yield from plant.move_track(left.x, right.x)


def _check_scale(scale: Measured, tolerance: float) -> None:
    if scale.differs(1.0, tolerance):
        raise Fault(
            f"by the pole's swing, the cart goes {scale.value:.2f} times as far as its count says",
            f"look for a belt that slips; if a gear or the microsteps were changed, {CALIBRATE}",
        )


def _compare_machine(plant: Link, senses: Senses, found: TrackFindings) -> Move[Ratios]:
    """From the middle, with the motor's ratios too, and the pole's from all of its swing."""
    rig, length = senses.rig, found.ratios["pole.length"]
    doubt = abs(length.value - 1) + SURE * length.error
    yield from moves.go_to_middle(plant, senses, found.response, doubt)
    senses.note = "checking the motor"
    ratios = found.ratios | (yield from drive_of(rig).compare(senses, found.response))
    swing = yield from moves.find_zero(plant, senses, found.since)
    ratios["pole.length"] = swing.length.over(rig.pole.length)
    plant.changed = changes(ratios, rig)
    return ratios


def _finish(plant: Link, senses: Senses, response: Response, ratios: Ratios) -> Pilot:
    refuse_unsafe(ratios, senses.rig)
    allow_for(plant, ratios)
    yield from moves.back_to_middle(senses, response)
    yield from plant.finish_homing()
    return "homed"


def check_count(plant: Link, senses: Senses) -> Pilot:
    """Touch an end. If it is not where the count says, the cart was moved: find both again."""
    rig, half = senses.rig, plant.half_travel
    senses.note, plant.homed = "checking the count at an end of the track", False
    try:
        yield from drive_of(rig).bring_down(senses)
        side = 1 if senses.x > 0 else -1
        ahead = hardware_of(rig).switches & moves.SWITCH_AT[side]
        end, ran_on = yield from moves.find_end(senses, Response(), side, ahead)
    finally:
        plant.homed = True  # if this is stopped, the next run checks again
    if abs(side * (end.x - ran_on) - half) > END_MARGIN:
        return (yield from home(plant, senses))
    yield from plant.move_track(*sorted((end.x, end.x - 2 * side * half)))
    yield from plant.finish_homing()
    return "the count is right"
