"""First guesses, by linear regression on smoothed derivatives, so the rig file may be far off."""

import math
from typing import NamedTuple

import numpy as np

from sim.arithmetic import wrap
from sim.dynamics import Floats
from sim.identify.model import LONGEST_DELAY, Model
from sim.identify.runs import Runs
from sim.rig import Rig

SMOOTHING = 0.08  # s to either side
MAX_POINTS = 40_000
LENGTHS = (0.1, 0.25, 0.6)  # m: tried as well
DEAD_ZONES = (0.0, 0.1, 0.2, 0.3, 0.45, 0.6)
SLOWINGS = (0.5, 5.0, 25.0)  # 1/s, drag / mass: tried as well, since steady runs do not show it


class PoleGuess(NamedTuple):
    sign: int  # and
    zero: float  # for `Runs.turned`
    length: float


class StepperGuess(NamedTuple):
    acceleration: float  # m/s² at u = 1; negative if the command drives toward −x
    missed: float  # the share of the cart's acceleration that this leaves unexplained, and
    hindered: float  # the share that drag, friction and the pole's tug account for


class _Grid:
    """A log's runs at even times, and a filter that never reaches across a break."""

    def __init__(self, runs: Runs) -> None:
        self._runs, dt = runs, runs.interval
        ends = runs.time[[[rows[0], rows[-1]] for rows in runs.rows]]
        pieces = [np.arange(first, last + dt / 2, dt) for first, last in ends]
        typical = int(np.quantile([len(piece) for piece in pieces], 0.75))
        reach = max(2, min(round(SMOOTHING / dt), typical // 4))
        bump = np.hanning(2 * reach + 1)
        self._bump = bump / bump.sum()
        self.time = np.concatenate(pieces)
        run = np.repeat(np.arange(len(pieces)), [len(piece) for piece in pieces])
        inside = np.flatnonzero(run[2 * reach :] == run[: -2 * reach])
        self._points = inside[:: 1 + len(inside) // MAX_POINTS]

    def column(self, values: Floats | None) -> Floats:
        if values is None:
            return np.zeros_like(self.time)
        return np.asarray(np.interp(self.time, self._runs.time, values))

    def smooth(self, values: Floats, derivative: int = 0) -> Floats:
        taps = np.convolve(self._bump, ([0, 1, 0], [0.5, 0, -0.5], [1, -2, 1])[derivative], "same")
        return np.convolve(values, taps, "valid")[self._points] / self._runs.interval**derivative

    def command(self, delay: float, dead_zone: float = 0.0) -> Floats:
        assert self._runs.commands
        edges = self.time[:, None] - delay + self._runs.interval * np.array([-0.5, 0.5])
        sent = self._runs.commands.means(edges)[:, 0]
        return self.smooth(sent - np.clip(sent, -dead_zone, dead_zone)) / (1 - dead_zone)


def pole_guesses(runs: Runs, sign: int, gravity: float) -> list[PoleGuess]:
    """The first is from L θ̈ = g sin(θ − zero) − ẍ cos(θ − zero), which is linear in cos(zero) / L
    and sin(zero) / L. A hand or a glitch can mislead it, so the others take the pole's commonest
    place for hanging or for upright."""
    grid = _Grid(runs)
    theta, push = sign * grid.column(runs.theta), grid.smooth(grid.column(runs.x), 2)
    sin, cos = grid.smooth(np.sin(theta)), grid.smooth(np.cos(theta))
    columns = [gravity * sin - push * cos, -gravity * cos - push * sin, grid.smooth(theta, 1)]
    (along, across, _), _ = _regress(columns, grid.smooth(theta, 2))
    length = float(np.clip(1 / (math.hypot(along, across) + 1e-9), 0.01, 2.0))
    zero, commonest = math.atan2(across, along), math.atan2(np.median(sin), np.median(cos))
    others = [z for z in (commonest, commonest + math.pi) if abs(wrap(z - zero)) > 0.01]
    return [PoleGuess(sign, z, each) for z in (zero, *others) for each in (length, *LENGTHS)]


def motor_guesses(runs: Runs, rig: Rig, pole: Model, any_dead_zone: bool) -> list[Model]:
    """Models to start from. `max_force` is negative if the command drives toward −x."""
    grid = _Grid(runs)
    x = grid.column(runs.x)
    push, speed = grid.smooth(x, 2), grid.smooth(x, 1)
    sliding = -np.tanh(speed / (0.05 * speed.std() + 1e-9))
    swing = -grid.smooth(np.sin(grid.column(runs.theta)), 2)
    delays = np.arange(-min(runs.interval, 0.05), LONGEST_DELAY, max(runs.interval / 2, 0.005))

    rolling = np.abs(speed) >= 0.05 * np.quantile(np.abs(speed), 0.99)  # or friction holds it

    def regression(delay: float, dead_zone: float) -> tuple[Floats, float]:
        return _regress([grid.command(delay, dead_zone), -speed, sliding, swing], push, rolling)

    dead_zones = DEAD_ZONES if any_dead_zone else (rig.motor.dead_zone,)
    dead_zone = min(dead_zones, key=lambda each: regression(runs.interval / 2, each)[1])
    likeliest = min(delays, key=lambda each: regression(each, dead_zone)[1])
    dead_zone = min(dead_zones, key=lambda each: regression(likeliest, each)[1])
    guesses = []
    for delay, slowing in [(likeliest, max(regression(likeliest, dead_zone)[0][1], 0.0))] + [
        (delay, slowing) for slowing in SLOWINGS for delay in {likeliest, runs.interval / 2}
    ]:
        columns = [grid.command(delay, dead_zone), sliding, swing]
        (force, friction, lever), _ = _regress(columns, push + slowing * speed, rolling)
        share = np.clip(lever / pole.length * rig.pole.length / rig.pole.com, 0.01, 0.8)
        mass = rig.cart.mass + pole.pole_mass if runs.theta is None else rig.cart.mass / (1 - share)
        values = {
            "pole_mass": mass - rig.cart.mass,
            "max_force": mass * force,
            "drag": mass * slowing,
            "friction": mass * np.clip(friction, 0.0, 0.5 * abs(force)),
            "dead_zone": dead_zone,
            "drop": 0.5 * any_dead_zone,
            "delay": delay,
        }
        guesses.append(pole.but({name: float(value) for name, value in values.items()}))
    return guesses


def stepper_guess(runs: Runs) -> StepperGuess | None:
    """From ẍ = acceleration · u, away from any speed limit. None if the log cannot show that."""
    if runs.x is None or runs.commands is None:
        return None
    grid = _Grid(runs)
    x = grid.column(runs.x)
    push, speed = grid.smooth(x, 2), grid.smooth(x, 1)
    quick = np.abs(np.gradient(x)) > 0.95 * np.abs(speed).max(initial=0.0) * runs.interval
    rows = (grid.smooth(quick.astype(float)) == 0) & (grid.command(0.0) != 0)
    if rows.sum() * runs.interval < 1 or not push[rows].any():
        return None
    delays = np.arange(-runs.interval, LONGEST_DELAY, min(runs.interval / 2, 0.005))
    u = min(map(grid.command, delays), key=lambda each: _regress([each], push, rows)[1])
    (acceleration,), error = _regress([u], push, rows)
    losses = [speed, np.sign(speed), grid.smooth(np.sin(grid.column(runs.theta)), 2)]
    sizes = _regress([u, *losses], push, rows)[0][1:]
    hindrance = np.abs(sizes) @ np.abs(losses)[:, rows].mean(axis=1)
    usual = np.abs(push[rows]).mean()
    return StepperGuess(float(acceleration), float(error / usual), float(hindrance / usual))


def _regress(
    columns: list[Floats], target: Floats, rows: np.ndarray | slice = slice(None)
) -> tuple[Floats, float]:
    """Coefficients and error, with less weight on the points that fit worst."""
    table, target = np.transpose(columns)[rows], target[rows]
    weights = np.ones_like(target)
    for _ in range(3):
        coefficients = np.linalg.lstsq(table * weights[:, None], target * weights)[0]
        errors = np.abs(table @ coefficients - target)
        weights = 1 / np.hypot(errors, 3 * errors.mean() + 1e-12)
    return np.asarray(coefficients, float), float(errors.mean())
