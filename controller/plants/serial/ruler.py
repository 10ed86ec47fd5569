"""The hanging pole as a ruler that cannot be mistyped.

It obeys L θ̈ = g sin θ − ẍ cos θ, which has neither a mass nor the motor in it. Its period gives L,
and its answer to the cart's motion then gives that motion in metres.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from controller.plants.serial.plumb import Pose
from sim.dynamics import Floats
from sim.rig import Rig
from sim.sensors import resolution_of

SMOOTHING = 0.4  # s, the width of the window under which counts are differentiated
PRECISE = 0.2  # the relative error within which a figure counts as known

# No cart that the build guide allows has a longer pole or coarser encoders than these.
LONGEST_POLE = 1.5  # m
COARSEST_CART, COARSEST_POLE = 0.001, math.tau / 1000  # m and rad a count


class SwingFit(NamedTuple):
    """The pole's equation as fitted to some poses. Each error is two standard errors."""

    stiffness: float  # 1/s²: g / L
    stiffness_error: float
    coupling: float  # 1/m: 1 / L if both encoders are as the rig file says
    coupling_error: float
    gravity: float

    @property
    def timed(self) -> bool:
        return self.stiffness_error < PRECISE * self.stiffness

    @property
    def known(self) -> bool:
        return self.timed and self.coupling_error < PRECISE * abs(self.coupling)

    @property
    def length(self) -> float:
        return self.gravity / self.stiffness

    @property
    def scale(self) -> float:
        """True metres for each that the cart's encoder shows; negative if one is wired backward."""
        return self.coupling * self.length

    @property
    def largest_scale(self) -> float:
        slowest = max(self.stiffness - self.stiffness_error, self.gravity / LONGEST_POLE)
        return (abs(self.coupling) + self.coupling_error) * self.gravity / slowest


def fit_swing(poses: Sequence[Pose], hanging: float, rig: Rig) -> SwingFit:
    period, window = rig.loop.period, _window(rig)
    _, x, theta, u = evenly(poses, hanging, period)
    sin, cos = np.sin(theta[1:-1]), np.cos(theta[1:-1])
    damping, false_zero = theta[2:] - theta[:-2], cos
    stretch = np.diff(u[:-1], 2, prepend=u[0])  # of the belt, which the encoder takes for motion
    terms = (sin, -cos * np.diff(x, 2) / period**2, damping, false_zero, cos * stretch)
    table = np.column_stack([np.convolve(term, window, "valid") for term in terms])
    turning = np.convolve(np.diff(theta, 2), window, "valid") / period**2
    inverse = np.linalg.inv(table.T @ table + 1e-10 * np.eye(len(terms)))
    fitted = inverse @ table.T @ turning
    # A count that never changes fits perfectly, and yet may be hiding half a count.
    rounding = resolution_of(rig).theta / period**2 * np.linalg.norm(np.diff(window, 2)) / 12**0.5
    noise = max(np.std(turning - table @ fitted), rounding)
    errors = 2 * noise * np.sqrt(np.diag(inverse) / np.sum(window**2))  # smoothed rows overlap
    stiffness, coupling, *_ = fitted.tolist()
    return SwingFit(stiffness, float(errors[0]), coupling, float(errors[1]), rig.gravity)


class Ruler:
    """The most that a metre on the cart's encoder can truly be, by all that has been seen so far.

    The pole's figure rests on `counts_per_turn`, so a second witness must allow it too: the rig
    file's `counts_per_metre` if it has one, or else the part of the travel that has been covered.
    """

    def __init__(self, rig: Rig, has_scale: bool = True, turn_counted: bool = False) -> None:
        self._rig, self._count = rig, resolution_of(rig)
        self.has_scale = has_scale
        self._turn_margin = 1.0 if turn_counted else max(COARSEST_POLE / self._count.theta, 1.0)
        self.swing = SwingFit(0.0, math.inf, 0.0, math.inf, rig.gravity)
        self.hanging = 0.0  # rad, roughly
        self.noise = 0.0  # rad, of the pole's sensor
        self.scale = self._coarsest = max(COARSEST_CART / self._count.x, 1.0)

    @property
    def by_pole(self) -> float:
        return abs(self.swing.scale) if self.swing.known else self.swing.largest_scale

    def fit(self, poses: Sequence[Pose]) -> None:
        """This may take some milliseconds, so call it with the motor off."""
        self.swing = fit_swing(poses, self.hanging, self._rig)

    def narrow(self, poses: Sequence[Pose]) -> None:
        """The scale falls by at most two thirds, so that the cart gathers speed step by step."""
        by_track = self._rig.cart.travel / (np.ptp([pose.x for pose in poses]) + self._count.x)
        second = min(by_track, 1.0 if self.has_scale else self._turn_margin * self.by_pole)
        self.scale = max(min(max(self.by_pole, second), self._coarsest), self.scale / 3)

    def shows_rocking(self, poses: Sequence[Pose]) -> bool:
        """Whether the pole's pivot went to and fro during these poses, at about half a creep."""
        rig, period, length = self._rig, self._rig.loop.period, self._length
        _, _, theta, _ = evenly(poses, self.hanging, period)
        shove = rig.gravity * np.sin(theta[1:-1]) - length * np.diff(theta, 2) / period**2
        speed, ends = np.cumsum(shove) * period, math.ceil(0.04 / period)
        drift = speed[-ends:].mean() - speed[:ends].mean()  # from an error in where down is
        speed = np.convolve(speed - np.linspace(0, drift, len(speed)), _window(rig, 0.12), "valid")
        feigned = length * (self._count.theta + 4 * self.noise) / 0.03  # m/s
        swinging = np.ptp(np.diff(theta)) * length / period  # m/s, of which a little is left over
        return bool(np.ptp(speed) > 0.08 + feigned + 0.05 * swinging)

    def shows_start(self, poses: Sequence[Pose]) -> bool:
        """Whether the pole's pivot changed its speed by more than a creep during these poses."""
        rig, period = self._rig, self._rig.loop.period
        _, _, theta, _ = evenly(poses, self.hanging, period)
        along = self._length * np.diff(theta) / period  # m/s, of the pole on its arc
        speed = along - np.cumsum(rig.gravity * np.sin(theta[:-1])) * period
        change = np.ptp(np.convolve(speed, _window(rig, 0.16), "valid"))
        return bool(change > 0.15 + 0.1 * np.ptp(along))

    @property
    def _length(self) -> float:
        return self.swing.length if self.swing.timed else min(self._rig.pole.length, LONGEST_POLE)


def evenly(poses: Sequence[Pose], hanging: float, period: float) -> list[Floats]:
    """The time, x, θ from upright and u, at every tick, even one that was missed."""
    times, x, angle, _, u = np.array(poses).T
    ticks = np.arange(times[0], times[-1] + period / 2, period)
    return [ticks, *(np.interp(ticks, times, each) for each in (x, angle - hanging + math.pi, u))]


def _window(rig: Rig, width: float = SMOOTHING) -> Floats:
    window = np.hanning(max(round(width / rig.loop.period), 2) + 1)
    return np.asarray(window / window.sum())
