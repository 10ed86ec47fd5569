"""The slow moves of homing and of calibration, which find the ends and the angle's zero."""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from controller.errors import Fault
from controller.loop.pilots.centring import centre
from controller.loop.pilots.pilot import Senses
from controller.loop.pilots.shake import STROKE, SWING, Response, answers_strokes, wait_for_pole
from controller.plants.serial.angle import check_dead_arc
from controller.plants.serial.builds import build_for
from controller.plants.serial.drive import Move, check_pole, creep_of
from controller.plants.serial.faults import WATCH
from controller.plants.serial.hardware import CALIBRATE, hardware_of
from controller.plants.serial.limits import END_MARGIN, drive_of
from controller.plants.serial.link import Link
from firmware_bridge.header import has_gate
from firmware_bridge.wire import Flag
from sim.actuators import actuator_of
from sim.arithmetic import shrunk, sign
from sim.drivetrain import RAIL_SHARE
from sim.dynamics import Floats
from sim.guard import CREEP, lever_of
from sim.regression import Swing, fit_swing
from sim.rig import Rig
from sim.scales import scales_of
from sim.watch import FLICKER, MODEL_ERROR, UNKNOWN, UNMEASURED, Errors

HURRY = 3  # creeps: the speed on a part of the track that is known to be clear
TRIES = 3  # on a way that is known to be clear, where a swinging pole may hold a light cart back

SWITCH_AT = {-1: Flag.LEFT, 1: Flag.RIGHT}
_NAMES = {Flag.LEFT: "the left switch", Flag.RIGHT: "the right switch"}


class End(NamedTuple):
    x: float
    switches: int  # the flags of those that were open there


def first_motion(
    plant: Link, senses: Senses, calibrated: bool, has_zero: bool = False
) -> Move[Response]:
    """Prove the driver, shake the cart, and find roughly where the pole hangs."""
    drive = drive_of(senses.rig)
    yield from _wait_for_pole(senses)
    # Until it is proven, the driver does not brake. A throw might pass for the way that it lacks.
    yield from _wait_while_thrown(senses, CREEP / scales_of(senses.rig).omega)
    senses.note, began = "shaking the cart", senses.sample.time
    opened = senses.sample.raw["flags"]
    yield from plant.configure(proven=False)
    try:
        effort = yield from drive.prove(senses, calibrated)
    except Fault:  # the board lets nothing move toward a switch that is open
        for flag in Flag(senses.sample.raw["flags"] & hardware_of(senses.rig).switches):
            if np.ptp(senses.trace(began).points.x) > 2 * END_MARGIN and opened & flag:
                raise _stays_open(flag) from None
        raise
    yield from plant.configure(proven=True)  # so that it is braked while it waits
    yield from _wait_while_thrown(senses)
    response = yield from drive.try_out(senses, effort, calibrated)
    if has_gate(build_for(senses.rig)):
        yield from _prove_enable(plant, senses, response.effort)
    if not has_zero:
        yield from plant.move_zero(senses.trace(began).zero)
    check_dead_arc(plant.track.hanging, senses.rig)
    return response


def find_ends(
    plant: Link, senses: Senses, response: Response, sides_known: bool
) -> Move[tuple[End, End]]:
    """The end to which a negative command leads, and the other."""
    fitted, travel = hardware_of(senses.rig).switches, senses.rig.cart.travel

    def find(side: int, which: str) -> Move[tuple[End, float]]:
        yield from _wait_while_thrown(senses)
        # A board that has seen the cart thrown doubts its driver again, and would jolt it along.
        yield from plant.configure(proven=True)
        senses.note = f"finding the {which} end"
        ahead = fitted & (~senses.sample.raw["flags"] | SWITCH_AT[side] * sides_known)
        return (yield from find_end(senses, response, side, ahead))

    side, start = 1 if senses.sample.raw["flags"] & fitted == Flag.RIGHT else -1, senses.x
    first, ran_on = yield from find(side, "first")
    # The way that it came is clear, so it hurries back, as far as both count and file allow.
    clear = min(side * (first.x - ran_on - start), travel)
    if clear > HURRY * CREEP:  # else a second is not saved
        yield from plant.limit_travel(first.x, first.x - side * clear)
        turn = first.x - side * clear * 3 / 4
        yield from go_to(senses, response, -side, turn, _haste(senses.rig) * creep_of(response))
    other, ran_on = yield from find(-side, "other")
    left, right = (first._replace(x=first.x + ran_on), other)[::-side]
    if right.x - left.x < travel / 10 and not right.switches:
        raise _blocked(senses.rig)
    return left, right


def is_mirrored(left: End, right: End, rig: Rig) -> bool:
    """Whether the switches call these ends the other way round. Raises if one does not work."""
    for flag in Flag(left.switches & right.switches):
        raise _stays_open(flag)
    for flag in hardware_of(rig).switches & ~(left.switches | right.switches):
        raise Fault(
            f"the cart stopped before {_NAMES[flag]} opened",
            f"{_blocked(rig).remedy}; or try the switch under {WATCH}, and if there is none, say "
            "so in board.switches",
        )
    return bool(left.switches & Flag.RIGHT or right.switches & Flag.LEFT)


def rock(senses: Senses, response: Response) -> Move[None]:
    """With no ends to find, rock in place, so that the pole shows its length and the scale.

    No end would stop a creep that went wrong. These pushes cancel, even with every sensor dead. The
    second round takes out of the pole the swing that the first put in.
    """
    rig, senses.note = senses.rig, "rocking the cart"
    half_swing, room = math.pi / scales_of(rig).omega, rig.cart.travel / 4
    for _ in range(2):
        yield from drive_of(rig).rock(senses, response, min(half_swing, room / CREEP))


def go_to_middle(plant: Link, senses: Senses, response: Response, doubt: float) -> Move[None]:
    """From here on the board guards the travel, and the watch goes by the pole.

    `doubt` is the share by which the pole's length may be wrong.
    """
    travel, side = senses.rig.cart.travel, -sign(senses.x)
    yield from plant.limit_travel(-plant.half_travel, plant.half_travel)
    if not senses.rig.has_stops:  # so it has not left the middle
        began = senses.sample.time
        yield from _wait_for_pole(senses)
        yield from _wait_while_thrown(senses, travel / 8)
        senses.doubt(since=began)  # a hand may have helped, which is also why the watch is not on
    senses.errors = Errors(motor=UNKNOWN, pole=min(MODEL_ERROR + doubt, UNKNOWN))
    if senses.rig.has_stops:
        senses.note = "going to the middle"
        yield from go_to(senses, response, side, -side * travel / 8, _haste(senses.rig) * CREEP)


def _wait_while_thrown(senses: Senses, most: float | None = None) -> Move[None]:
    """A swinging pole throws a light cart from side to side, unless friction holds that.

    `most` is in m. By default the throw must be too slow to spoil a creep, given that drag
    takes some of it away.
    """
    rig, began = senses.rig, senses.sample.time
    omega, braking = scales_of(rig).omega, rig.motor.braking * actuator_of(rig).slowing
    allowed = most or CREEP / omega * math.hypot(1, braking / omega)

    def is_calm() -> bool:
        x, theta, _ = senses.trace(senses.sample.time - SWING).points
        thrown = min(lever_of(rig) * np.ptp(np.unwrap(theta)), np.ptp(x))
        # A look that is shorter than a swing may be at a turning point, and see only this share.
        share = math.sin(min(omega * len(x) * rig.loop.period, math.tau) / 4) ** 2
        return bool(thrown < share * allowed)

    if not is_calm():
        yield from wait_for_pole(senses, lambda theta: is_calm())
        senses.doubt(since=began)  # a hand may have steadied it


def find_zero(plant: Link, senses: Senses, since: float) -> Move[Swing]:
    """Fit the pole's swing since then, which gives its length and where it hangs."""
    yield 0.0  # the motor is off before the fit takes its millisecond
    trace = senses.trace(since)
    rough = fit_swing(trace, senses.rig.gravity).zero
    swing = fit_swing(trace.turned(-rough), senses.rig.gravity)
    check_pole(swing.scale)
    senses.turn_history(-rough - swing.zero)
    yield from plant.move_zero(rough + swing.zero)
    return swing


def _prove_enable(plant: Link, senses: Senses, effort: float) -> Move[None]:
    """A custom driver may keep its last command through a reset. Then only this wire stops it."""
    senses.note = "trying the enable wire"
    yield from plant.configure(proven=True, enabled=False)
    if (yield from answers_strokes(senses, effort)):
        raise Fault(
            "the motor drove the cart while board.pins.enable was low",
            "wire that pin so that low stops the motor, as docs/guides/custom.md shows",
        )
    yield from plant.configure(proven=True)


def _haste(rig: Rig) -> float:
    """A speed in creeps. With no power, the cart would slow to one in a quarter of the travel."""
    coasting = actuator_of(rig).coasting(HURRY * CREEP) * max(rig.motor.braking / RAIL_SHARE, 1.0)
    return min(1 + rig.cart.travel / 4 / coasting / CREEP, HURRY)


def go_to(senses: Senses, response: Response, side: float, x: float, speed: float) -> Move[None]:
    """Go that way until this x is reached, if it is not yet."""

    def arrived() -> bool:
        return side * (senses.x - x) >= 0

    creep = partial(drive_of(senses.rig).creep, senses, response, side * speed, arrived)
    for _ in range(TRIES):
        if arrived() or (ran_on := (yield from creep())) is None:
            return
        of_late = np.ptp(senses.trace(senses.sample.time - STROKE).points.x)
        if ran_on or of_late * senses.rig.counts_per_metre < FLICKER:  # a wrong or a dead count
            break
    raise _blocked(senses.rig)


def back_to_middle(senses: Senses, response: Response) -> Move[None]:
    """An arm with no stops goes the last bit too, since its next homing begins where it is left."""
    side = sign(senses.x)
    yield from go_to(senses, response, -side, 2 * END_MARGIN * side, CREEP)
    if senses.rig.has_stops:
        return
    senses.errors = UNMEASURED  # dashes say little of how a lossy driver holds a slow speed
    motor, counted, unseen = actuator_of(senses.rig), senses.x, 0.0
    for u in centre(senses):
        if abs(senses.x - counted) * senses.rig.counts_per_metre > FLICKER:
            counted, unseen = senses.x, 0.0
        # A count that stands may be a dead encoder, so it gets no more than would make a creep.
        unseen += motor.acceleration * shrunk(u, motor.dead_band) * senses.rig.loop.period
        if abs(unseen) > CREEP:
            break
        yield motor.compensated(u)


def _wait_for_pole(senses: Senses) -> Iterator[float]:
    """Until it stays below the horizontal. Its zero is not trusted, so its swing must show that."""

    def hangs(theta: Floats) -> bool:
        seen = len(theta) * senses.rig.loop.period  # a slow look may be at a pole near the top
        return seen > (SWING / 5 if np.ptp(theta) < 1 else SWING / 2)

    return wait_for_pole(senses, hangs)


def find_end(senses: Senses, response: Response, side: int, ahead: int) -> Move[tuple[End, float]]:
    """Creep to one of these switches, or until blocked. Gives the count's slip too."""
    yield from drive_of(senses.rig).calm(senses, creep_of(response))
    rig, start, began, switches = senses.rig, senses.x, senses.sample.time, 0

    def arrived() -> int:
        nonlocal switches
        if abs(senses.x - start) > 2 * rig.cart.travel:
            raise Fault(
                f"the cart found no end in twice its {rig.axis.length(rig.cart.travel)}",
                "look for a belt that slips, an angle sensor that is dead, or a rig file that has "
                f"the wrong cart.travel{', arm.stops' * bool(rig.arm)} or pole",
            )
        switches = senses.sample.raw["flags"] & hardware_of(rig).switches
        return switches & ahead

    ran_on = yield from drive_of(rig).creep(senses, response, side * creep_of(response), arrived)
    furthest = side * float(np.max(side * senses.trace(began).points.x))
    return End(furthest, switches), ran_on or 0.0


def _blocked(rig: Rig) -> Fault:
    sensor = drive_of(rig).motion_sensor
    return Fault(
        "the cart stopped where the track should be clear",
        f"look for something in its way, a motor with no power, or a dead {sensor}",
    )


def _stays_open(switch: Flag) -> Fault:
    remedy = f"check its wires, and board.normally_open; if it is at the other end, {CALIBRATE}"
    return Fault(f"{_NAMES[switch]} is always open", remedy)
