"""A policy from four gains, and what is likely to be wrong with gains that fail."""

import itertools
import reprlib
from collections.abc import Iterator, Sequence

import numpy as np

from policies.exchange.judging import judged
from policies.policy import Policy
from policies.rules.gains import Gains
from policies.training import passes
from sim import feasibility
from sim.actuators import actuator_of
from sim.dynamics import Floats
from sim.rig import Rig
from sim.rig_file import load_rig

MAX_GAIN = 1e9


def from_gains(gains: Sequence[float] | Floats, rig: Rig | str) -> Policy:
    """The policy u = gains · (x, x_dot, theta, theta_dot). Its `evaluation` says how it does."""
    try:
        k = np.asarray(gains).ravel().astype(np.float64, casting="same_kind")
    except (TypeError, ValueError):
        k = np.zeros(0)
    if len(k) != 4 or not (abs(k) <= MAX_GAIN).all():
        raise ValueError(
            f"the gains must be four numbers within ±{MAX_GAIN:g}, for x, x_dot, theta and "
            f"theta_dot, not {reprlib.repr(gains)}"
        )
    return judged(Gains(), k, load_rig(rig))


def remedies(policy: Policy) -> list[str]:
    """For gains that failed. They were most likely designed under other conventions."""
    rig = policy.rig
    mended = (
        f"--gains {','.join(f'{gain:g}' for gain in k)} passes, which is yours {reading}"
        for reading, k in _readings(policy.weights, rig)
        if passes(from_gains(k, rig))
    )
    return list(itertools.islice(mended, 2)) or [
        *feasibility.hindrances(rig),
        "here u = +k · (x, x_dot, theta, theta_dot) in metres and radians, with theta positive "
        "toward +x, so negate a K that was made for u = −Kx",
        f"u = 1 is the full {_full_effort(rig)[1]}, so divide gains in that unit by it, and gains "
        "in volts by the supply's voltage",
        "`cartpole train lqr` gives gains for this rig to compare with",
    ]


def _readings(gains: Floats, rig: Rig) -> Iterator[tuple[str, Floats]]:
    """The gains in our conventions, for each set of conventions that they may have been in."""
    full, effort = _full_effort(rig)
    for reordered, mirrored, negated, scaled in itertools.product((False, True), repeat=4):
        k, changes = gains, []
        if reordered:
            k = k[[0, 2, 1, 3]]
            changes.append("taken to be in the order x, theta, x_dot, theta_dot")
        if mirrored:
            k = k * [1, 1, -1, -1]
            changes.append("with theta counted the other way")
        if negated:
            k = -k
            changes.append("negated, as for u = −Kx")
        if scaled:
            k = k / full
            changes.append(f"divided by the full {effort}")
        if changes and k[2] > 0:  # a cart that flees the falling pole cannot catch it
            yield ", and ".join(changes), np.array([float(f"{gain:.4g}") for gain in k])


def _full_effort(rig: Rig) -> tuple[float, str]:
    """What u = 1 stands for, as a number and in words."""
    motor = actuator_of(rig)
    if motor.kinematic:
        return motor.acceleration, f"acceleration of {motor.acceleration:g} m/s²"
    return motor.force, f"force of {motor.force:g} N"
