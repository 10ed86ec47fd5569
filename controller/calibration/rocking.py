"""A first model of the motor, from rocking the cart in the middle of its track.

It is good enough for the board to judge a stopping distance by, and so makes the brisk steps of
the experiment safe.
"""

import math
from collections.abc import Generator, Sequence

import numpy as np
from scipy.optimize import nnls

from controller.plants.serial.creeping import MOST_EFFORT, Creeper
from controller.plants.serial.faults import dead_cart_encoder
from controller.plants.serial.plumb import Pose
from sim.guard import guard_of
from sim.rig import Rig

STROKE = 0.12  # s, a quarter of one rock to and fro
BRISK = 0.25  # m/s
ROCKS = 3  # at that speed, or at the most effort


def rock_briskly(creeper: Creeper, scale: float) -> Generator[float, None, list[Pose]]:
    """`scale` is the true metres in each that the cart's encoder shows."""
    creeper.doing = "rocking the cart"
    poses, effort, brisk_rocks = creeper.poses, creeper.effort, 0
    first = len(poses)
    while brisk_rocks < ROCKS:
        began = len(poses)
        for sign in (1, -1, -1, 1):
            yield from creeper.hold(sign * effort, STROKE)
        fastest = scale * creeper.fastest(3 * STROKE)
        if not fastest and creeper.ruler.shows_rocking(poses[began:]):
            raise dead_cart_encoder()
        if fastest > BRISK or effort >= MOST_EFFORT:
            brisk_rocks += 1
        else:
            effort = min(1.1 * effort + 0.02, MOST_EFFORT)
    yield from creeper.hold(0.0, 4 * STROKE)
    yield from creeper.rock(1)  # which fails if the cart's encoder has died meanwhile
    return poses[first:]


def with_motor(rig: Rig, poses: Sequence[Pose], hanging: float) -> Rig:
    """Regress the cart's equation of motion on the ticks through which it kept one direction."""
    time, x, angle, _, u = np.array(poses).T
    period, lever = rig.loop.period, guard_of(rig).lever
    speeds = np.diff(x) / period
    usable = (speeds[:-1] * speeds[1:] > 0) & (time[2:] - time[:-2] < 2.5 * period)
    speed = (speeds[:-1] + speeds[1:]) / 2
    centre_of_mass = x + lever * np.sin(angle - hanging + math.pi)
    causes = np.column_stack([(u[:-2] + u[1:-1]) / 2, -speed, -np.sign(speed)])
    fitted = nnls(causes[usable], np.diff(centre_of_mass, 2)[usable] / period**2)[0]
    force, drag, friction = map(float, fitted * (rig.cart.mass + rig.pole.mass))
    return rig.changed({"motor.max_force": force, "cart.drag": drag, "cart.friction": friction})
