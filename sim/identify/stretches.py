"""Short stretches of a log, side by side, and what the equations of motion make of them.

In a driven stretch the logged command moves cart and pole. In a carried one the cart follows its
logged path and only the pole is simulated, which needs no command and no motor.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.interpolate import make_interp_spline, make_lsq_spline

from sim.arithmetic import wrap
from sim.dynamics import INTEGRATORS, Floats, Integrator, Physics, State, Stepping, substep
from sim.identify.model import (
    LONGEST_DELAY,
    MOTOR,
    DriverLosses,
    Model,
    carried_physics,
    driven_physics,
    lone_physics,
    losses_of,
)
from sim.identify.runs import MIN_ROWS, Indices, Runs, smallest_step
from sim.jit import kernel
from sim.rig import Rig

X, THETA = range(2)  # the channels
SUBSTEP = 0.0051  # s at most
KNOT_SPACING = 0.02  # s, of the spline that takes the noise out of a carrying cart's path
LEAST_MOTION = (5e-4, 1e-3)  # m and rad, RMS


class Inputs(NamedTuple):
    """What a simulation needs of the log. It depends on the model's delay and sensor alone."""

    forcing: Floats
    true: Floats  # the logged values, without the sensor's error
    slopes: Floats  # of those, against the logged ones


@dataclass(frozen=True)
class Stretches:
    """Arrays are indexed by stretch, then row, then channel. Short stretches repeat their end."""

    runs: Runs
    rows: Indices
    driven: bool

    def __len__(self) -> int:
        return len(self.rows)

    def only(self, chosen: np.ndarray) -> Self:
        return replace(self, rows=self.rows[chosen])

    def at_most(self, count: int) -> Self:
        """A choice from all over the log, in which livelier stretches are likelier."""
        if len(self) <= count:
            return self
        motion = self.motion[:, self.channels] + 1e-9
        liveliness = (motion / motion.mean(axis=0)).sum(axis=1)
        luck = np.random.default_rng(0).exponential(size=len(self)) / liveliness
        return self.only(np.sort(np.argsort(luck)[:count]))

    @cached_property
    def time(self) -> Floats:
        return self.runs.time[self.rows]

    @cached_property
    def real(self) -> Floats:
        """1 for a row of the log, 0 for padding."""
        return (np.diff(self.rows, prepend=-1) > 0).astype(float)

    @cached_property
    def logged(self) -> Floats:
        """Without a position the cart stands still, and without an angle the pole hangs."""
        x, theta, shape = self.runs.x, self.runs.theta, self.rows.shape
        position = np.zeros(shape) if x is None else x[self.rows]
        angle = np.full(shape, math.pi) if theta is None else theta[self.rows]
        return np.stack([position, angle], axis=-1)

    @property
    def channels(self) -> list[int]:
        """Those in which the simulation is held against the log."""
        return [X] * self.driven + [THETA] * (self.runs.theta is not None)

    def mean(self, values: Floats) -> Floats:
        """Over the rows of each stretch."""
        real = self.real[:, -values.shape[1] :, None]
        return np.asarray((values * real).sum(axis=1) / real.sum(axis=1))

    def noise(self, values: Floats) -> Floats:
        """The RMS of the part that is white."""
        return np.sqrt(self.mean(np.diff(values, 2, axis=1) ** 2) / 6)

    @cached_property
    def motion(self) -> Floats:
        """The RMS about each stretch's own mean."""
        return np.sqrt(self.mean((self.logged - self.mean(self.logged)[:, None]) ** 2))

    def moving(self, channel: int) -> np.ndarray:
        """Which stretches show more than their sensor's noise and a count or two."""
        column = (self.runs.x, self.runs.theta)[channel]
        if column is None:
            return np.zeros(len(self), bool)
        least = max(LEAST_MOTION[channel], 1.5 * smallest_step(column))
        floor = np.maximum(2.5 * self.noise(self.logged)[:, channel], least)
        return np.asarray(self.motion[:, channel] > floor)

    def commanded(self) -> np.ndarray:
        """Which stretches hold a command, or follow hard upon one."""
        if self.runs.commands is None:
            return np.zeros(len(self), bool)
        span = self.time[:, -1:] - self.time[:, :1]
        edges = np.concatenate([self.time - span, self.time], axis=1)
        return np.asarray(np.abs(self.runs.commands.means(edges)).max(axis=1) > 1e-4)

    def command_sizes(self) -> Floats:
        """Of every command that is not zero."""
        assert self.runs.commands
        sizes = np.abs(self.runs.commands.at(self.time))
        return sizes[sizes > 1e-4]

    def feels(self, name: str) -> bool:
        """Whether this value of the model has any effect on these stretches."""
        if name in (*MOTOR, "pole_mass"):
            return self.driven
        return self.runs.theta is not None or name == "length"

    def balanced(self) -> Self:
        """Without the steady runs that would outnumber, and so outvote, the changes of command."""
        if self.runs.commands is None or not len(self):
            return self
        edges = np.linspace(self.time[:, 0] - LONGEST_DELAY, self.time[:, -1], 20, axis=-1)
        steady = np.flatnonzero(np.ptp(self.runs.commands.means(edges), axis=1) < 1e-3)
        room = max(MIN_ROWS, (len(self) - len(steady)) // 2)
        surplus = np.random.default_rng(0).permutation(steady)[room:]
        return self.only(np.delete(np.arange(len(self)), surplus))

    def inputs(self, model: Model) -> Inputs:
        logged, slopes = self.logged.copy(), np.ones_like(self.logged)
        if self.runs.theta is not None:
            logged[..., THETA] -= self.runs.angle_error(model, self.rows)
            slopes[..., THETA] = model.gain
        if model.bend_sin or model.bend_cos:
            theta = self.logged[..., THETA]
            slopes[..., THETA] += model.bend_cos * np.sin(theta) - model.bend_sin * np.cos(theta)
        return Inputs(self._forcing(model), logged, slopes)

    def _forcing(self, model: Model) -> Floats:
        """The command in each substep, as `Commands.blends` gives it."""
        if self.driven and self.runs.commands:
            return self.runs.commands.blends(self._edges(model.integrator) - model.delay)
        acceleration = self._acceleration
        if model.integrator != "rk4":
            steps = np.maximum(np.diff(self.time), 1e-12)
            change = np.diff(np.diff(self.logged[..., X]) / steps) * self.real[:, 2:]
            change = np.pad(change, [(0, 0), (0, 1) if model.integrator == "euler" else (1, 0)])
            acceleration = change / steps
        return np.stack([acceleration, acceleration, np.zeros_like(acceleration)], axis=-1)

    def errors(self, model: Model, rig: Rig, starts: Floats, inputs: Inputs) -> Floats:
        """Simulation minus log, from a state for each stretch. Both are as the sensors read."""
        driven = lone_physics if self.runs.theta is None else driven_physics
        physics = (driven if self.driven else carried_physics)(model, rig)
        errors = np.zeros_like(self.logged)
        losses = losses_of(model, rig) if self.driven else DriverLosses()
        integrator = INTEGRATORS[model.integrator]
        _simulate(physics, losses, integrator, self.time, self.logged, inputs, starts, errors)
        return errors

    def _edges(self, integrator: str) -> Floats:
        substeps = math.ceil(self.runs.interval / SUBSTEP) if integrator == "rk4" else 1
        inner = np.linspace(self.time[:, :-1], self.time[:, 1:], substeps, endpoint=False, axis=-1)
        return np.concatenate([inner.reshape(len(self), -1), self.time[:, -1:]], axis=1)

    @cached_property
    def _acceleration(self) -> Floats:
        edges, stride = self._edges("rk4"), round(KNOT_SPACING / self.runs.interval)
        speed = np.zeros_like(edges)
        for i, count in enumerate(self.real.sum(axis=1).astype(int)):
            time, x = self.time[i, :count], self.logged[i, :count, X]
            if stride > 1:
                knots = np.r_[[time[0]] * 4, time[stride:-stride:stride], [time[-1]] * 4]
                speed[i] = make_lsq_spline(time, x, knots)(edges[i], 1)
            else:
                speed[i] = make_interp_spline(time, x)(edges[i], 1)
        return np.diff(speed) / np.maximum(np.diff(edges), 1e-12)


def cut(runs: Runs, omega: float) -> tuple[Stretches, Stretches]:
    """The driven and the carried stretches in which something moves. One may be in both."""
    total = sum(map(len, runs.rows))
    # Errors grow e-fold in 1/ω while the pole is up, so then the stretches are shorter.
    up = runs.theta is not None and np.mean(np.cos(runs.theta) > 0) > 0.2
    size = max(2 * MIN_ROWS, min(round((3 if up else 6) / omega / runs.interval), total // 12))
    pieces = [part for run in runs.rows for part in np.array_split(run, -(-len(run) // size))]
    rows = np.zeros((len(pieces), max(map(len, pieces), default=size)), np.intp)
    for row, piece in zip(rows, pieces, strict=True):
        row[: len(piece)], row[len(piece) :] = piece, piece[-1]
    every = Stretches(runs, rows, driven=False)
    commanded = every.commanded()
    path_known = ~commanded | (runs.x is not None)
    driven = Stretches(runs, rows[every.moving(X) & commanded], driven=True)
    return driven.balanced(), every.only(every.moving(THETA) & path_known)


@kernel
def _simulate(
    physics: Physics,
    losses: DriverLosses,
    integrator: Integrator,
    time: Floats,
    logged: Floats,
    inputs: Inputs,
    starts: Floats,
    errors: Floats,
) -> None:
    forcing, true, slopes = inputs
    substeps = forcing.shape[1] // (time.shape[1] - 1)
    for i in range(len(starts)):
        slope = slopes[i, 0, THETA]
        theta = true[i, 0, THETA] + slope * (starts[i, 2] - logged[i, 0, THETA])
        s = State(starts[i, 0], starts[i, 1], theta, slope * starts[i, 3])
        for row in range(time.shape[1]):
            if row:
                stepping = Stepping(integrator, 1, (time[i, row] - time[i, row - 1]) / substeps)
                if not stepping.dt:
                    break
                for k in range((row - 1) * substeps, row * substeps):
                    u = losses.net_command(forcing[i, k, 1], s.x_dot)
                    if forcing[i, k, 2]:
                        u += forcing[i, k, 2] * (losses.net_command(forcing[i, k, 0], s.x_dot) - u)
                    s = substep(physics, stepping, s, u)
            lost = not abs(s.x_dot) + abs(s.theta_dot) < 1e4
            turned = wrap(s.theta - true[i, row, THETA]) / slopes[i, row, THETA]
            errors[i, row, X] = 1e3 if lost else s.x - true[i, row, X]
            errors[i, row, THETA] = 1e3 if lost else turned
