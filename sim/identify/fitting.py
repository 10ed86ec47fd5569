"""The fit: survey each log, solve for all together, and keep only what they determine."""

import math
from collections.abc import Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from sim.identify.estimates import KEYS, estimates
from sim.identify.findings import Findings
from sim.identify.joint import solve_together
from sim.identify.motor_survey import motor_values
from sim.identify.noise import sensor_noise
from sim.identify.result import Estimate, Fit
from sim.identify.shooting import Solution
from sim.identify.stretches import Stretches
from sim.identify.survey import survey
from sim.identify.validation import held_out, predict
from sim.log import Log
from sim.rig import MAX_DELAY, Rig

MAX_LOGS = 50

Changes = dict[str, float | int | str]


def fit(logs: Sequence[Log], rig: Rig) -> Fit:
    """`rig` gives the scale of mass, and every value that the logs do not determine.

    A log, or its pole or motor, that cannot be fitted is left out and named in `Fit.left_out`.
    If nothing remains, the first such reason is raised.
    """
    if not 1 <= len(logs) <= MAX_LOGS:
        raise ValueError(f"a fit takes from 1 to {MAX_LOGS} logs, not {len(logs)}")
    with threadpool_limits(1):
        joint, surveys = solve_together([survey(log, rig) for log in logs], rig)
        notes = [f"{log.name}: {note}" for log in logs for note in log.notes]
        notes += [note for found in surveys for note in found.notes]
        notes += _wiring_notes(logs, surveys)
        if joint is None:
            raise _failure(surveys, notes)
        values, derived = estimates(joint, rig, _sending_lag(logs))
        predictions = predict(joint.solution, rig, "pole.mass" in values)
    fitted = [shots.stretches for shots in joint.solution.shots]
    noises = sensor_noise(fitted, predictions, rig)
    keys = list(KEYS)
    if rig.motor.kind == "stepper":
        keys = [key for key in KEYS if key.startswith("pole.")]
        noises.pop("position_noise", None)  # a count of steps has none
        notes.append(
            "only the pole is fitted, since a stepper goes where it is told; its steps in a metre, "
            "and its limits of acceleration and speed, come from `cartpole calibrate`"
        )
    if rig.encoders:
        values |= {f"encoders.{name}": noise for name, noise in noises.items()}

    loop_changes, loop_notes = _loop_changes(joint.solution, derived.get("delay"), rig)
    changes = _changes(values, rig) | loop_changes
    notes += loop_notes
    if "pole.mass" not in values and {"pole.com", "motor.max_force"} <= values.keys():
        notes.append("the logs do not show the pole's pull on the cart; weigh it for pole.mass")
    if joint.fixed.get("dead_zone") and joint.solution.model.dead_zone:
        notes.append("the logs show a dead zone, but hardly its size; log commands of more sizes")
    notes += _bias_notes(surveys, derived | noises)
    undetermined = [key for key in keys if key not in values and key not in changes]
    stated = rig.values().get("encoders", {})
    undetermined += [f"encoders.{k}" for k in stated if k.endswith("_noise") and k not in noises]
    if "delay" not in derived:
        undetermined.append("loop.delay")
    left_out = [f"{part} is left out: {why}" for found in surveys for part, why in found.refusals]
    return Fit(
        rig=rig.changed(changes),
        changes=changes,
        values=values,
        derived=derived | noises,
        undetermined=undetermined,
        held_out=held_out(predictions),
        predictions=predictions,
        conventions=[found.conventions for found in surveys],
        left_out=left_out,
        notes=left_out + notes + _track_notes(fitted, rig),
    )


def _failure(surveys: list[Findings], notes: list[str]) -> Exception:
    if reasons := [why for found in surveys for _, why in found.refusals]:
        kind = ValueError if isinstance(reasons[0], ValueError) else RuntimeError
        return kind("\n".join(map(str, reasons)))
    why = "; ".join(notes) or "the motion is too slight or too uniform"
    return RuntimeError(
        f"the logs determine nothing: {why}. Log the pole swinging, and the cart under commands "
        "of several sizes"
    )


def _changes(values: dict[str, Estimate], rig: Rig) -> Changes:
    """A loss that neither the machine nor its file has stays unwritten."""
    written = {
        f"{t}.{key}"
        for t in ("cart", "pole", "motor", "encoders")
        for key in rig.values().get(t, ())
    }
    changes: Changes = {
        key: float(f"{found.value:.5g}")
        for key, found in values.items()
        if found.value or key in written
    }
    if "pole.mass" in changes and "pole.inertia" not in changes:
        changes["pole.inertia"] = rig.pole.inertia * values["pole.mass"].value / rig.pole.mass
    return changes


def _sending_lag(logs: Sequence[Log]) -> float:
    """Seconds from a command being sent to its being applied, in logs that hold both."""
    for log in logs:
        if log.u is not None and log.command is not None and np.nanstd(log.command) > 0:
            rows = len(log.u) - MAX_DELAY
            misses = [
                np.nanmean(np.abs(log.u[ticks : ticks + rows] - log.command[:rows]))
                for ticks in range(MAX_DELAY + 1)
            ]
            return float(np.argmin(misses) * np.nanmedian(np.diff(log.time)))
    return 0.0


def _loop_changes(
    solution: Solution, delay: Estimate | None, rig: Rig
) -> tuple[Changes, list[str]]:
    """The integrator and the delay, with notes on them. A board sets its own."""
    changes: Changes = {}
    notes: list[str] = []
    integrator, period = solution.model.integrator, rig.loop.period
    shown = any(
        len(shots.stretches.channels) == 2
        and (
            integrator == "rk4" or math.isclose(shots.stretches.runs.interval, period, rel_tol=0.01)
        )
        for shots in solution.shots
    )
    if shown and integrator != rig.loop.integrator and not rig.board:
        changes["loop.integrator"] = integrator
        notes.append(f"loop.integrator becomes {integrator}, which the logs follow best")
    if delay is None:
        return changes, notes
    ticks = min(max(round(delay.value / period), 0), MAX_DELAY)
    if not rig.board:
        changes["loop.delay"] = ticks
    elif ticks != rig.loop.delay:
        notes.append(f"loop.delay stays {rig.loop.delay}, which is set by the board")
    return changes, notes


def _wiring_notes(logs: Sequence[Log], surveys: list[Findings]) -> list[str]:
    """Logs of our own, which alone hold the command as sent, should need no sign turned."""
    return [
        f"{log.name}: an encoder or the motor is reversed; run `cartpole calibrate` again"
        for log, found in zip(logs, surveys, strict=True)
        if log.command is not None
        and -1 in (found.conventions.angle_sign, found.conventions.command_sign)
    ]


def _bias_notes(surveys: list[Findings], derived: dict[str, Estimate]) -> list[str]:
    """Faults that these logs cannot show, and that no standard error allows for."""
    notes = []
    motors = [found.driven for found in surveys if found.driven]
    if motors and "dead_zone" not in motor_values(motors):
        notes.append(
            "the commands are all of one size, so the force and the drag may be off by a quarter; "
            "log steps of several sizes"
        )
    analog = "angle_noise" in derived and derived["angle_noise"].value > 0
    if analog and "effective_length" in derived and not any(found.bent for found in surveys):
        notes.append(
            "the angle is noisy, as from an analog or magnetic sensor. If that is also bent, the "
            "length may be off by several percent; a pole that goes all the way round shows a bend"
        )
    return notes


def _track_notes(fitted: list[Stretches], rig: Rig) -> list[str]:
    covered = max(np.ptp(stretches.logged[..., 0]) for stretches in fitted)
    if covered <= 1.02 * rig.cart.travel:
        return []
    return [
        f"the cart covers {covered:.3g} m, but cart.travel is {rig.cart.travel:g} m; measure it"
    ]
