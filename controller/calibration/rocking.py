"""A first model of the motor, from rocking the cart in the middle of its track.

It is good enough for the board to judge a stopping distance by, and so makes the brisk steps of
the experiment safe.
"""

import math
from collections.abc import Generator, Sequence

import numpy as np
from scipy.optimize import nnls

from controller.plants.serial.dc_creeping import MOST_EFFORT, DcCreeper
from controller.plants.serial.faults import dead_cart_encoder
from controller.plants.serial.plumb import Pose
from sim.actuators import actuator_of
from sim.dynamics import Floats
from sim.guard import guard_of
from sim.log import Log
from sim.rig import Rig

BRISK_STROKE = 0.12  # s, a quarter of one rock to and fro
BRISK = 0.25  # m/s
SETTLING = 3  # ticks. If a cart turns round quicker, its friction looks just like a dead zone
RAMP, UNDER_WAY = 0.2, 0.03  # effort a second, up to this speed in m/s
RISE = 0.04  # of effort, which is harmless even to a cart that nobody sees moving
NOTICED = 0.05  # s after the cart has started
SMOOTHING = 0.06  # s
SHARES = (1.3, 0.6, 1.0)  # of the effort that this takes beyond breakaway, for the last rocks


def break_away(creeper: DcCreeper, scale: float) -> Generator[float, None, float]:
    """The effort, raised slowly, at which the cart starts to move: the greater of the two ways.

    That may be twice what a jerk takes, which is what creeping found. A count that stands may also
    be a dead encoder or a cart that is held, so it is rocked before each small rise.
    """
    creeper.doing, by_jerk = "measuring stiction", creeper.breakaway
    most, efforts = by_jerk + RISE, []
    for side in (1, -1):
        while (effort := (yield from _ramp(creeper, scale, side, most))) >= most:
            yield from creeper.rock(side)
            if most > 2 * by_jerk:
                break
            most += RISE
        efforts.append(effort - RAMP * NOTICED)
    return max(efforts)


def _ramp(
    creeper: DcCreeper, scale: float, side: int, most: float
) -> Generator[float, None, float]:
    """Raise the effort until the cart is under way, or up to `most`. Returns how far it got."""
    yield from creeper.wait(2 * BRISK_STROKE)
    effort, period = 0.4 * most, creeper.rig.loop.period
    while scale * creeper.fastest() < UNDER_WAY and effort < most:
        yield from creeper.hold(side * effort, period)
        effort += RAMP * period
    return effort


def with_stiction(rig: Rig, breakaway: float) -> Rig:
    """Stiction is stated only where it is well beyond the friction of a sliding cart."""
    motor = actuator_of(rig)
    effort = motor.delivered(breakaway)
    marked = effort - motor.command(0.0, UNDER_WAY) > 1.3 * motor.dead_band + 0.03
    return rig.changed({"cart.stiction": motor.force * effort if marked else 0.0})


def rock_briskly(
    creeper: DcCreeper, scale: float, breakaway: float
) -> Generator[float, None, list[Pose]]:
    """`scale` is the true metres in each that the cart's encoder shows."""
    creeper.doing = "rocking the cart"
    poses, effort = creeper.poses, max(creeper.effort, breakaway + 0.02)
    least = max(min(breakaway, creeper.effort), 0.0)
    first = len(poses)
    while (yield from _rock(creeper, effort)) < BRISK / scale and effort < MOST_EFFORT:
        effort = min(effort + 0.02 + 0.1 * (effort - least), MOST_EFFORT)
    for share in SHARES:
        yield from _rock(creeper, least + share * (effort - least))
    yield from creeper.wait(4 * BRISK_STROKE)
    yield from creeper.try_encoder()
    return poses[first:]


def _rock(creeper: DcCreeper, effort: float) -> Generator[float, None, float]:
    """Once to and fro. Returns the top speed."""
    began = len(creeper.poses)
    for sign in (1, -1, -1, 1):
        yield from creeper.hold(sign * min(effort, 1.0), BRISK_STROKE)
    fastest = creeper.fastest(3 * BRISK_STROKE)
    if not fastest and creeper.ruler.shows_rocking(creeper.poses[began:]):
        raise dead_cart_encoder()
    return fastest


def log_rocking(poses: Sequence[Pose], hanging: float, factor: float) -> Log:
    """With each command so many times as large."""
    time, x, angle, _, u = np.array(poses).T
    return Log("the rocking", time, x, angle - hanging + math.pi, factor * u)


def with_motor(rig: Rig, poses: Sequence[Pose], hanging: float) -> Rig:
    """Regress the cart's equation of motion, smoothed so that a belt's ringing is left out."""
    time, x, angle, _, u = np.array(poses).T
    period, lever = rig.loop.period, guard_of(rig).lever
    window = np.hanning(round(SMOOTHING / period) + 2)

    def smoothed(each_tick: Floats) -> Floats:
        return np.convolve(each_tick, window / window.sum(), "valid")

    speeds, sent = np.diff(x) / period, u[:-1]  # from each pose to the next
    centre_of_mass = x + lever * np.sin(angle - hanging + math.pi)
    terms = sent, -np.sign(sent), -speeds, -np.sign(speeds)
    causes = np.column_stack([smoothed((term[:-1] + term[1:]) / 2) for term in terms])
    effect = smoothed(np.diff(centre_of_mass, 2) / period**2)
    # A cart that is braked or stuck obeys another law, and a tick may have been missed.
    odd = (sent == 0) | (speeds == 0) | (np.diff(time) > 1.5 * period)
    usable = smoothed(odd[:-1] | odd[1:]) == 0
    fitted = nnls(causes[usable], effect[usable])[0]
    strength, lost, drag, friction = map(float, fitted * (rig.cart.mass + rig.pole.mass))
    if lost + friction >= 0.9 * strength:
        raise RuntimeError(
            "the driver and friction take nearly all of the motor's force; raise board.max_duty or "
            "the supply's voltage, or fit a driver that drops less of it"
        )
    if drag * SETTLING * period > rig.cart.mass + rig.pole.mass:
        lost, friction = lost + friction, 0.0  # a board must not count on what may be a dead zone
    lost, friction = (round(force / strength, 3) * strength for force in (lost, friction))
    motor = {"motor.max_force": strength - lost, "motor.dead_zone": lost / strength}
    return rig.changed({**motor, "cart.drag": drag, "cart.friction": friction})
