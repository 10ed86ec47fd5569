"""The experiments that every controller is put through, and what is measured in them."""

import bisect
import math
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import binomtest

from controller.comparison.trial import Cue, Trace, simulate
from controller.loop.pilots.target import Target
from policies.evaluation import evaluate
from policies.policy import Policy
from policies.python_controller import PythonController
from policies.rollout import Progress
from policies.rules import kinds
from sim.dynamics import State
from sim.rig import FALLEN, Rig

Contender = Policy | PythonController

LEAD_IN = 1.0  # s of balancing before the step or the push
AFTER_STEP, AFTER_PUSH, SWING = 10.0, 5.0, 15.0  # s; the first from the reference's arrival
BAND, BAND_SHARE = 0.02, 0.1  # settled is within so many m, and within that share of the step
STAYS = 5.0  # s for which it must be seen to stay there: friction makes a cart wander slowly
HARDEST_PUSH, PUSH_RESOLUTION = 5.12, 0.01
NEARLY_HANGING = State(0.0, 0.0, math.pi - 0.01, 0.0)


@dataclass(frozen=True, kw_only=True)
class Experiments:
    rig: Rig
    task: str  # of the episodes that are counted
    step: float  # m
    push: float
    spread: float
    episodes: int
    seed: int

    def __post_init__(self) -> None:
        Target(self.rig).check(self.step)
        if abs(self.step) < 0.001:
            raise ValueError(f"step is in metres, and at least 0.001, not {self.step}")
        if not abs(self.push) <= HARDEST_PUSH:
            raise ValueError(f"push must be within ±{HARDEST_PUSH}, not {self.push}")

    @property
    def band(self) -> float:
        return min(BAND, BAND_SHARE * abs(self.step))

    def ticks(self, seconds: float) -> int:
        return math.ceil(seconds / self.rig.loop.period)


class Result(NamedTuple):
    measures: dict[str, Any]
    traces: dict[str, Trace]  # by experiment


def measure(contender: Contender, plan: Experiments, progress: Progress = lambda _: None) -> Result:
    score = evaluate(
        contender,
        plan.rig,
        task=plan.task,
        episodes=plan.episodes,
        seed=plan.seed,
        spread=plan.spread,
        progress=progress,
    )
    interval = binomtest(score.successes, score.episodes).proportion_ci(0.95, method="wilson")
    controller = as_controller(contender)
    traces = controller.watched(partial(_traces, controller, plan))
    measures = {
        "episodes": score.episodes,
        "successes": score.successes,
        "success_interval": [float(interval.low), float(interval.high)],
        "median_rise_s": score.median_rise_s if plan.task == "swing-up" else None,
        **step_response(traces["step"], plan.step, plan.band),
        "largest_push": controller.watched(partial(largest_push, controller, plan)),
    }
    return Result(measures, traces)


def as_controller(contender: Contender) -> PythonController:
    if isinstance(contender, Policy):
        return PythonController(lambda s: kinds.act(contender.rule, State(*s)), contender.id)
    return contender


def step_response(trace: Trace, step: float, band: float) -> dict[str, Any]:
    """Overshoot is a share of the step, and effort is the RMS command. None is "it did not"."""
    if trace.failure:
        unknown = dict.fromkeys(("settling_s", "final_error", "overshoot", "effort"))
        return {"step_failure": trace.failure, **unknown}
    after = trace.target != 0
    time, error = trace.time[after] - trace.time[after][0], trace.x[after] - step
    last_outside = round(float(time[abs(error) > band].max(initial=0.0)), 6)
    final_error = float(abs(error[time > time[-1] - STAYS]).max())
    return {
        "step_failure": None,
        "settling_s": last_outside if final_error <= band else None,
        "final_error": final_error,
        "overshoot": float((error / step).max(initial=0.0)),
        "effort": math.sqrt(np.mean(trace.u[after] ** 2)),
    }


def largest_push(controller: PythonController, plan: Experiments) -> float:
    """The hardest tap that it survives from either side, by bisection."""

    def survives(strength: float) -> bool:
        traces = (pushed(controller, plan, side * strength) for side in (1, -1))
        return all(not trace.failure and abs(trace.theta[-1]) < FALLEN for trace in traces)

    steps = round(HARDEST_PUSH / PUSH_RESOLUTION)
    hardest_first = [n * PUSH_RESOLUTION for n in reversed(range(steps))]
    first = bisect.bisect_left(hardest_first, True, hi=steps - 1, key=survives)  # or the last, 0
    return round(hardest_first[first], 6)


def pushed(controller: PythonController, plan: Experiments, strength: float) -> Trace:
    calm = Cue(controller.begin(plan.rig))
    before, after = [calm] * plan.ticks(LEAD_IN), [calm] * plan.ticks(AFTER_PUSH)
    return simulate(plan.rig, [*before, calm._replace(tap=strength), *after])


def stepped(controller: PythonController, plan: Experiments) -> Trace:
    calm = Cue(controller.begin(plan.rig))
    seconds = abs(plan.step) / Target(plan.rig).speed + AFTER_STEP
    moved = [calm._replace(target=plan.step)] * plan.ticks(seconds)
    return simulate(plan.rig, [calm] * plan.ticks(LEAD_IN) + moved)


def _traces(controller: PythonController, plan: Experiments) -> dict[str, Trace]:
    traces = {"step": stepped(controller, plan), "push": pushed(controller, plan, plan.push)}
    if plan.task == "swing-up":
        cues = [Cue(controller.begin(plan.rig))] * plan.ticks(SWING)
        traces["swing-up"] = simulate(plan.rig, cues, NEARLY_HANGING, plan.task)
    return traces
