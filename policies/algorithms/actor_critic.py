"""One-step actor-critic (Sutton and Barto, 2018, section 13.5), with two small networks.

The actor gives the odds of pushing right rather than left, and the critic the value of a state.
After each step (their equations 13.12 to 13.14):

    δ = r + γ V(s′) − V(s),   w ← w + α_critic δ ∇V(s),   θ ← θ + α δ ∇ln π(a | s)

The stored policy is the actor's mean push, so it is smooth and has no randomness.
"""

from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from policies.algorithms import one_step
from policies.algorithms.learner import Checkpoint, Job
from policies.algorithms.mdp import Worlds
from policies.algorithms.one_step import OneStepSettings, StepSize
from policies.rules.network import Network, Perceptron, probability
from sim.jit import inline, kernel
from sim.rng import uniform


class Settings(OneStepSettings):
    alpha: StepSize = Field(default=0.0004, description="the actor's first step size")
    critic_ratio: StepSize = Field(default=30.0, description="the critic's step over the actor's")
    entropy: float = Field(
        default=0.01, ge=0, le=100, description="the worth of staying undecided, in steps' rewards"
    )
    centring: one_step.Centring = 2.0  # with less, some critics miss it and the cart drifts

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "kim": {
            **one_step.KIM,
            "episodes": 300,
            "episode_steps": 500,
            "alpha": 0.001,
            "alpha_end": 1.0,
            "critic_ratio": 5.0,
            "entropy": 0.0,
        }
    }


class Hyperparameters(NamedTuple):
    alpha: float
    alpha_end: float
    critic_ratio: float
    gamma: float
    entropy: float
    reward_size: float  # the actor takes δ in these units


def learn(job: Job[Settings]) -> Iterator[Checkpoint]:
    settings, worlds = job.settings, one_step.worlds_of(job)
    axes, force = one_step.axes_of(job.rig, settings.inputs), one_step.force_of(job.rig, settings)
    features = Network(output="odds", hidden=settings.hidden, axes=axes, actions=(-force, force))
    rng = np.random.default_rng(job.seed)
    actor, critic = features.rule(features.drawn(rng)), features.rule(features.drawn(rng))
    hyper = settings.record(Hyperparameters, reward_size=one_step.reward_size(settings))
    policy = features, actor.weights
    return one_step.checkpoints(worlds, settings.checkpoints, policy, _play, actor, critic, hyper)


@kernel
def _play(worlds: Worlds, actor: Perceptron, critic: Perceptron, hyper: Hyperparameters) -> None:
    while worlds.step():
        alpha = hyper.alpha * hyper.alpha_end ** worlds.progress()
        for i in worlds.playing():
            step = worlds.transition(i)
            before, after = actor.encode(step.before), actor.encode(step.after)
            if not worlds.is_first(i):
                future = 0.0 if step.failed else hyper.gamma * critic.output(after, 0.0)
                td_error = worlds.reward_of(i) + future - critic.output(before, 0.0)
                critic.backpropagate(before, 0.0, alpha * hyper.critic_ratio * td_error)
                advantage = td_error / hyper.reward_size
                slope = ascent(actor.output(before, 0.0), step.u > 0, advantage, hyper.entropy)
                actor.backpropagate(before, 0.0, alpha * slope)
            right = uniform(worlds.rng) < probability(actor.output(after, 0.0))
            worlds.apply(i, actor.actions[int(right)])


@inline
def ascent(odds: float, right: bool, advantage: float, entropy: float) -> float:
    """The slope of advantage · ln π(the choice) + entropy · H(π), against the log-odds."""
    p = probability(odds)
    return advantage * (right - p) - entropy * odds * p * (1 - p)
