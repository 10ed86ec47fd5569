"""Semi-gradient SARSA (Sutton and Barto, 2018, section 10.1), with a choice of approximators.

After each step, with a′ the ε-greedy action that will really be taken (their equation 10.2, and
equation 3 of Kim's report):

    w ← w + α (r + γ Q(s′, a′) − Q(s, a)) ∇Q(s, a)

Both α and ε decay geometrically.
"""

from collections.abc import Iterator
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field

from policies.algorithms import learner, one_step
from policies.algorithms.learner import Checkpoint, Job
from policies.algorithms.mdp import Worlds
from policies.algorithms.one_step import Fraction, OneStepSettings, StepSize
from policies.features.base import Actions, ActionValues, greedy
from policies.features.basis import Basis
from policies.features.tiles import Tiles
from policies.rules.network import Network
from sim.dynamics import Floats
from sim.jit import kernel
from sim.rig import Rig
from sim.rng import choice, uniform

# The first step size, unless one is set. It is smaller where the gradient is longer.
ALPHAS = {"linear": 0.01, "polynomial": 0.01, "network": 0.02, "radial": 1.0, "tiles": 0.3}


class Settings(OneStepSettings):
    approximator: Literal["linear", "polynomial", "network", "radial", "tiles"] = Field(
        default="radial", description="what stands for Q(s, a)"
    )
    actions: Actions = Field(
        default=(-1.0, -0.3, 0.3, 1.0), description="the commands, as fractions of `force`"
    )
    alpha: StepSize | None = Field(default=None, description="the first step size")
    epsilon: learner.Epsilon = 0.15
    epsilon_end: Fraction = Field(default=0.5, description="the last ε over the first")

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "kim": {
            **one_step.KIM,
            "episodes": 50_000,
            "episode_steps": 10_000,
            "approximator": "network",
            "actions": (-1.0, 1.0),
            "alpha": 0.001,
            "epsilon": 1.0,
            "epsilon_end": 0.001,
        }
    }


class Hyperparameters(NamedTuple):
    alpha: float
    alpha_end: float
    epsilon: float
    epsilon_end: float
    gamma: float


def learn(job: Job[Settings]) -> Iterator[Checkpoint]:
    settings, worlds = job.settings, one_step.worlds_of(job)
    features, weights = _untrained(job.rig, settings, np.random.default_rng(job.seed))
    hyper = settings.record(Hyperparameters, alpha=settings.alpha or ALPHAS[settings.approximator])
    q, chosen = features.rule(weights), np.zeros(worlds.width, np.int64)
    policy = features, weights
    return one_step.checkpoints(worlds, settings.checkpoints, policy, _play, q, hyper, chosen)


@kernel
def _play(worlds: Worlds, q: ActionValues, hyper: Hyperparameters, chosen: np.ndarray) -> None:
    """`chosen` holds each world's last action."""
    while worlds.step():
        alpha = hyper.alpha * hyper.alpha_end ** worlds.progress()
        epsilon = hyper.epsilon * hyper.epsilon_end ** worlds.progress()
        for i in worlds.playing():
            step, reward = worlds.transition(i), worlds.reward_of(i)
            after = q.encode(step.after)
            if uniform(worlds.rng) < epsilon:
                next_action = choice(worlds.rng, len(q.actions))
                next_value = q.value(after, next_action)
            else:
                next_action, next_value = greedy(q, after)

            if not worlds.is_first(i):
                before, action = q.encode(step.before), chosen[i]
                target = reward if step.failed else reward + hyper.gamma * next_value
                q.gradient_step(before, action, alpha * (target - q.value(before, action)))
            chosen[i] = next_action
            worlds.apply(i, q.actions[next_action])


def _untrained(
    rig: Rig, settings: Settings, rng: np.random.Generator
) -> tuple[Network | Tiles | Basis, Floats]:
    axes, force = one_step.axes_of(rig, settings.inputs), one_step.force_of(rig, settings)
    actions = tuple(force * fraction for fraction in settings.actions)
    features: Tiles | Basis
    match settings.approximator:
        case "network":
            network = Network(output="value", hidden=settings.hidden, axes=axes, actions=actions)
            return network, network.drawn(rng)
        case "tiles":
            features = Tiles(scales=one_step.near_scales(rig), counts=(4, 4, 4, 4), actions=actions)
        case "linear":
            features = Basis(terms="joined", axes=axes, actions=actions)
        case terms:
            features = Basis(terms=terms, axes=axes, actions=actions)
    return features, rng.uniform(-1e-3, 1e-3, features.size)
