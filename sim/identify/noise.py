"""How much the sensors' readings scatter, beyond their rounding.

Differences of a high order take smooth motion out of a signal and leave its white noise. Jolts,
play and a ringing belt come through too, but only now and then, so the quiet spells are measured.
"""

import math
from collections.abc import Sequence

import numpy as np

from sim.dynamics import Floats
from sim.identify.result import Estimate, Prediction
from sim.identify.runs import smallest_step
from sim.identify.stretches import Stretches
from sim.rig import Rig

ORDER = 5  # of the differences
SPELL = 24  # differences
QUIET = 0.15  # the quantile of the spells that is measured
FEWEST_SPELLS = 4
_SENSORS = {"position": ("m", 3e-5), "angle": ("rad", 1e-4)}  # the unit, and the least that counts


def sensor_noise(
    groups: Sequence[Stretches], predictions: Sequence[Prediction], rig: Rig
) -> dict[str, Estimate]:
    """`position_noise` and `angle_noise`, where the logs show them. A clean sensor's is 0.

    Noise of under half a count can hide in the rounding, so no log refutes a rig file's that small.
    """
    found = {}
    logs = {group.runs.name: group.runs for group in groups}.values()
    for quantity, (unit, least) in _SENSORS.items():
        columns = [(runs, runs.x if quantity == "position" else runs.theta) for runs in logs]
        readings = [
            c[rows] for runs, c in columns if c is not None and np.ptp(c) for rows in runs.rows
        ]
        spells = _spells(readings)
        if len(spells) < FEWEST_SPELLS:
            continue
        scatter = _scatter(spells)
        # A cart that is never left in peace shows its noise only beside the model's motion.
        misses = _spells([p.logged - p.simulated for p in predictions if p.quantity == quantity])
        if len(misses) and _scatter(misses) < scatter / 2:
            scatter = _scatter(misses)
        count = smallest_step(np.concatenate(readings))
        rounding = count / math.sqrt(12)
        clean = scatter < max(1.5 * rounding, least)
        if clean and 0 < getattr(rig.encoders, f"{quantity}_noise", 0) < max(count / 2, least):
            continue
        noise = 0.0 if clean else math.sqrt(scatter**2 - rounding**2)
        error = max(scatter, rounding) * 0.4 / math.sqrt(len(spells))
        found[f"{quantity}_noise"] = Estimate(noise, error, unit)
    return found


def _spells(signals: Sequence[Floats]) -> Floats:
    """The RMS of the differences in each spell."""
    differences = np.concatenate([[], *(np.diff(signal, ORDER) for signal in signals)])
    whole = differences[: len(differences) // SPELL * SPELL].reshape(-1, SPELL)
    return np.asarray(np.sqrt(np.mean(whole**2, axis=1)))


def _scatter(spells: Floats) -> float:
    """The standard deviation of the white noise whose quiet spells are as quiet as these."""
    white = _spells([np.random.default_rng(0).normal(size=1000 * SPELL)])
    return float(np.quantile(spells, QUIET) / np.quantile(white, QUIET))
