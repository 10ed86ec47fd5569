"""Checks of a machine against its rig file, by linear least squares on a few seconds of readings.

They take a millisecond, so they can run while the cart moves. `sim.identify` makes the file.
"""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sim import residuals
from sim.dynamics import Floats
from sim.guard import lever_of, whirl_of
from sim.residuals import Trace
from sim.rig import Rig
from sim.watch import SMOOTHING

SWING_WINDOW = 0.3  # s: under half a swing of the shortest pole, 0.1 m, so it keeps the swing
LIKELY, SURE, CERTAIN = 2, 3, 4  # standard errors, which noise passes 1 in 20, 400 and 16,000 times
WIDE_TURN = math.pi / 2  # rad of an arm
SLOPE = math.radians(0.5)  # of a track that was levelled with a spirit level


class Measured(NamedTuple):
    value: float
    error: float  # the standard error

    def over(self, unit: float) -> "Measured":
        return Measured(self.value / unit, self.error / unit)

    def differs(self, expected: float, tolerance: float) -> bool:
        """Whether it is surely more than so many times greater or less."""
        low, high = self.value - SURE * self.error, self.value + SURE * self.error
        return low > expected * tolerance or high < expected / tolerance


class Swing(NamedTuple):
    length: Measured  # m
    scale: Measured  # true metres for each that the count shows; negative if a sensor is reversed
    zero: float  # rad that the angle reads too much
    unexplained: float  # the share of the pole's acceleration that is left over


def fit_swing(trace: Trace, gravity: float, window: float = SWING_WINDOW) -> Swing:
    """The pole's period gives its length, and its answer to the cart then gives the scale."""
    m = trace.motion
    columns = [m.theta_ddot - m.centrifugal, *residuals.pole_terms(m), np.cos(m.theta)]
    # On a base that is not level, the pole's zero moves as an arm turns. Rocking in place cannot
    # tell that from the scale, and has no need to.
    if np.ptp(turned := trace.curvature * trace.points.x[1:-1]) > WIDE_TURN:
        columns += [np.cos(m.theta) * np.sin(turned), np.cos(m.theta) * (1 - np.cos(turned))]
    table = trace.smoothed(columns, window)
    found, errors = _regress(table, window / trace.period)
    *coefficients, lean = found[:5].tolist()
    stiffness = max(math.hypot(coefficients[0], lean), 1e-9)
    length = Measured(gravity / stiffness, gravity * errors[0] / stiffness**2)
    scale = coefficients[1] * length.value
    scale_error = math.hypot(errors[1] * length.value, coefficients[1] * length.error)
    left, whole = np.linalg.norm(table[:, 0] - table[:, 1:] @ found), np.linalg.norm(table[:, 0])
    zero = -math.atan2(lean, coefficients[0])
    return Swing(length, Measured(scale, scale_error), zero, float(left / whole) if whole else 1.0)


def felt_scale(trace: Trace, rig: Rig, window: float) -> Measured:
    """The same scale from a moment of shaking, which is too brief to time the pole."""
    m, known = trace.motion, residuals.pole_coefficients(rig)
    unexplained = residuals.pole_residual(m, known._replace(shove=0.0, friction=0.0))
    terms = residuals.pole_terms(m)
    shove = known.shove * terms.shove
    table = trace.smoothed(
        [unexplained, shove, np.cos(m.theta), terms.gravity, terms.damping], window
    )
    # A pole that swings widely is better described by its own swing than by the rig.
    fits = _regress(table[:, :3], window / trace.period), _regress(table, window / trace.period)
    found, errors = min(fits, key=lambda fit: fit[1][0])
    return Measured(float(found[0]), float(errors[0]))


def motor_ratios(trace: Trace, rig: Rig) -> tuple[Measured, Measured]:
    """The motor's force, and the drag and friction, as multiples of the rig's."""
    table, known = _motor_table(trace, rig), residuals.motor_coefficients(rig)
    force, resistance = table[:, 1:3] @ known[:2], table[:, 3:5] @ known[2:]
    table = np.column_stack([table[:, 0], force, resistance, table[:, 5:]])
    found, errors = _regress(table, SMOOTHING / trace.period)
    return Measured(found[0], errors[0]), Measured(found[1], errors[1])


def braking_share(trace: Trace, rig: Rig) -> Measured | None:
    """The share of the drag and friction that a cart met when its motor let go, if it ever rolled.

    A driver that drops some voltage brakes less than a driven cart's drag says, and least when the
    cart is slow. So the worst coast counts: that of each way, since a slope cancels between them.
    """
    telling = [coast for coast in _coasts(trace, rig) if coast[1].error < 1]
    telling.sort(key=lambda coast: max(coast[1].value, 0.0) + coast[1].error, reverse=True)
    worst = dict(telling)  # keeps the last of each way, which has the least upper bound
    if not worst:
        return None
    share, error = np.mean(list(worst.values()), axis=0).tolist()
    return Measured(min(share, 1.0), error)


def _coasts(trace: Trace, rig: Rig) -> Iterator[tuple[float, Measured]]:
    """The way of each, and its share."""
    (x, theta, sent), period = trace.points, trace.period
    known, m = residuals.motor_coefficients(rig), trace.motion
    resistance = np.dot(known[2:], residuals.motor_terms(m)[2:])
    centre_of_mass = residuals.mass_position(x, theta, lever_of(rig), whirl_of(rig))[1:-1]
    rolling = (sent[1:-1] == 0) & (abs(m.sliding) == 1) & trace.sound[1:-1]
    for way, spell in itertools.groupby(range(len(rolling)), lambda n: rolling[n] * m.sliding[n]):
        rows = list(spell)
        if way and len(rows) > 4 and way * sent[rows[0]] > 0 and resistance[rows].all():
            lost = np.cumsum(np.cumsum(np.append(0.0, resistance[rows[:-1]]))) * period**2
            table = np.column_stack([centre_of_mass[rows], lost, np.vander(range(len(rows)), 2)])
            found, errors = _regress(table, overlap=1.0)
            # A few readings may lie on a curve by chance. This is about Student's allowance.
            by_noise = errors[0] * len(rows) / (len(rows) - len(found))
            by_slope = rig.gravity * SLOPE / abs(resistance[rows].mean())
            yield way, Measured(float(found[0]), math.hypot(by_noise, by_slope))


def _motor_table(trace: Trace, rig: Rig) -> Floats:
    """Ẍ and the equation's terms. Then columns for a coast, and for a belt's stretch and play."""
    m, sent = trace.motion, trace.points.sent
    # Friction turns round at the instant at which the cart does, which may be within a period.
    turning = np.clip(m.x_dot / np.maximum(abs(m.x_ddot) * trace.period, 1e-9), -1, 1)
    sliding = turning * (2 - abs(turning))  # its mean, weighted as a second difference weights it
    push, dead_zone, drag, friction = residuals.motor_terms(m._replace(sliding=sliding))
    off = ((sent[1:-1] == 0) * 1.0 + (sent[2:] == 0)) / 2
    belt = np.diff(sent, 2), np.diff(np.sign(sent), 2)
    driven = push, dead_zone, (1 - off) * drag, (1 - off) * friction
    effect = residuals.mass_acceleration(m, lever_of(rig), whirl_of(rig))
    columns = [effect, *driven, off * drag, off * friction, *belt]
    return trace.smoothed(columns, SMOOTHING, where=(m.x_dot != 0) | (m.x_ddot != 0))


def _regress(table: Floats, overlap: float) -> tuple[Floats, Floats]:
    """The coefficients that explain the first column by the others, and their standard errors.

    Smoothed rows are not independent: half of the `overlap` in a window are worth one.
    """
    effect, causes = table[:, 0], table[:, 1:]
    if len(effect) <= causes.shape[1]:
        return np.zeros(causes.shape[1]), np.full(causes.shape[1], math.inf)
    inverse = np.linalg.pinv(causes.T @ causes, hermitian=True)
    found = inverse @ causes.T @ effect
    scatter = np.var(effect - causes @ found) + np.finfo(float).eps  # rounding proves nothing
    variances = scatter * max(overlap / 2, 1.0) * np.diag(inverse)
    return found, np.where(causes.any(axis=0), np.sqrt(abs(variances)), math.inf)
