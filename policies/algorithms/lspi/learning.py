"""LSPI as a learner: where its first sample and weights come from, and what it offers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from policies.algorithms.learner import CRANE_TRIAL, Checkpoint, Job
from policies.algorithms.lspi.iteration import Experience, Iteration, iterate
from policies.algorithms.lspi.problem import mdp_of
from policies.algorithms.lspi.sampling import Simulated
from policies.algorithms.lspi.settings import COLLECTORS, Settings
from policies.algorithms.mdp import MDP
from policies.features.basis import LeftRight
from policies.rules.crane import Crane
from policies.rules.quadratic import Quadratic
from sim.dynamics import Floats
from sim.scales import scales_of

if TYPE_CHECKING:
    from policies.algorithms.lspi.offline import Recorded

__all__ = ["Settings", "learn"]


def learn(job: Job[Settings]) -> Iterator[Checkpoint]:
    settings, mdp = job.settings, mdp_of(job)
    if (job.logs or job.task == "crane") and (
        settings.features != "quadratic" or not settings.has_a_cost or settings.lambda_
    ):
        raise ValueError(
            "with recordings, or for a crane, features and reward must be quadratic and lambda 0"
        )
    sample = _first_sample(job, mdp)
    checkpoints = _checkpoints(job, mdp, sample, _balancing(job) if job.reward else None)
    if job.task == "crane":
        yield from (_as_crane(checkpoint, job) for checkpoint in checkpoints)
    elif isinstance(sample, Simulated):
        yield from checkpoints
    else:
        yield sample.for_the_estimator(list(checkpoints))


def _checkpoints(
    job: Job[Settings], mdp: MDP, first: Experience, start: Floats | None = None
) -> Iterator[Checkpoint]:
    settings, ranges = job.settings, scales_of(job.rig).ranges
    features = LeftRight() if settings.features == "thesis" else Quadratic(ranges=ranges)
    start = np.zeros(features.size) if start is None else start
    renewed = settings.samples == "renewed" and not job.logs

    def collect(weights: Floats, number: int) -> Simulated:
        return _simulated(job, mdp, [features.gains(weights)], number)

    def stats_of(step: Iteration) -> dict[str, float]:
        """They are of the new policy's episodes, if it has a say in any."""
        played = step.sample
        if not renewed and not job.logs:
            fresh = collect(step.weights, step.number)
            played = fresh if fresh.epsilon < 1 else played
        return {"iteration": step.number, "change": step.change, **played.stats()}

    for step in iterate(first, features, start, settings, collect if renewed else None):
        if _is_offered(step, job):
            progress = 1.0 if step.last else step.number / settings.iterations
            details = {f"first_{name}": np.array(value) for name, value in first.stats().items()}
            yield Checkpoint(features, step.weights, progress, stats_of(step), details)


def _as_crane(checkpoint: Checkpoint, job: Job[Settings]) -> Checkpoint:
    assert isinstance(checkpoint.features, Quadratic)
    gains = checkpoint.features.gains(checkpoint.weights)
    features = Crane.for_rig(job.rig, gains)
    return replace(checkpoint, features=features, weights=gains, trial=CRANE_TRIAL)


def _is_offered(step: Iteration, job: Job[Settings]) -> bool:
    """An early policy may have wild gains that win a trial in simulation and shake a real cart."""
    if job.reward:  # the user asked for the best under that reward
        return step.last
    return step.last or job.settings.offer_below is None or step.change < job.settings.offer_below


def _balancing(job: Job[Settings]) -> Floats | None:
    """The weights that our own reward gives, from which to begin on the user's.

    From a falling pole, a cost that minds the lean little would settle for letting it fall.
    """
    ours = replace(job, settings=Settings(), reward=None)
    mdp = mdp_of(ours)
    checkpoints = list(_checkpoints(ours, mdp, _first_sample(ours, mdp)))
    return checkpoints[-1].weights if checkpoints else None


def _first_sample(job: Job[Settings], mdp: MDP) -> "Simulated | Recorded":
    if not job.logs:
        return _simulated(job, mdp, COLLECTORS[job.settings.initial], 0)
    from policies.algorithms.lspi.offline import Recorded  # which loads much of scipy

    return Recorded(job.logs, job.rig, mdp.reward)


def _simulated(job: Job[Settings], mdp: MDP, gains: Sequence[Any], iteration: int) -> Simulated:
    settings, two_actions = job.settings, job.settings.features == "thesis"
    epsilon = settings.epsilon * settings.epsilon_decay**iteration
    return Simulated(mdp, gains, epsilon, two_actions, settings.episodes, job.seed, iteration)
