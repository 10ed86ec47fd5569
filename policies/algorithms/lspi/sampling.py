"""LSPI's samples from the simulator.

A sample is a recipe and is never stored: the same seed gives the same transitions again.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from policies.algorithms.mdp import MDP, Worlds
from policies.rules.gains import Feedback
from sim.arithmetic import clamp, sign
from sim.dynamics import Floats, as_state
from sim.jit import kernel
from sim.lanes import LANES
from sim.rng import seeded, uniform, within
from sim.tasks import ENDINGS

_CHUNK = 8192  # transitions at a time: few enough to stay in the cache


class Transitions(NamedTuple):
    """A row for each."""

    before: Floats
    u: Floats
    reward: Floats
    after: Floats
    failed: NDArray[np.bool_]
    last: NDArray[np.bool_]  # of its episode
    world: NDArray[np.int64]


@dataclass
class Simulated:
    """Episodes that are shared evenly among the linear policies with these gains."""

    mdp: MDP
    gains: Sequence[Sequence[float] | Floats]
    epsilon: float
    two_actions: bool  # u is −1 or 1, with a tie broken at random
    episodes: int
    seed: int
    number: int  # samples of one seed differ by this
    _stats: dict[str, float] = field(default_factory=dict)

    def __iter__(self) -> Iterator[Transitions]:
        """Each chunk overwrites the one before."""
        chunk, steps, earned, endings = _empty_chunk(), 0, 0.0, np.zeros(len(ENDINGS))
        share = -(-self.episodes // len(self.gains))
        for stream, gains in enumerate(self.gains, 2 * self.number):
            policy = Feedback(as_state(gains))
            worlds = Worlds.of(self.mdp, LANES, share, seeded(self.seed, stream))
            while worlds.allow(until=share):
                count = _collect(worlds, policy, self.epsilon, self.two_actions, chunk)
                steps, earned = steps + count, earned + float(chunk.reward[:count].sum())
                yield Transitions._make(column[:count] for column in chunk)
            endings += worlds.now["endings"]
        shares = dict(zip(ENDINGS, (endings / endings.sum()).tolist(), strict=True))
        self._stats = {"steps": steps / float(endings.sum()), "reward": earned / steps, **shares}

    def stats(self) -> dict[str, float]:
        """How its episodes go. They are played now, if they have not been yet."""
        if not self._stats:
            for _ in self:
                pass
        return self._stats


def _empty_chunk() -> Transitions:
    (before, after), (u, reward) = np.empty((2, 4, _CHUNK)), np.empty((2, _CHUNK))
    failed, last = np.empty((2, _CHUNK), bool)
    return Transitions(before.T, u, reward, after.T, failed, last, np.empty(_CHUNK, np.int64))


@kernel
def _collect(
    worlds: Worlds, policy: Feedback, epsilon: float, two_actions: bool, chunk: Transitions
) -> int:
    """Fill most of the chunk, and return the number of its rows that were filled."""
    n = 0
    while n + LANES <= _CHUNK and worlds.step():
        for i in worlds.playing():
            step = worlds.transition(i)
            if not worlds.is_first(i):
                for k in range(4):
                    chunk.before[n, k], chunk.after[n, k] = step.before[k], step.after[k]
                chunk.u[n], chunk.reward[n], chunk.world[n] = step.u, worlds.reward_of(i), i
                chunk.failed[n], chunk.last[n] = step.failed, worlds.is_last(i)
                n += 1
            u = policy.act(step.after)
            tied = two_actions and u == 0
            if tied or (epsilon and uniform(worlds.rng) < epsilon):
                u = within(worlds.rng, 1.0)
            worlds.apply(i, sign(u) if two_actions else clamp(u, -1.0, 1.0))
    return n
