"""Sections 4 and 5 of Kim's report: actor-critic, and SARSA with function approximation.

Where the report leaves something open, this is our reading:

- The optimiser takes plain gradient steps, as in its equation 3.
- The actor and the critic have SARSA's 24 ReLU units, and Q-learning's γ of 0.99.
- SARSA has the reward of actor-critic, from which it was derived.
- The speeds have no bounds. They start within the bins' edges in table 2, and are not normalised.
- Actor-critic's shortened episodes last 500 steps.
- α and ε decay geometrically: ε across the range that it tried, and α to a tenth.
- It counts 9 polynomial weights, but prints 19 and 17. We use 17: eight an action, and a constant.
- Linear features get 50,000 episodes like the other arms, and not its 100,000.

One set of features does better than another if the middle halves of their seeds' best means do not
overlap. Forgetting is judged on means of 100 episodes. Rates and values of ε are compared by
Mann–Whitney tests at 5%.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from policies.algorithms.learner import Job, learner_of
from policies.studies.figures import band, boxes, curves
from policies.studies.runs import Result
from policies.studies.study import (
    Arm,
    Axes,
    Claim,
    Data,
    Figure,
    Study,
    all_smaller,
    quartiles,
    share,
)
from policies.studies.waits import WAIT, balancing, waits_of
from sim.dynamics import Floats

LEARNED = 100  # steps an episode: several times what a random policy manages
FORGOTTEN = 0.25  # of the best so far
FIGURE_3_EPISODES = 300
STEPS = "mean steps an episode"


def measure(job: Job[Any]) -> Result:
    checkpoints = list(learner_of(job.algorithm).learn(job))
    lengths = np.concatenate([checkpoint.details["steps"] for checkpoint in checkpoints])
    steps = np.array([checkpoint.stats["steps"] for checkpoint in checkpoints])
    successes = np.flatnonzero(lengths == job.settings.episode_steps)
    return {
        "best_steps": float(steps.max()),
        WAIT: float(successes[0] + 1) if successes.size else np.nan,
        "diverged": float(not np.isfinite(checkpoints[-1].weights).all()),
        **worst_fall(steps),
        "episode": [checkpoint.stats["episodes"] for checkpoint in checkpoints],
        "steps": steps.tolist(),
    }


def worst_fall(steps: Floats) -> dict[str, float]:
    """Where a learning curve that has reached LEARNED sinks furthest below its best so far."""
    best = np.maximum.accumulate(steps)
    learned = np.flatnonzero(best >= LEARNED)
    if not learned.size:
        return {"retained": np.nan, "trough": np.nan}
    worst = learned[np.argmin(steps[learned] / best[learned])]
    return {"retained": float(steps[worst] / best[worst]), "trough": float(steps[worst])}


def _outcome(data: Data, arm: str) -> str:
    diverged = int(data[arm]["diverged"].sum())
    return f"{arm}: {balancing(data[arm])}" + f", {diverged} diverge" * (diverged > 0)


def _actor_critic(alpha: float, critic_ratio: float = 5.0) -> Arm:
    length = {"episodes": 1000, "checkpoints": 100, "halt": False}
    return Arm("actor-critic", "kim", {**length, "alpha": alpha, "critic_ratio": critic_ratio})


RATES = {f"α={alpha:g}": _actor_critic(alpha) for alpha in (1e-3, 1e-2, 0.1, 1, 10, 100)}
REFERENCE, SLOWER, EQUAL, SWAPPED = "α=0.001", "α=0.0003", "equal rates", "actor faster"


def _actor_critic_claims(data: Data) -> Iterator[Claim]:
    waits = {arm: np.percentile(waits_of(data[arm]), 50, method="lower") for arm in data}
    early = waits_of(data[REFERENCE]) <= FIGURE_3_EPISODES
    yield Claim(
        "figure 3",
        f"a run can learn to balance within {FIGURE_3_EPISODES} episodes",
        f"{share(early)} do, at {REFERENCE}",
        bool(early.any()),  # the figure shows one example
    )
    yield Claim(
        "section 4",
        "every learning rate from 0.001 to 100 gives a successful policy",
        "; ".join(_outcome(data, arm) for arm in RATES),
        all(waits[arm] < np.inf for arm in RATES),
    )
    yield Claim(
        "section 4",
        "over that range, higher rates need fewer episodes",
        "the median seed needs "
        + ", ".join(f"{waits[arm]:.0f} at {arm}" for arm in (SLOWER, *RATES)).replace("inf", "∞"),
        all_smaller((waits_of(data[high]), waits_of(data[low])) for low, high in pairwise(RATES)),
    )
    ratios = REFERENCE, EQUAL, SWAPPED
    yield Claim(
        "section 4",
        "the critic should learn about 5 times as fast as the actor",
        "; ".join(_outcome(data, arm) for arm in ratios),
        all_smaller((waits_of(data[REFERENCE]), waits_of(data[arm])) for arm in (EQUAL, SWAPPED)),
    )


def _sarsa(approximator: str, alpha: float, **more: object) -> Arm:
    inputs = "raw" if approximator in ("linear", "polynomial") else "bounds"
    chosen = {"approximator": approximator, "inputs": inputs, "alpha": alpha, "checkpoints": 500}
    return Arm("sarsa", "kim", {**chosen, **more})


CONSTANT = {
    f"α={alpha:g} ε={epsilon:g}": _sarsa(
        "linear", alpha, epsilon=epsilon, alpha_end=1.0, epsilon_end=1.0
    )
    for alpha in (1e-3, 1, 1e3)
    for epsilon in (1e-3, 1)
}
DECAYING = {
    "linear": _sarsa("linear", 1e-3),
    "polynomial": _sarsa("polynomial", 1e-3),
    "network": _sarsa("network", 1e-3),
    "slow network": _sarsa("network", 3e-4),
    "radial": _sarsa("radial", 1.0, epsilon=0.1),
    "tiles": _sarsa("tiles", 0.3, epsilon=0.1),
}


def _beats_linear(data: Data, arm: str) -> bool:
    """Whether the middle half of its seeds lies above that of the linear features."""
    ours, linear = data[arm]["best_steps"], data["linear"]["best_steps"]
    return bool(np.percentile(ours, 25) > np.percentile(linear, 75))


def _against_linear(data: Data, arm: str) -> str:
    ours, linear = quartiles(data[arm]["best_steps"]), quartiles(data["linear"]["best_steps"])
    return f"{_outcome(data, arm)}; at best {ours} steps an episode, against {linear}"


def _sarsa_claims(data: Data) -> Iterator[Claim]:
    linear = [*CONSTANT, "linear"]
    balanced = np.isfinite([waits_of(data[arm]) for arm in linear])
    yield Claim(
        "section 5",
        "linear features never succeed, for α from 0.001 to 1,000 and ε from 0.001 to 1",
        f"{balanced.sum()} of {balanced.size} runs balance in "
        f"{max(np.nanmax(data[arm]['episode']) for arm in linear):,.0f} episodes; "
        f"{sum(data[arm]['diverged'].sum() for arm in linear):.0f} diverge",
        not balanced.any(),
    )
    exploring, greedy = (data[arm]["best_steps"] for arm in ("α=0.001 ε=1", "α=0.001 ε=0.001"))
    yield Claim(
        "figure 4",
        "with linear features a large ε does better than a small one",
        f"at best {quartiles(exploring)} steps an episode at ε=1, {quartiles(greedy)} at ε=0.001",
        all_smaller([(greedy, exploring)]),
    )
    for arm, published, better in (
        ("polynomial", "polynomial features are no great improvement on linear ones", False),
        ("network", "the 24-unit network does better than linear features", True),
        ("radial", "a radial basis should do better than linear features (not tried)", True),
        ("tiles", "coarse coding should do better than linear features (not tried)", True),
    ):
        holds = _beats_linear(data, arm) == better
        yield Claim("section 5", published, _against_linear(data, arm), holds)
    yield from _forgetting_claims(data)


def _forgetting_claims(data: Data) -> Iterator[Claim]:
    usual, slow = data["network"]["retained"], data["slow network"]["retained"]
    forgot = usual < FORGOTTEN
    troughs = data["network"]["trough"][forgot]
    yield Claim(
        "figure 5",
        "some runs of the network learn, and then suddenly forget",
        f"{share(forgot)} pass {LEARNED} steps an episode and then fall under {FORGOTTEN:.0%} of "
        f"their best; steps an episode at the bottom: {quartiles(troughs)}",
        bool(forgot.any()) if np.isfinite(usual).any() else None,
    )
    usual, slow = usual[np.isfinite(usual)], slow[np.isfinite(slow)]
    yield Claim(
        "section 5",
        "a low learning rate lessens the forgetting",
        f"the % of its best that a run keeps in its worst fall: {quartiles(100 * slow)} for the "
        f"slow network, against {quartiles(100 * usual)}",
        all_smaller([(usual, slow)]),
    )


def _draw_learning(axes: Axes, data: Data) -> None:
    """A run ends when it succeeds, so each line ends when half of its runs have."""
    for arm in DECAYING:
        running = np.isfinite(data[arm]["steps"]).mean(axis=0) >= 0.5
        band(axes, data[arm]["episode"][:, running], data[arm]["steps"][:, running], arm)
    axes.set(xlabel="episode", ylabel=STEPS, yscale="log")


def _draw_forgetting(axes: Axes, data: Data) -> None:
    """The report's figure 5 is one run, so these are the three that fall the furthest."""
    arm = data["network"]
    for seed in np.argsort(arm["retained"])[:3]:
        axes.plot(arm["episode"][seed], arm["steps"][seed], label=f"network, seed {seed}")
    axes.set(xlabel="episode", ylabel=STEPS, yscale="log")


STUDIES = {
    "actor-critic": Study(
        summary="Kim's figure 3: actor-critic, and the learning rates of its two networks",
        rig="kim",
        arms={
            SLOWER: _actor_critic(3e-4),
            **RATES,
            EQUAL: _actor_critic(1e-3, 1.0),
            SWAPPED: _actor_critic(5e-3, 0.2),
        },
        figures=[
            curves("steps", STEPS, x="episode", arms=(REFERENCE, SLOWER, EQUAL, SWAPPED)),
            boxes("best_steps", f"highest {STEPS}", log=True),
        ],
        claims=_actor_critic_claims,
        measure=measure,
    ),
    "sarsa": Study(
        summary="Kim's figures 4 and 5: SARSA with five approximators, and forgetting",
        rig="kim",
        arms={**CONSTANT, **DECAYING},
        figures=[
            Figure("steps", _draw_learning),
            Figure("forgetting", _draw_forgetting),
        ],
        claims=_sarsa_claims,
        measure=measure,
    ),
}
