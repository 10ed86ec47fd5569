"""Fitting one equation to the logs whose held-out segments it predicts, and to no others."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sim.identify.estimates import posterior_of
from sim.identify.first_estimate import SURELY
from sim.identify.model import BEND, MISREAD, SCALE, SENSOR, Model, model_of
from sim.identify.problem import Dataset, datasets_of, start_of
from sim.identify.result import Prediction
from sim.identify.samples import swapped, what_to_check
from sim.identify.segments import FOLDS, CartSegments, PoleSegments, Segments
from sim.identify.shooting import POOR, Group, Solution, quantile
from sim.log import Log, other_kind
from sim.rig import Rig

CLOSELY = POOR / 4  # of a segment's motion: so little is never left unexplained by chance
ABSURD = 6  # times its usual size, for a sensor's error
MISCOUNTED = 2 * SCALE  # the least by which an encoder's counts in a turn are misstated
LOOSE = 0.005  # m by which a cart may move without its encoder's knowing
OTHER_POLE = 0.05  # a share of the length: the most that is ever written amiss
UNHINDERED = 0.02  # of a full command: drag, friction and a pole's tug each take more of a DC motor
SLOWEST_CART = 0.03  # m/s at a full command


class Validated(NamedTuple):
    solution: Solution
    predictions: list[Prediction]


def validated(datasets: Sequence[Dataset], rig: Rig, kind: type[Segments]) -> Validated | None:
    """Each log that is left out gets its reason. None if no log remains."""
    while (start := start_of(datasets, rig, kind)).groups:
        solution = start.fitted()
        logs = (datasets[group.log] for group in solution.groups)
        if ("gain", None) in solution.priors and all(_counts(dataset, rig) for dataset in logs):
            gain, error, _ = posterior_of([solution]).parameter("gain")
            if abs(gain) < max(SURELY * error, MISCOUNTED):
                solution = solution.holding({"gain": 0.0}).descended()
        predictions = list(_held_out(solution))
        for group in solution.groups:
            dataset, own = datasets[group.log], [p for p in predictions if p.log == group.log]
            poor = _why_poor(dataset, kind, own, rig)
            if kind is PoleSegments:
                if len(solution.groups) > 1 and _agrees_alone(dataset, solution, rig, bool(poor)):
                    poor = None  # only its losses differ, as a pivot's do from day to day
                _check_pole(dataset, group, solution, rig, bool(poor))
            if poor:
                dataset.leave_out(poor, kind)
        if all(datasets[group.log].shows(kind) for group in solution.groups):
            return Validated(solution, predictions)
    return None


def validated_motor(datasets: Sequence[Dataset], rig: Rig) -> Validated | None:
    """The motor's equation, unless what it shows is no DC motor."""
    if not (cart := validated(datasets, rig, CartSegments)):
        return None
    model, axis = cart.solution.model(), rig.axis
    driven = [dataset for dataset in datasets if dataset.shows(CartSegments)]
    for dataset in driven:
        if _losses(cart.solution, rig) < UNHINDERED:
            gain, shipped = axis.length(model.push, "/s²"), "edukit" if axis.radius else "nema17"
            why = (
                f"{dataset.log.name} looks like a stepper's: the cart gains {gain} at a full "
                "command, and nothing holds it back. The starting rig has a DC motor; "
                f'give --rig a file with motor.kind = "stepper", such as {shipped}'
            )
        elif model.push < SLOWEST_CART * model.drag:
            top = axis.length(model.push / model.drag, "/s", ".2g")
            why = (
                f"{dataset.log.name}: the cart's top speed is only {top}; "
                f"{what_to_check(dataset.log, 'position', 'command')}"
            )
        else:
            return cart
        dataset.leave_out(ValueError(why), CartSegments)
    return None


def stepper_acceleration(datasets: Sequence[Dataset], rig: Rig) -> float | None:
    """In m/s² at a full command, or None if some log does not follow it.

    A stepper has no values to write, so no log is named as left out for its motor.
    """
    cart = validated(datasets, rig, CartSegments)
    reasons = [dataset.left_out.pop(CartSegments.part, None) for dataset in datasets]
    if any(reasons):
        return None
    if not cart:
        return model_of(rig).push
    return cart.solution.model().push if _losses(cart.solution, rig) < POOR else None


def _losses(cart: Solution, rig: Rig) -> float:
    """The share of a full command that drag, friction and the pole's tug take."""
    model, segments = cart.model(), cart.groups[0].segments
    speed = float(np.abs(np.diff(segments.logged)).mean()) / segments.samples.interval
    return (model.drag * speed + model.friction) / model.push + model.lever / rig.pole.length


def _counts(dataset: Dataset, rig: Rig) -> bool:
    """Whether the sensor has a whole number of counts in a turn, unlike a potentiometer."""
    if dataset.log.ours and rig.encoders:
        return rig.encoders.angle != "analog"
    return bool(dataset.samples and dataset.samples.scatter["angle"].clean)


def _held_out(solution: Solution) -> Iterator[Prediction]:
    """Each segment, by a fit that has not seen it. Only its initial state is its own."""
    sizes = [len(group.segments) for group in solution.groups]
    folds = np.split(np.arange(sum(sizes)) % FOLDS, np.cumsum(sizes)[:-1])
    unseen = sum(sizes) > 2  # one alone does not determine a model
    for fold in range(FOLDS):
        parts = [(g, own == fold) for g, own in zip(solution.groups, folds, strict=True)]
        rest = [group.only(~held) for group, held in parts if not held.all()]
        blind = replace(solution, groups=rest).descended(trials=4) if unseen else solution
        for group in (group.only(held) for group, held in parts if held.any()):
            model, segments = blind.model(group.log), group.segments
            group = group.solved(model)
            left, shares = segments.residuals(model, group.initial), group.unexplained(model)
            for i, real in enumerate(segments.real):
                time = segments.samples.time[segments.rows[i, real]]
                logged = segments.logged[i, real]
                simulated, quantity = logged + left[i, real], segments.quantity
                yield Prediction(group.log, quantity, time, logged, simulated, shares[i], unseen)


def _why_poor(
    dataset: Dataset, kind: type[Segments], own: list[Prediction], rig: Rig
) -> Exception | None:
    """A log is good if half of it is predicted, counted in segments or weighted by their motion.

    By count alone, a long quiet balance would outweigh a short swing. By motion alone, one sweep of
    a hand would outweigh a long balance. A few very close predictions are enough too.
    """
    shares, motions = np.transpose([(p.unexplained, p.logged.std()) for p in own])
    typical = min(float(np.median(shares)), quantile(shares, motions, 0.5), 1.0)
    if typical <= POOR or np.sum(shares <= CLOSELY) >= FOLDS:
        return None
    if dataset.log.ours:
        advice = "see that the belt is tight, the pole swings freely and no encoder slips"
    elif kind is PoleSegments:
        advice = "the pole must swing untouched, on a cart that is still or logged"
    else:
        advice = "check that --command names what the motor's driver was sent, with its sign"
    return RuntimeError(
        f"the fit is poor: it leaves {typical:.0%} of the {kind.quantity}'s motion in "
        f"{dataset.log.name} unexplained, and {POOR:.0%} is the most allowed; {advice}"
        f"{swapped(dataset.log, rig.axis)}"
    )


def _agrees_alone(dataset: Dataset, solution: Solution, rig: Rig, poor: bool) -> bool:
    """Fit a doubtful log by itself. It is left out if it shows another pole than the rest."""
    assert dataset.pole
    shared = solution.model().length
    doubtful = poor or abs(dataset.pole.length / shared - 1) > OTHER_POLE
    if not (doubtful and (alone := validated([replace(dataset, left_out={})], rig, PoleSegments))):
        return False
    length, error, _ = posterior_of([alone.solution]).parameter("length")
    if _differs(length, error, shared):
        why = (
            f"{dataset.log.name} shows a pole of {length:.3g} m, and other logs one of "
            f"{shared:.3g} m; fit it on its own if the rig was changed"
        )
        dataset.leave_out(ValueError(why))
    return True


def _other_pole(log: Log, group: Group, model: Model, rig: Rig) -> float | None:
    """Another length, if that closely predicts the segments which this model does not."""
    poor, samples = group.unexplained(model) > CLOSELY, group.segments.samples
    if not 2 < poor.sum() < len(poor) or samples.theta is None:
        return None
    rows = np.unique(group.segments.rows[poor])
    x = None if samples.x is None else samples.x[rows]
    rest = Log(log.name, samples.time[rows], x, samples.theta[rows], None, angle_zero=None)
    (dataset,) = datasets_of([rest], rig)
    if not dataset.pole or not _differs(dataset.pole.length, 0.0, model.length):
        return None
    other = validated([dataset], rig, PoleSegments)
    if not other or sum(p.unexplained <= CLOSELY for p in other.predictions) < FOLDS - 1:
        return None
    length, error, _ = posterior_of([other.solution]).parameter("length")
    return length if _differs(length, error, model.length) else None


def _differs(length: float, error: float, other: float) -> bool:
    return abs(length - other) > OTHER_POLE * other + SURELY * error


def _check_pole(dataset: Dataset, group: Group, solution: Solution, rig: Rig, poor: bool) -> None:
    """The log must show one pole, and through credible sensors."""
    assert dataset.pole
    log, model = dataset.log, solution.model(group.log)
    if rival := _other_pole(log, group, model, rig):
        why = (
            f"the segments of {log.name} disagree: some show a pole of {model.length:.3g} m, and "
            f"some one of {rival:.3g} m; log one pole, swinging untouched"
        )
        dataset.leave_out(RuntimeError(why), PoleSegments)
    if np.median(group.unexplained(model)) > 2 * POOR:
        # What does not fit says nothing of its sensors. But the first estimate takes any unit, and
        # so it shows if that is the cause.
        if dataset.pole.unexplained < POOR and not 1 / MISREAD < abs(dataset.pole.scale) < MISREAD:
            _check_scale(dataset, abs(dataset.pole.scale), rig)
        return
    _check_scale(dataset, abs(model.scale), rig)
    if log.ours and rig.encoders and _counts(dataset, rig) and abs(model.gain) > MISCOUNTED:
        stated = rig.encoders.counts_per_turn
        why = (
            f"{log.name} shows about {stated / (1 - model.gain):.0f} counts a turn, and "
            f"encoders.counts_per_turn says {stated:g}"
        )
        dataset.leave_out(ValueError(why), PoleSegments)
    error = max(abs(model.gain) / SCALE, *(abs(getattr(model, n)) / BEND for n in SENSOR[1:]))
    if error > ABSURD and not poor:  # a fit of nonsense bends the sensor too, to no avail
        why = (
            f"{log.name} fits only with an angle sensor that is bent or out of scale beyond "
            f"belief; {what_to_check(log, 'angle')}, and that nothing touches the pole"
        )
        dataset.leave_out(ValueError(why), PoleSegments)


def _check_scale(dataset: Dataset, scale: float, rig: Rig) -> None:
    """The pole must feel the motion that was logged. If an arm is a little off, it is corrected."""
    assert dataset.samples
    log, x, axis = dataset.log, dataset.samples.x, rig.axis
    off = abs(math.log(scale)) if dataset.angle_sign else 0.0
    if x is None or math.expm1(off) * np.ptp(x) <= LOOSE:
        return
    why = f"the pole swings as if the cart moved {scale:.3g} times as far as logged"
    if axis.radius:
        why += f", or arm.length were {scale * axis.radius:.3g} m and not {axis.radius:g}"
    why += f"; {what_to_check(log, 'position', 'angle')}"
    if off > (math.log(MISREAD) if axis.radius else 5 * SCALE):
        dataset.leave_out(ValueError(f"{log.name}: {why}; {other_kind(axis)}"))
    elif off > 2 * SCALE and not axis.radius:  # as a soft belt may do
        dataset.notes += [why] * (why not in dataset.notes)
