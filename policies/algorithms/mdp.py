"""The Markov decision process that every learner trains in, played in many worlds side by side.

An online learner's kernel has this shape. It sees each state as a deployed policy would.

    while worlds.step():
        for i in worlds.playing():
            ...  # learn from worlds.transition(i), unless worlds.is_first(i)
            worlds.apply(i, u)
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim import lanes
from sim.dynamics import Floats
from sim.episode import begin
from sim.guard import Guard
from sim.jit import compiled, inline, subroutine
from sim.lanes import LANES, Chain, Record, state_in
from sim.rewards import Reward, Transition
from sim.rig import Rig
from sim.rng import Rng
from sim.scales import scales_of
from sim.starts import Starts
from sim.tasks import TIME, Task

TURN = 10_000  # steps in one call of a kernel, so that Ctrl-C is heard
LONGEST_TRACE = 10**6  # periods

_NOW = np.dtype(
    [
        ("batch", lanes.BATCH),
        ("before", lanes.STATES),
        ("chosen", np.float64, (LANES,)),  # each world's command, before any guard
        ("reward", np.float64, (LANES,)),
        ("age", np.int64, (LANES,)),  # periods into each world's episode
        ("ending", np.int64, (LANES,)),
        ("retired", np.int64, (LANES,)),  # no episode is left for it, so it stays at age 0
        ("clock", np.int64),  # periods
        ("turn", np.int64),  # steps left before `step` pauses
        ("until", np.int64),  # it also pauses once this many episodes have ended
        ("begun", np.int64),
        ("ended", np.int64),
        ("survived", np.int64),  # periods, in all of those
        ("longest", np.int64),
        ("halted", np.int64),
    ]
)


class MDP(NamedTuple):
    chain: Chain
    starts: Starts
    reward: Reward
    task: Task  # the endings, and the most periods in an episode
    hold: int = 1  # periods that a step lasts
    spread: float = 0.0  # of the domain randomisation
    guard: Guard | None = None  # if there is one, it limits each period's command


@compiled
class Worlds(NamedTuple):
    """Each plays one episode after another, until `episodes` have begun. Build it with `of`."""

    mdp: MDP
    width: int  # the number of worlds
    episodes: int
    halt: bool  # the first episode that does not fail is the last
    rng: Rng
    now: Record
    lengths: NDArray[np.int64]  # the periods that each episode survived, as far as there is room
    trace: Floats  # the same for each period of the first world's episode: true state and command

    def step(self) -> bool:
        """Take a step in each world, or begin its next episode. False if it is time to pause."""
        if not (self.now.turn and self.now.ended < self.now.until):
            return False
        _step(self)
        return True

    def playing(self) -> range:
        return range(self.width)

    def transition(self, i: int) -> Transition:
        """World `i`'s last step. At an episode's first state, only `after` means anything."""
        now = self.now
        before, after = state_in(now.before, i), state_in(now.batch.ahead, i)
        return Transition(before, now.batch.u[i], after, now.ending[i] != TIME)

    def reward_of(self, i: int) -> float:
        return float(self.now.reward[i])

    def is_first(self, i: int) -> bool:
        return bool(self.now.age[i] == 0)

    def is_last(self, i: int) -> bool:
        """By failing, or by the time limit."""
        return bool((self.now.ending[i] != TIME) | (self.now.age[i] >= self.mdp.task.steps))

    def apply(self, i: int, u: float) -> None:
        self.now.chosen[i] = self.now.batch.u[i] = u

    def progress(self) -> float:
        """From 0 in the first episode to 1 in the last."""
        return float(min(self.now.ended / max(self.episodes - 1, 1), 1.0))

    @classmethod
    def of(
        cls, mdp: MDP, count: int, episodes: int, rng: Rng, halt: bool = False, logged: int = 0
    ) -> "Worlds":
        now, count = lanes.allocate(_NOW), 1 if halt else min(count, episodes)
        now["age"] = mdp.task.steps  # so that the first step begins episodes
        traced = min(mdp.task.steps, LONGEST_TRACE) if halt else 0
        lengths, trace = np.zeros(logged, np.int64), np.zeros((traced, 5))
        return cls(mdp, count, episodes, halt, rng, now, lengths, trace)

    @property
    def ended(self) -> int:
        return int(self.now["ended"])

    @property
    def halted(self) -> bool:
        return bool(self.now["halted"])

    @property
    def finished(self) -> bool:
        return self.ended >= self.episodes or self.halted

    def allow(self, steps: int, until: int) -> None:
        """`step` will pause after so many steps, or once `until` episodes have ended."""
        self.now["turn"], self.now["until"] = steps, min(until, self.episodes)

    def train(self, until: int, learn: Callable[..., None], *arguments: Any) -> None:
        """Call `learn(self, *arguments)` until so many episodes have ended."""
        while self.ended < until and not self.finished:
            self.allow(TURN, until)
            learn(self, *arguments)


def hold_for(rig: Rig, pace: float) -> int:
    """The periods in `pace` / ω seconds. In much less than 0.09 / ω, all actions look alike."""
    return max(1, round(pace / (scales_of(rig).omega * rig.loop.period)))


def bare(chain: Chain) -> Chain:
    """With no sensors, estimator or delay: a paper's world."""
    return chain._replace(filter=None, delay=0)


@subroutine
def _step(worlds: Worlds) -> None:
    """Not inlined, since Python writes the test of `while worlds.step()` out twice."""
    now, mdp = worlds.now, worlds.mdp
    now.turn -= 1
    lanes.copy(now.batch.ahead, now.before, worlds.width)
    for period in range(mdp.hold):
        _limit_commands(worlds, mdp.guard)
        _note_in_trace(worlds, now.age[0] + period)
        lanes.drive(now.batch, mdp.chain, 0, now.clock, worlds.width)
        now.clock += 1
        if period == mdp.hold - 1:
            _renew_episodes(worlds)
        lanes.observe(now.batch, mdp.chain, now.clock, worlds.width)
    _judge(worlds)


@inline
def _limit_commands(worlds: Worlds, guard: Guard | None) -> None:
    if guard is not None:
        now = worlds.now
        for i in worlds.playing():
            now.batch.u[i], _ = guard.limit(now.chosen[i], state_in(now.batch.ahead, i))


@inline
def _renew_episodes(worlds: Worlds) -> None:
    """Age each episode. One that was over gives way to a new one, if any is left."""
    now, mdp = worlds.now, worlds.mdp
    for i in worlds.playing():
        if not worlds.is_last(i):
            now.age[i] += 0 if now.retired[i] else mdp.hold
            continue
        now.age[i], now.retired[i] = 0, now.begun == worlds.episodes
        if not now.retired[i]:
            sensed = mdp.chain.filter is not None
            episode = begin(mdp.starts, mdp.chain.physics, mdp.spread, sensed, worlds.rng)
            lanes.place(now.batch, i, mdp.chain, episode)
            now.begun += 1


@inline
def _judge(worlds: Worlds) -> None:
    """The truth says how an episode ends, and the state that was seen what a step earns."""
    now, mdp = worlds.now, worlds.mdp
    for i in range(worlds.width):  # over `playing()` it would not vectorise
        ending = mdp.task.ending(state_in(now.batch.truth, i), now.age[i])
        now.ending[i] = TIME if worlds.is_first(i) else ending
        now.reward[i] = mdp.reward.earned(worlds.transition(i))
    for i in worlds.playing():
        if worlds.is_last(i):
            survived = min(now.age[i] - (now.ending[i] != TIME), mdp.task.steps)
            if now.ended < len(worlds.lengths):
                worlds.lengths[now.ended] = survived
            now.ended += 1
            now.survived += survived
            now.longest = max(now.longest, survived)
            if worlds.halt and now.ending[i] == TIME:
                now.turn, now.halted = 0, True


@inline
def _note_in_trace(worlds: Worlds, period: int) -> None:
    if period < len(worlds.trace):
        row, batch = worlds.trace[period], worlds.now.batch
        row[0], row[1], row[2], row[3] = state_in(batch.truth, 0)
        row[4] = batch.u[0]
