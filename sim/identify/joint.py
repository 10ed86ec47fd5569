"""One model for all the logs that agree, in which only what they determine is left free."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sim.identify.evidence import SURELY, TOLERANCES, Evidence
from sim.identify.findings import Findings
from sim.identify.goodness import POOR, missed
from sim.identify.model import BEND, MOTOR, POLE, Model, model_of
from sim.identify.motor_survey import motor_values
from sim.identify.shooting import SAMPLE, Shots, Solution, solve
from sim.identify.stretches import Stretches
from sim.rig import Rig

MAX_STRETCHES = 160  # more take longer, and add less than the model's own faults take away
MIN_STRETCHES = 8  # that any log may give, however many logs there are
OTHER_POLE = 0.08  # a share of the length; a gentle swing on a sticky pivot may be off by less
NEEDED = 0.3  # larger errors, as a logarithm, that show a value to be needed
_FALLS_WITH = {
    "length": (*POLE, *BEND, "pole_mass"),
    "max_force": (*MOTOR, "pole_mass"),
    "dead_zone": ("dead_zone", "drop"),
}


@dataclass(frozen=True)
class Joint:
    solution: Solution
    fixed: dict[str, float]  # the standard errors of values that were found, but are no longer free


def solve_together(surveys: list[Findings], rig: Rig) -> tuple[Joint | None, list[Findings]]:
    """The fit, if anything is determined, and the surveys without what had to be left out."""
    surveys = _of_one_pole(surveys)
    while groups := _groups(surveys):
        model, free = _start(surveys)
        whole = solve([Shots(group, rig, model) for _, group in groups], rig, model, free, 3)
        share, owner, driven = max(_misses(whole, groups, surveys, rig))
        if share > POOR:
            surveys[owner] = _without(surveys[owner], driven, share)
            continue
        joint = _settle(whole, rig)
        if "max_force" in free and "max_force" not in joint.solution.free:
            why = "the motor cannot be fitted, since its commands are too few or too alike"
            surveys = [replace(s.noted(why), driven=None) if s.driven else s for s in surveys]
            continue
        if "length" in free and "length" not in joint.solution.free:
            why = _why_no_length(whole, rig)
            surveys = [s.noted(why) if s.carried else s for s in surveys]
        return (joint if {"length", "max_force"} & set(joint.solution.free) else None), surveys
    return None, surveys


def _of_one_pole(surveys: list[Findings]) -> list[Findings]:
    """Without any log whose pole is plainly not the one that most of them show."""
    poles = sorted((found for found in surveys if found.carried), key=lambda f: f.length_error)

    def agree(found: Findings, other: Findings) -> bool:
        allowed = OTHER_POLE * other.length + SURELY * found.length_error
        return not found.carried or abs(found.length - other.length) <= allowed

    usual = max(poles, key=lambda other: sum(agree(f, other) for f in poles), default=surveys[0])

    def refused(found: Findings) -> Findings:
        why = ValueError(
            f"{found.name} shows a pole of {found.length:.3g} m, but {usual.name} one of "
            f"{usual.length:.3g} m; fit it on its own if the rig was changed"
        )
        return found.without_anything(why)

    return [found if agree(found, usual) else refused(found) for found in surveys]


def _groups(surveys: list[Findings]) -> list[tuple[int, Stretches]]:
    """The stretches to fit, each with its survey's index. What is driven is not carried as well."""
    groups = []
    for owner, found in enumerate(surveys):
        carried = found.carried
        if found.driven and carried:
            carried = carried.only(~np.isin(carried.rows[:, 0], found.driven.rows[:, 0]))
        groups += [(owner, group) for group in (found.driven, carried) if group]
    return [(i, g.at_most(max(MIN_STRETCHES, MAX_STRETCHES // len(groups)))) for i, g in groups]


def _start(surveys: list[Findings]) -> tuple[Model, list[str]]:
    """A first model, from the logs that show the most, and the values to fit."""
    poles = [found for found in surveys if found.carried]
    motors = [found for found in surveys if found.driven]
    both = [found for found in motors if found.carried]
    model = max(both or motors or poles, key=lambda found: len(found.driven or ())).model
    free: list[str] = []
    if poles:
        pole = min(poles, key=lambda found: found.length_error).model
        model = model.but({name: getattr(pole, name) for name in POLE})
        free += POLE
        if all(found.bent for found in poles):
            free += BEND
    if motors:
        free += motor_values([found.driven for found in motors if found.driven])
    if both:
        free.append("pole_mass")
    return model.with_true_sensor()._replace(pull=0.0), free


def _misses(
    whole: Solution, groups: list[tuple[int, Stretches]], surveys: list[Findings], rig: Rig
) -> Iterator[tuple[float, int, bool]]:
    """What the model misses of each group, whose it is, and whether it is driven."""
    for shots, (owner, _) in zip(whole.shots, groups, strict=True):
        share, carried = missed(shots, whole.model), surveys[owner].carried
        if share > POOR and carried and not shots.driven:
            # With the driven stretches gone, little may be left but a hand lifting the pole.
            sample = Shots(carried.at_most(SAMPLE), rig, whole.model)
            sample.reweigh(whole.model)
            share = missed(sample, whole.model)
        yield share, owner, shots.driven


def _without(found: Findings, driven: bool, share: float) -> Findings:
    why = RuntimeError(
        f"the fit is poor: the model of all the logs misses {share:.0%} of the "
        f"{'cart' if driven else 'pole'}'s motion in {found.name}, and {POOR:.0%} is the "
        "most allowed"
    )
    # Even a miss in the pole may be the motor's doing, so that goes first.
    return found.without_motor(why) if found.driven else found.without_anything(why)


def _why_no_length(whole: Solution, rig: Rig) -> str:
    found = f"{whole.model.length:.3g} ± {whole.uncertainties(rig)['length']:.2g} m"
    return (
        f"the pole's length shows only as {found}, too roughly to replace the starting rig's "
        f"{rig.pole.length:.3g} m"
    )


def _settle(solution: Solution, rig: Rig) -> Joint:
    """Give up each value that the logs leave loose, and fit the others again.

    A standard error is only a slope, and is endless where any large value does equally well. So a
    value is given up only if the fit is then about as good.
    """
    fixed: dict[str, float] = {}
    needed: set[str] = set()
    while solution.free:
        evidence = Evidence(solution, rig)
        if evidence.determines("length"):  # holding a lesser value still must not undo that
            needed.add("length")
        if not (loose := evidence.to_pin(needed)):
            break
        fallen = {each for name in loose for each in _FALLS_WITH.get(name, [name])}
        free = [name for name in solution.free if name not in fallen]
        pinned = _pinned(solution.model, fallen, evidence, rig)
        simpler = solve([copy.copy(shots) for shots in solution.shots], rig, pinned, free)
        name = loose[0]
        optional = name not in ("length", "max_force", "delay") and not evidence.absent(name)
        if optional and _loss(solution, simpler, name) >= NEEDED:  # it may only have far to go
            simpler = solve(simpler.shots, rig, simpler.model, free, rounds=4)
        if not optional or _loss(solution, simpler, name) < NEEDED:
            fixed |= {name: evidence.errors[name] for name in loose if evidence.rules_out(name)}
            solution = simpler
        elif name == "dead_zone":  # left free, it would make the force as loose as itself
            fixed[name] = min(evidence.errors[name], solution.model.dead_zone)
            solution = replace(solution, free=tuple(free))
        else:
            needed.add(name)
    return Joint(solution, fixed)


def _loss(whole: Solution, simpler: Solution, name: str) -> float:
    """How much worse the fit is, as a logarithm, in the stretches that this value bears on."""
    bearing = np.concatenate([[s.driven or name in POLE] * len(s.stretches) for s in whole.shots])
    return float(np.mean((simpler.misfits() - whole.misfits())[bearing]))


def _pinned(model: Model, fallen: set[str], evidence: Evidence, rig: Rig) -> Model:
    """With the rig file's own value for each of these. A delay stays where it was found."""
    kept = (TOLERANCES.keys() & fallen) - {"delay"}
    model = model.but({name: getattr(model_of(rig), name) for name in kept})
    return model.but({name: evidence.kept(model, name) for name in kept})
