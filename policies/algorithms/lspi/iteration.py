"""Least-squares policy iteration (Lagoudakis and Parr, 2003).

Each iteration evaluates the greedy policy on a sample of transitions with LSTDQ, and the weights
found give the next greedy policy. By default the values are quadratic and the command continuous.
The preset `thesis` is Panyakaew's (2019): two actions, eight features and a shaped reward.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from policies.algorithms import learner
from policies.algorithms.learner import BaseSettings, Checkpoint, Job
from policies.algorithms.lspi.fitted_reward import fitted
from policies.algorithms.lspi.lstdq import Rows, Sums, summed, within_reach
from policies.algorithms.lspi.sampling import Simulated, Transitions
from policies.algorithms.mdp import MDP, bare
from policies.algorithms.own_reward import OWN
from policies.features.basis import LeftRight
from policies.rules.quadratic import Quadratic, has_peak
from sim.actuators import actuator_of
from sim.dynamics import Floats, State
from sim.guard import guard_of
from sim.lanes import chain_of
from sim.rewards import QuadraticCost, Reward, ThesisReward
from sim.rig import Rig
from sim.scales import scales_of
from sim.starts import Box
from sim.tasks import task_of

if TYPE_CHECKING:
    from policies.algorithms.lspi.offline import Recorded

START = 0.25  # of the rig's ranges. Farther out the plant is not linear enough for quadratics
NEARER = 0.1  # of that, for a user's reward: the plant's curvature would swamp its smallest terms
HIGH_FRICTION = 0.15  # of the motor's force. If friction takes more, effort is made cheaper
FIRMEST = 0.8  # the least share of its range that friction leaves to x, in the cost
RETURN = 0.5  # of the guard's coasting time: the least in which the cart returns to the centre
MAX_SAMPLE = 10**9  # transitions

# The gains of the policies that share the first sample. The thesis's good weights, printed as
# (−1, −1, −1, −1, 1, 1, 1, 1), push toward the sum of the four state variables.
COLLECTORS = {
    "random": [(0, 0, 0, 0)],
    "good": [(1, 1, 1, 1)],
    "bad": [(-1, -1, -1, -1)],
    "mixed": [(1, 1, 1, 1), (-1, -1, -1, -1)],
    "good-angle": [(0, 0, 1, 1)],
    "bad-angle": [(0, 0, -1, -1)],
    "mixed-angle": [(0, 0, 1, 1), (0, 0, -1, -1)],
}
Collector = Literal["random", "good", "bad", "mixed", "good-angle", "bad-angle", "mixed-angle"]


class Settings(BaseSettings):
    features: Literal["quadratic", "thesis"] = Field(
        default="quadratic", description="quadratic with any command, or the thesis's eight"
    )
    reward: Literal["quadratic", "R1", "R2", "R3", "R4", "R5", "R6", "own"] = Field(
        default="quadratic", description="a quadratic cost, or the thesis's R1 to R6"
    )
    effort: float = Field(
        default=0.3, gt=0, le=1e6, description="the cost of u², which high friction lowers"
    )
    gamma: learner.Gamma = 0.998
    cautious: bool = Field(
        default=True, description="lower the discount while the policy's cost would be infinite"
    )
    lambda_: learner.Lambda = 0.0
    iterations: learner.Iterations = 30
    threshold: float = Field(
        default=0.01, ge=0, description="stop once the weights change by less than this fraction"
    )
    offer_below: float | None = Field(
        default=0.2, ge=0, description="try a policy only once they change by less than this"
    )
    samples: Literal["fixed", "renewed"] = Field(
        default="fixed", description="keep the first sample, or collect one with each new policy"
    )
    initial: Collector = Field(
        default="random", description="the policy that collects the first sample"
    )
    episodes: learner.Episodes = 1000  # in each sample
    episode_steps: learner.EpisodeSteps = 1
    start_range: learner.StartRange = None
    epsilon: learner.Epsilon = 1.0
    epsilon_decay: float = Field(default=1.0, ge=0, le=1, description="ε's factor an iteration")

    learns_from_logs: ClassVar[bool] = True
    # One term of a user's cost may dwarf the rest, whose weights then settle unnoticed.
    own_reward: ClassVar[dict[str, Any] | None] = {"threshold": 1e-7, "iterations": 100}
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "thesis": {
            "features": "thesis",
            "reward": "R3",
            "gamma": 0.9,
            "cautious": False,
            "iterations": 200,
            "threshold": 0.0,
            "offer_below": None,
            "samples": "renewed",
            "episodes": 100,
            "episode_steps": 6000,
            "start_range": 0.05,
            "epsilon": 0.0,
        }
    }

    @field_validator("reward", mode="before")
    @classmethod
    def _any_case(cls, name: object) -> object:
        return name.upper() if isinstance(name, str) and len(name) == 2 else name

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if self.episodes * self.episode_steps > MAX_SAMPLE:
            raise ValueError(f"episodes × episode_steps must be at most {MAX_SAMPLE:,}")
        return self

    @model_validator(mode="after")
    def _suits_the_reward(self) -> Self:
        if self.reward == OWN and self.features != "quadratic":
            raise ValueError("features must be quadratic, for a reward of your own")
        return self

    @property
    def has_a_cost(self) -> bool:
        """Whether the reward is a quadratic one, which is never above 0."""
        return self.reward in ("quadratic", OWN)


class Experience(Protocol):
    def __iter__(self) -> Iterator[Transitions]: ...

    def stats(self) -> dict[str, float]: ...


def learn(job: Job[Settings]) -> Iterator[Checkpoint]:
    settings, mdp = job.settings, mdp_of(job)
    if job.logs and (
        settings.features != "quadratic" or not settings.has_a_cost or settings.lambda_
    ):
        raise ValueError("with recordings, features and reward must be quadratic and lambda 0")
    sample = _first_sample(job, mdp)
    checkpoints = iterate(job, mdp, sample, _balancing(job) if job.reward else None)
    if isinstance(sample, Simulated):
        yield from checkpoints
    else:
        yield sample.for_the_estimator(list(checkpoints))


def iterate(
    job: Job[Settings], mdp: MDP, sample: Experience, start: Floats | None = None
) -> Iterator[Checkpoint]:
    """Figure 2.4 of the thesis. The policy is always the one that is greedy in Q = weights · φ."""
    settings, ranges = job.settings, scales_of(job.rig).ranges
    features = LeftRight() if settings.features == "thesis" else Quadratic(ranges=ranges)
    weights = np.zeros(features.size) if start is None else start
    sums = lstdq_sums(sample, features, weights, settings)
    details = {f"first_{name}": np.array(value) for name, value in sample.stats().items()}

    for iteration in range(1, settings.iterations + 1):
        previous, weights = weights, sums.solve()  # w = A⁻¹ b, which improves the policy
        change = float(np.linalg.norm(weights - previous) / (np.linalg.norm(weights) or 1.0))
        if not np.isfinite(change):
            return

        played = sample  # the stats are of the new policy's episodes, if it has a say in any
        if not job.logs:
            fresh = _simulated(job, mdp, [features.gains(weights)], iteration)
            sample = fresh if settings.samples == "renewed" else sample
            played = fresh if fresh.epsilon < 1 else sample
        sums = lstdq_sums(sample, features, weights, settings)

        last = change < settings.threshold or iteration == settings.iterations
        # An early policy may have wild gains that win a trial in simulation and shake a real cart.
        near = settings.offer_below is None or change < settings.offer_below
        if last or (near and not job.reward):  # the user asked for the best under that reward
            stats = {"iteration": iteration, "change": change, **played.stats()}
            progress = 1.0 if last else iteration / settings.iterations
            yield Checkpoint(features, weights, progress, stats, details)
        if last:
            return


def lstdq_sums(
    sample: Experience, features: Quadratic | LeftRight, weights: Floats, settings: Settings
) -> Sums:
    """LSTDQ's A and b, for the policy that is greedy in these weights."""

    def rows() -> Iterator[Rows]:
        for t in sample:
            phi = features.phi(t.before, t.u)
            phi_next = features.phi(t.after, features.greedy(weights, t.after))
            # Under a cost, a failure that ended all costs would be worth seeking.
            terminal = t.failed & (not settings.has_a_cost)
            yield Rows(phi, phi_next, t.reward, terminal, t.last, t.world)

    if not settings.cautious:
        return summed(rows(), features.size, settings.gamma, settings.lambda_)
    now, whole = (summed(rows(), features.size, gamma, settings.lambda_) for gamma in (0, 1))
    # Errors grow with the horizon. If they leave Q with no best command, a shorter one is tried.
    for share in (1.0, 0.99, 0.97, 0.9, 0.7):
        sums = within_reach(now, whole, share * settings.gamma)
        if settings.features != "quadratic" or has_peak(sums.solve()):
            break
    return sums


def mdp_of(job: Job[Settings]) -> MDP:
    settings, ranges, chain = job.settings, scales_of(job.rig).ranges, bare(chain_of(job.rig))
    task = task_of("balance", job.rig)._replace(steps=settings.episode_steps)
    ours = QuadraticCost(_cost_ranges(ranges, job.rig), settings.effort * _easing(job.rig))
    reward: Reward = ours
    sizes = State(*(settings.start_range or [START * size for size in ranges]))
    if job.reward:
        reward = fitted(job.reward, sizes, ours)
        sizes = State(*(NEARER * size for size in sizes))
    elif settings.reward != "quadratic":
        reward = ThesisReward(int(settings.reward[1:]), task.half_travel)
    # Coulomb friction's jump at rest is beyond both kinds of features, and would only bend the
    # fit. The trials that choose among the checkpoints have it.
    smooth = chain._replace(physics=chain.physics.smooth())
    return MDP(smooth, Box(sizes), reward, task)


def _easing(rig: Rig) -> float:
    """A pole leans until its command beats friction, so much friction needs higher gains."""
    return float((HIGH_FRICTION / max(actuator_of(rig).dead_band, HIGH_FRICTION)) ** 1.5)


def _cost_ranges(ranges: State, rig: Rig) -> State:
    """The cost brings the cart back to the centre in about √(x / g θ), since ẍ = g θ.

    With friction it wanders as far as it takes x to beat that, so x counts for more. But the guard
    cuts off a cart that hurries back faster than it could coast to rest.
    """
    firm = ranges.x * max(1 - 3 * actuator_of(rig).dead_band, FIRMEST)
    time = RETURN * guard_of(rig).brake.coasting
    return ranges._replace(x=max(firm, rig.gravity * ranges.theta * time**2))


def _balancing(job: Job[Settings]) -> Floats | None:
    """The weights that our own reward gives, from which to begin on the user's.

    From a falling pole, a cost that minds the lean little would settle for letting it fall.
    """
    ours = replace(job, settings=Settings(), reward=None)
    mdp = mdp_of(ours)
    checkpoints = list(iterate(ours, mdp, _first_sample(ours, mdp)))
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
