"""Our own study: how each paper's policy bears what a physical rig adds to a simulation."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from policies import training
from policies.algorithms.learner import Job, learner_of
from policies.evaluation import evaluate
from policies.policy import Policy
from policies.rules.gains import Gains
from policies.studies.figures import curves
from policies.studies.runs import Result
from policies.studies.study import Arm, Claim, Data, Study, quartiles

EPISODES = 48  # for each seed and level

# Each is raised alone. The claims are judged at the second level, which a good rig has.
LEVELS: dict[str, tuple[float, ...]] = {
    "lag": (0, 1, 2, 3, 4),
    "spread": (0.0, 0.15, 0.3, 0.45, 0.6),
    "push": (0.0, 0.3, 1.0, 2.0, 3.0),
}
LABELS = {
    "lag": "ticks of delay that the policy does not know of",
    "spread": "spread of masses, lengths and forces",
    "push": "strongest push, as a fraction of what the motor can catch",
}


def trained(job: Job[Any]) -> Result:
    return _under_hardships(training.run(job))


def as_published(job: Job[Any]) -> Result:
    """The policy that a paper would show: the last of those with the longest episodes."""
    best, longest = Policy(job.algorithm, job.task, job.rig, Gains(), np.zeros(4)), 0.0
    for checkpoint in learner_of(job.algorithm).learn(job):
        if checkpoint.stats["steps"] >= longest and np.isfinite(checkpoint.weights).all():
            best = replace(best, features=checkpoint.features, weights=checkpoint.weights.flatten())
            longest = checkpoint.stats["steps"]
    return _under_hardships(best)


def _under_hardships(policy: Policy) -> Result:
    """The percentage of episodes that succeed, at each level of each hardship."""
    calm = evaluate(policy, episodes=EPISODES)
    result: Result = {"best_steps": calm.mean_steps, **LEVELS}
    for name, levels in LEVELS.items():
        hardships: list[dict[str, Any]] = [{name: level} for level in levels[1:]]
        trials = [calm, *(evaluate(policy, episodes=EPISODES, **each) for each in hardships)]
        result[f"{name}_success"] = [100 * trial.success_rate for trial in trials]
    return result


def claims(data: Data) -> Iterator[Claim]:
    for arm, columns in data.items():
        scores = {"calm": columns["lag_success"][:, 0]}
        scores |= {f"{n} {LEVELS[n][1]:g}": columns[f"{n}_success"][:, 1] for n in LEVELS}
        yield Claim(
            "ours",
            f"{arm} succeeds in {training.PASS_MARK:.0%} of episodes under each mild hardship",
            ", ".join(f"{name}: {quartiles(values)}%" for name, values in scores.items()),
            all(np.median(values) >= 100 * training.PASS_MARK for values in scores.values()),
        )


STUDIES = {
    "sim-to-real": Study(
        "Each paper's policy beside our defaults and LQR, under delay, spread and pushes",
        "kim",
        {
            "thesis lspi": Arm("lspi", "thesis", measure=as_published),
            **{
                f"kim {name}": Arm(name, "kim", measure=as_published)
                for name in ("q-learning", "actor-critic", "sarsa")
            },
            **{name: Arm(name) for name in ("lspi", "q-learning", "lqr")},
        },
        [curves(f"{n}_success", "% of episodes that succeed", n, LABELS[n]) for n in LEVELS],
        claims,
        trained,
    )
}
