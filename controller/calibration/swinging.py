"""A wide swing of the pole, and what it shows of the pole and of its sensor.

A pendulum's motion is known exactly, at any amplitude. So if the readings obey its equation only
after they have been bent or stretched, the sensor is bent, or its dead arc is not as stated.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from controller.loop.pilots.experiment import cautious
from controller.loop.pilots.pilot import Pilot, Senses
from controller.loop.pilots.speed import SpeedController
from controller.loop.tick import Tick
from controller.plants.serial.limits import hardware_of
from firmware_bridge.wire import Flag
from sim.actuators import actuator_of
from sim.arithmetic import clamp
from sim.dynamics import Floats
from sim.rig import MOST_DEAD_ARC, Rig
from sim.scales import scales_of

WIDE, CALM = math.radians(125), math.radians(15)  # from hanging
PUMPING, FREE, CALMING = 15.0, 4.0, 12.0  # s at most
REACH = 0.3  # of half the travel
SMOOTHING = 0.25  # s

# How far each figure is likely to be from what is assumed. A small swing leaves it at that.
BEND = math.radians(1.5)
STATED_ARC, UNSTATED_ARC = math.radians(4), math.radians(30)
SCALE = 0.01  # the cart's, by the tape measure


class Swing(NamedTuple):
    """The unknowns of the fit. φ is the angle from hanging."""

    stiffness: float  # 1/s²: g / L
    damping: float  # 1/s
    friction: float  # rad/s²
    scale: float  # true metres for each that the cart's count shows
    zero: float  # rad
    dead_arc: float
    bend_sin: float
    bend_cos: float


def swing_widely(senses: Senses) -> Pilot:
    """Pump the pole up as far as it will go, let it swing, and calm it again."""
    for _ in senses.lasting(PUMPING):
        if (amplitude := _amplitude(senses)) > WIDE:
            break
        senses.note = "swinging the pole widely; keep clear of it"
        widest = math.sin(clamp(amplitude, 0.02, math.pi / 2))
        yield _following(senses, -math.sin(senses.state.theta) / widest)
    for _ in senses.lasting(FREE):
        yield _following(senses, 0.0)
    yield from calm(senses)
    return "swung"


def calm(senses: Senses) -> Iterator[float]:
    """Take the swing out of the pole, and leave the cart at rest near the centre."""
    for _ in senses.lasting(CALMING):
        if _amplitude(senses) < CALM:
            break
        yield _following(senses, 2 * math.sin(senses.state.theta))
    for _ in senses.lasting(0.3):
        yield _following(senses, 0.0)


def _amplitude(senses: Senses) -> float:
    s, omega = senses.state, scales_of(senses.rig).omega
    return math.acos(clamp(-math.cos(s.theta) - (s.theta_dot / omega) ** 2 / 2, -1.0, 1.0))


def _following(senses: Senses, share: float) -> float:
    """The command for this share of a brisk speed.

    A cart that moves toward the side on which the pole is adds to its swing, and one that moves
    away from it takes from it.
    """
    rig, s = senses.rig, senses.state
    motor, scales = actuator_of(rig), scales_of(rig)
    brisk = min(
        REACH * scales.half_travel * scales.omega,
        0.6 * motor.top_speed(1.0, math.inf),
        0.5 * motor.acceleration / scales.omega,
    )
    speed = brisk * clamp(share, -1.0, 1.0) - 0.3 * scales.omega * s.x
    return cautious(senses, SpeedController(rig).command(speed, s.x_dot))


def fit_wide_swing(ticks: Sequence[Tick], rig: Rig) -> Swing:
    """`rig` is the one that the ticks were measured under, which takes out no bend."""
    assert rig.encoders
    stated, kind = rig.encoders.dead_arc, rig.encoders.angle
    assumed = np.array(Swing(rig.gravity / rig.pole.length, 0.0, 0.0, 1.0, 0.0, stated, 0.0, 0.0))
    bend = 1e-6 if kind == "quadrature" else BEND
    arc = (STATED_ARC if stated else UNSTATED_ARC) if kind == "analog" else 1e-6
    likely = np.array(Swing(math.inf, math.inf, math.inf, SCALE, math.inf, arc, bend, bend))
    least = Swing(1.0, 0.0, 0.0, 0.5, -0.5, 0.0, -0.15, -0.15)
    most = Swing(1e3, 1e2, 1e2, 2.0, 0.5, MOST_DEAD_ARC, 0.15, 0.15)
    misses, best, weight = _misses_of(ticks, rig), assumed, 1.0

    def weighed(values: Floats) -> Floats:
        return np.concatenate([weight * misses(Swing(*values)), (values - assumed) / likely])

    for _ in range(3):  # each pass weighs the readings by how well the last one explained them
        best = least_squares(weighed, best, bounds=(least, most), x_scale="jac").x
        weight = math.sqrt(rig.loop.period / SMOOTHING) / float(np.std(misses(Swing(*best))))
    return Swing(*best.tolist())


def _misses_of(ticks: Sequence[Tick], rig: Rig) -> Callable[[Swing], Floats]:
    """What is left over in L φ̈ = ẍ cos φ − g sin φ, with the pivot's losses, in rad/s²."""
    assert rig.encoders
    period, stated = rig.loop.period, rig.encoders.dead_arc
    window = np.hanning(round(SMOOTHING / period) + 1)
    samples = [tick.sample for tick in ticks]
    x, measured = np.array([s.x for s in samples]), np.unwrap([s.theta for s in samples]) - math.pi
    measured -= math.tau * round(measured.mean() / math.tau)
    along = np.array([s.raw["pole"] for s in samples]) / hardware_of(rig).per_radian
    along -= along[np.argmin(abs(measured))]  # how far along its track the wiper is from hanging
    unsound = np.array([bool(s.missed or s.raw["flags"] & Flag.BLIND) for s in samples])
    usable = np.convolve(unsound, np.ones(len(window) + 2), "valid") == 0

    def misses(swing: Swing) -> Floats:
        stretch = (stated - swing.dead_arc) / (math.tau - stated)
        read = measured + stretch * along - swing.zero
        phi = read - swing.bend_sin * np.sin(read) - swing.bend_cos * (1 - np.cos(read))
        now, rate = phi[1:-1], (phi[2:] - phi[:-2]) / (2 * period)
        shove = swing.scale * np.diff(x, 2) / period**2 / rig.gravity
        model = swing.stiffness * (shove * np.cos(now) - np.sin(now))
        model -= swing.damping * rate + swing.friction * np.sign(rate)
        left = np.convolve(np.diff(phi, 2) / period**2 - model, window / window.sum(), "valid")
        return np.asarray(left[usable] / (1 + stretch))  # or shrinking every angle would pay

    return misses


def with_sensor(rig: Rig, swing: Swing) -> Rig:
    assert rig.encoders
    keys = {"analog": ("dead_arc", "bend_sin", "bend_cos"), "as5600": ("bend_sin", "bend_cos")}
    found = keys.get(rig.encoders.angle, ())
    return rig.changed({f"encoders.{key}": round(getattr(swing, key), 4) for key in found})
