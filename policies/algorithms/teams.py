"""Worlds in teams, which play at the same time on several cores.

The teams play a turn with the policy held still, and then the learner takes in what each saw, in
a fixed order. So the result depends on the number of teams, and not on the number of cores.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial

import numba

from policies.algorithms.mdp import MDP, TURN, Worlds
from sim.rng import seeded

SHARED_TURN = 200  # steps: a few ms, beside which it costs little to wake a thread


class Teams:
    def __init__(
        self, mdp: MDP, count: int, worlds: int, episodes: int, seed: int, halt: bool
    ) -> None:
        """They share the worlds and the episodes evenly."""
        self._count = 1 if halt else min(count, worlds, episodes)
        self.turn = SHARED_TURN if self._count > 1 else TURN
        self.worlds = [
            Worlds.of(mdp, self._share(worlds, n), self._share(episodes, n), seeded(seed, n), halt)
            for n in range(self._count)
        ]

    @property
    def ended(self) -> int:
        return sum(worlds.ended for worlds in self.worlds)

    @property
    def finished(self) -> bool:
        return all(worlds.finished for worlds in self.worlds)

    def change(self, mdp: MDP) -> None:
        self.worlds = [worlds._replace(mdp=mdp) for worlds in self.worlds]

    def train(self, until: int, play: Callable[[int], None], learn: Callable[[], None]) -> None:
        """Take turns until so many episodes have ended.

        `play` is given a team's number, and may change nothing that another team reads.
        """
        helpers = min(self._count, numba.config.NUMBA_NUM_THREADS) - 1
        turns = [partial(play, n) for n in range(self._count)]
        with ThreadPoolExecutor(max(helpers, 1)) as pool:
            while self.ended < until and not self.finished:
                for n, worlds in enumerate(self.worlds):
                    worlds.allow(self.turn, self._share(until, n))
                _call_all(turns, pool if helpers else None)
                learn()

    def _share(self, total: int, team: int) -> int:
        return (total + team) // self._count


def _call_all(calls: Sequence[Callable[[], None]], pool: Executor | None) -> None:
    """This thread makes each call that the pool has not begun, so a busy core holds nothing up."""
    offered = {call: pool.submit(call) for call in reversed(calls[1:])} if pool else {}
    for call in calls:
        if call in offered and not offered[call].cancel():
            offered[call].result()
        else:
            call()
