"""A controller from another program becomes a policy, and is judged as a learned one is."""

from dataclasses import replace

from policies.evaluation import final_score
from policies.features.base import Features
from policies.policy import Policy
from policies.rollout import Progress
from sim.dynamics import Floats
from sim.rig import Rig
from sim.tasks import TaskName

IMPORTED = "imported"  # in place of an algorithm's name


def judged(
    features: Features,
    weights: Floats,
    rig: Rig,
    task: TaskName = "balance",
    progress: Progress = lambda _: None,
) -> Policy:
    policy = Policy(IMPORTED, task, rig, features, weights)
    return replace(policy, evaluation=final_score(policy, progress))
