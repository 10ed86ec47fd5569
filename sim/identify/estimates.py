"""Which fitted values deserve to replace the rig file's, and each with its standard error."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress
from operator import attrgetter

import numpy as np
from scipy.linalg import block_diag

from sim.dynamics import Floats
from sim.identify.model import (
    CART,
    KEYS,
    POLE,
    SCALE,
    Model,
    Prior,
    model_of,
    priors_of,
    rig_values,
)
from sim.identify.result import Estimate
from sim.identify.shooting import POOR, Solution
from sim.rig import Rig

# The largest standard error, as a share of the value, at which a parameter is written. They are
# decided in this order, and each decision sharpens those after it, so the force comes last.
DETERMINED = {"length": 0.025} | dict.fromkeys(
    ["lever", "pivot_friction", "damping", "dead_zone", "friction", "drag", "push"], 0.25
)
POSITIVE = ("length", "lever", "push")  # any other may truly be zero
# A share of any value, which no log shows: gravity differs so much from the equator to the poles,
# and a board's ceramic resonator from its stated frequency.
UNSEEN = 0.003
NEGLIGIBLE = 0.03  # of the prior's width: the model's own flaws give as much
SPOILED = 0.01  # of the motion: the most that keeping a rig file's values may cost a prediction


@dataclass(frozen=True)
class Posterior:
    """The parameters that all logs share."""

    model: Model
    priors: dict[str, Prior]
    covariance: Floats

    def of(self, quantity: Callable[[Model], float], unit: str = "") -> Estimate:
        steps = {name: 1e-6 * prior.width for name, prior in self.priors.items()}
        moved = [self.model.but({name: getattr(self.model, name) + steps[name]}) for name in steps]
        slopes = (np.array([*map(quantity, moved)]) - quantity(self.model)) / [*steps.values()]
        error = math.sqrt(max(slopes @ self.covariance @ slopes, 0.0))
        return Estimate(float(quantity(self.model)), error, unit)

    def parameter(self, name: str) -> Estimate:
        return self.of(attrgetter(name))

    def given(self, name: str, value: float) -> "Posterior":
        """The conditional distribution of the others."""
        place = list(self.priors).index(name)
        gains = self.covariance[place] / self.covariance[place, place]
        values = attrgetter(*self.priors)(self.model) + gains * (value - getattr(self.model, name))
        _, _, low, high = zip(*self.priors.values(), strict=True)
        model = self.model.but(dict(zip(self.priors, np.clip(values, low, high), strict=True)))
        return Posterior(
            model, self.priors, self.covariance - np.outer(gains, self.covariance[place])
        )


def posterior_of(solutions: Sequence[Solution]) -> Posterior:
    free = [(key, each) for each in solutions for key in each.priors]
    shared = [log is None for (_, log), _ in free]
    covariance = block_diag(*(each.covariance() for each in solutions))[np.ix_(shared, shared)]
    values = {key[0]: each.values[key] for key, each in compress(free, shared)}
    priors = {key[0]: each.priors[key] for key, each in compress(free, shared)}
    return Posterior(solutions[0].model().but(values), priors, covariance)


def to_write(
    solutions: Sequence[Solution], posterior: Posterior, rig: Rig
) -> tuple[Model, list[str]]:
    """The model, and those of its parameters that replace the rig file's."""
    written, held = _settled(posterior, rig)
    model = posterior.model
    for free in solutions:
        final = free.holding(held).descended()
        if _cost(final, free) > SPOILED:
            # The values that would be kept do not fit after all, so the likeliest are used.
            final = free.holding(_nil(posterior, rig))
            written += [name for name in DETERMINED if (name, None) in free.priors]
        names = POLE if ("length", None) in free.priors else CART
        model = model.but({name: getattr(final.model(), name) for name in names})
    if "push" in written:
        likeliest, error, _ = posterior.parameter("push")
        if math.hypot(error, model.push - likeliest) < model.push / 2:
            return model, written
    return model, [name for name in written if name not in CART]  # the rest need the force


def _cost(final: Solution, free: Solution) -> float:
    """How much more of the motion it leaves unexplained, in the segments that were predicted."""
    after, before = (
        np.concatenate([group.unexplained(each.model(group.log)) for group in each.groups])
        for each in (final, free)
    )
    return float(np.average(after - before, weights=before <= max(POOR, before.min())))


def _settled(posterior: Posterior, rig: Rig) -> tuple[list[str], dict[str, float]]:
    """The parameters to write, and the values at which others are held.

    A rough value is written only where the logs contradict the rig file's. Each that is settled
    sharpens the rest, as a known friction does the force.
    """
    written: list[str] = []
    held, marginal = {}, posterior
    for name in (name for name in DETERMINED if name in posterior.priors):
        value, error, _ = posterior.parameter(name)
        slight = 0.0 if name in ("length", "push") else _slight(posterior, rig, name)
        stated = getattr(model_of(rig.remodelled(rig_values(posterior.model, rig, written))), name)
        if error <= DETERMINED[name] * value and value > slight:
            written.append(name)
        elif abs(value - stated) <= 2 * marginal.parameter(name).uncertainty + slight:
            held[name] = stated
        elif name not in POSITIVE:
            written.append(name)
            held[name] = value if value > 2 * error + slight else 0.0
        if name in held:
            posterior = posterior.given(name, held[name])
    return written, held


def arm_length(pole: Solution, rig: Rig) -> Estimate | None:
    """What the pole's answer to an arm shows of its length, if that contradicts the rig file."""
    errors = dict(zip(pole.priors, np.sqrt(np.diag(pole.covariance())), strict=True))
    shown = [
        (abs(pole.values["scale", g.log]), errors["scale", g.log])
        for g in pole.groups
        if g.segments.angle_sign and ("scale", g.log) in errors
    ]
    if not shown:
        return None
    scales, spreads = np.transpose(shown)
    scale, error = np.average(scales, weights=spreads**-2), math.hypot(spreads.min(), UNSEEN)
    if abs(scale - 1) < max(2 * error, SCALE):
        return None
    return Estimate(float(f"{scale * rig.axis.radius:.4g}"), error * rig.axis.radius, "m")


def _nil(posterior: Posterior, rig: Rig) -> dict[str, float]:
    """The losses that are as good as none."""
    losses = (name for name in DETERMINED if name in posterior.priors and name not in POSITIVE)
    return {n: 0.0 for n in losses if getattr(posterior.model, n) < _slight(posterior, rig, n)}


def _slight(posterior: Posterior, rig: Rig, name: str) -> float:
    """A loss under this is as good as none. A first estimate may be too great to judge it by."""
    return NEGLIGIBLE * priors_of(rig, posterior.model, ours=False)[name].width


def estimates(
    posterior: Posterior, model: Model, written: list[str], rig: Rig
) -> tuple[dict[str, Estimate], dict[str, Estimate]]:
    """The `model` by a cart's keys, and as ratios that need no scale of mass.

    The standard errors allow for the values that were kept being wrong.
    """

    def estimate(quantity: Callable[[Model], float], unit: str) -> Estimate:
        likeliest, error, _ = posterior.of(quantity)
        value = float(quantity(model))
        return Estimate(value, math.hypot(error, value - likeliest, UNSEEN * value), unit)

    def of_key(key: str) -> Estimate:
        return estimate(lambda m: rig_values(m, rig, written)[key], KEYS[key][0])

    ratios: dict[str, tuple[Callable[[Model], float], str, bool]] = {
        "effective_length": (lambda m: m.length, "m", "length" in written),
        "damping_rate": (lambda m: m.damping, "1/s", "damping" in written),
        "top_speed": (lambda m: m.push / m.drag, "m/s", "push" in written and model.drag > 0),
        "dead_band": (lambda m: m.friction / m.push, "", "friction" in written),
        "time_constant": (lambda m: 1 / m.drag, "s", "drag" in written and model.drag > 0),
        "delay": (lambda m: m.delay, "s", "push" in written),
    }
    values = {key: of_key(key) for key in rig_values(model, rig, written)}
    return values, {name: estimate(f, unit) for name, (f, unit, shown) in ratios.items() if shown}
