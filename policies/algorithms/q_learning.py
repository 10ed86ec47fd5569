"""Q-learning (Watkins, 1989) on tiles or a table, for balance and for swing-up.

Each choice's value moves toward a target G (Sutton and Barto, 2018, equation 6.8):

    Q(s, a) ← Q(s, a) + α (G − Q(s, a)),  with  G = r + γ max Q(s′, ·)

With λ above 0 this is Watkins's Q(λ) (their section 12.10), and G is the λ-return.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field

from policies.algorithms import learner
from policies.algorithms.learner import ROUGH_TRIAL, BaseSettings, Checkpoint, Job
from policies.algorithms.mdp import MDP, Worlds, hold_for
from policies.algorithms.online_reward import OnlineReward, penalties
from policies.algorithms.rounds import NARROWING, SURE, SWING_TRIAL, rounds_of
from policies.features.base import greedy
from policies.features.bins import Bins
from policies.features.swing import SwingTiles
from policies.features.table import TileValues
from policies.features.tiles import Tiles
from sim import rewards, starts
from sim.actuators import actuator_of
from sim.dynamics import State
from sim.jit import inline, kernel, subroutine
from sim.lanes import LANES, chain_of
from sim.rig import FALLEN, Rig
from sim.rng import choice, seeded, uniform
from sim.scales import effort_of, scales_of
from sim.tasks import NEVER, task_of

STAGES = 10  # in a round. Each has a smaller step size than the last, and ends in a checkpoint
WARM_UP = {"balance": 0, "swing-up": 3}  # stages left untried: they may pass, and yet wobble
CHOICES = {"balance": 150, "swing-up": 200}  # in an episode, unless `episode_steps` is set
MEMORY = 256  # choices that a λ-return reaches over, at most
TRIALS = {"balance": ROUGH_TRIAL, "swing-up": SWING_TRIAL}
PACE = {"balance": 0.09, "swing-up": 0.16}  # the time between choices, in units of 1/ω
STRENGTH = {"balance": 3.0, "swing-up": 6.0}  # the largest action, over what a catch takes
SWING_TILES = (8, 20, 12, 6)  # along position, lead, angle and speed
OVERRUN = 1.2  # of the track: a swing goes on this far, so that it learns the way back


class Settings(BaseSettings):
    features: Literal["tiles", "low-bins", "high-bins"] = Field(
        default="tiles", description="tile coding, or one of the tables of Kim's report"
    )
    actions: tuple[Annotated[float, Field(ge=-1, le=1)], ...] | None = Field(
        default=None,
        max_length=16,
        description="the commands to choose among; by default seven, to suit the rig",
    )
    reward: Literal["cost", "failure", "own"] = Field(
        default="cost", description="a cost at every step, or -1 for failing and nothing else"
    )
    episodes: Annotated[
        learner.Episodes | None,
        Field(description="the number of episodes; for swing-up, by default what the rig needs"),
    ] = 80_000
    episode_steps: Annotated[
        learner.EpisodeSteps | None,
        Field(description="the most steps; by default 150 holds, or 200 for swing-up"),
    ] = None
    start_range: learner.StartRange = None
    hold: learner.Hold = None
    gamma: learner.Gamma = 0.99
    lambda_: learner.Lambda = 0.9
    epsilon: learner.Epsilon = 0.1
    alpha: learner.Alpha = 0.4
    alpha_shared: float = Field(
        default=0.0, ge=0, le=1, description="the size of a step that all actions take together"
    )
    alpha_end: float = Field(
        default=0.05, ge=0, le=1, description="the share of each step size that is left at the end"
    )
    advantage: float = Field(
        default=0.9, ge=0, lt=1, description="how much of an action's gap counts against it"
    )
    spread: learner.Spread = 0.2
    worlds: learner.WorldCount = LANES
    halt: learner.Halt = False

    own_reward: ClassVar[dict[str, Any] | None] = {}
    tasks: ClassVar[dict[str, dict[str, Any]]] = {
        "balance": {},
        "swing-up": {
            "episodes": None,
            "lambda": 0.92,
            "epsilon": 0.05,
            "alpha": 0.04,
            "alpha_shared": 0.4,
            "alpha_end": 0.2,
        },
    }
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "kim": {  # the first row of the report's table 3
            "features": "low-bins",
            "actions": (-1.0, 1.0),
            "reward": "failure",
            "episodes": 30_000,
            "episode_steps": 10_000,
            "start_range": learner.KIM_STARTS,
            "hold": 1,
            "lambda": 0.0,
            "epsilon": 1e-4,
            "alpha": 0.5,
            "alpha_shared": 0.0,
            "alpha_end": 1.0,
            "advantage": 0.0,
            "spread": 0.0,
            "worlds": 1,
            "halt": True,
        }
    }


class Hyperparameters(NamedTuple):
    alpha: float
    gamma: float
    lambda_: float
    epsilon: float
    advantage: float
    alpha_shared: float = 0.0


def learn(job: Job[Settings]) -> Iterator[Checkpoint]:
    settings = job.settings
    features = _features(job)
    q = features.rule(np.zeros(features.size))
    mdp = _mdp(job, effort=max(*map(abs, features.actions), 1e-6))
    play: Callable[..., None] = _play
    if job.reward:
        mdp = mdp._replace(reward=penalties(mdp, scales_of(job.rig), settings.gamma))
        play = partial(_play_for, OnlineReward.of(job.reward, mdp, features.actions))
    trial, warm_up = TRIALS[job.task], WARM_UP[job.task]
    rounds = [settings.episodes] if settings.episodes else rounds_of(job.rig, mdp, STAGES - warm_up)
    worlds = Worlds.of(mdp, settings.worlds, sum(rounds), seeded(job.seed), settings.halt)
    memory = np.zeros((worlds.width, MEMORY if settings.lambda_ else 1), choice_layout(q))
    remembered = np.zeros(worlds.width, np.int64)

    for number, episodes in enumerate(rounds):
        for stage in range(STAGES):
            done = math.ceil(episodes * (stage + 1) / STAGES)
            until = sum(rounds[:number]) + done
            if worlds.finished or worlds.ended >= until:
                continue
            stats = worlds.train(until, play, q, _decayed(settings, stage), memory, remembered)
            if worlds.finished or stage >= warm_up:
                stats["longest"] = float(worlds.now["longest"])
                progress = 1.0 if worlds.finished else done / episodes
                details = {"trace": worlds.trace} if worlds.halted else {}
                enough = SURE if until >= rounds[0] else math.inf  # the first round is played out
                yield Checkpoint(features, q.weights, progress, stats, details, trial, enough)
        worlds = worlds._replace(mdp=mdp._replace(spread=NARROWING * settings.spread))


def _decayed(settings: Settings, stage: int) -> Hyperparameters:
    left = 1 - (1 - settings.alpha_end) * stage / (STAGES - 1)
    alpha, alpha_shared = settings.alpha * left, settings.alpha_shared * left
    return settings.record(Hyperparameters, alpha=alpha, alpha_shared=alpha_shared)


@kernel
def _play(
    worlds: Worlds,
    q: TileValues,
    hyper: Hyperparameters,
    memory: np.ndarray,
    remembered: np.ndarray,
) -> None:
    while worlds.step():
        _respond(worlds, q, hyper, memory, remembered)


@inline
def _respond(
    worlds: Worlds,
    q: TileValues,
    hyper: Hyperparameters,
    memory: np.ndarray,
    remembered: np.ndarray,
) -> None:
    """Act ε-greedily. A world learns when its memory is full or its episode ends."""
    for i in worlds.playing():
        step, reward = worlds.transition(i), worlds.reward_of(i)
        tiles = q.encode(step.after)
        if worlds.is_first(i):
            remembered[i] = 0
        elif worlds.is_last(i) or remembered[i] == memory.shape[1]:
            # A time limit is not the end of the world, so there the last state keeps its value.
            target = reward if step.failed else reward + hyper.gamma * greedy(q, tiles)[1]
            update(q, hyper, memory[i, : remembered[i]], target)
            remembered[i] = 0

        action, best = greedy(q, tiles)
        gap = 0.0
        if uniform(worlds.rng) < hyper.epsilon:
            action = choice(worlds.rng, len(q.actions))
            gap = best - q.value(tiles, action)
        worlds.apply(i, q.command(step.after, action))

        made = memory[i, remembered[i]]
        made.reward, made.best, made.action, made.gap = reward, best, action, gap
        for n in range(len(tiles)):
            made.tiles[n] = tiles[n]
        remembered[i] += 1


_respond_once = kernel(_respond)


def _play_for(own: OnlineReward, worlds: Worlds, *learning: Any) -> None:
    """`_play`, with a return to Python at each step, for the user's reward."""
    while own.step(worlds):
        _respond_once(worlds, *learning)


@subroutine
def update(q: TileValues, hyper: Hyperparameters, choices: np.ndarray, target: float) -> None:
    """Move each choice's value toward its λ-return, last first. `target` is the last one's.

    Taking off a share of the action gap widens the gaps between the actions' values and leaves the
    best as it is (advantage learning: Baird, 1999; Bellemare and others, 2016).

    A greedy choice's error is mostly in the value of its state. The shared step mends that for all
    actions at once, so `alpha`, which alone changes their order, can be small enough to be steady.
    """
    for n in range(len(choices) - 1, -1, -1):
        made = choices[n]
        td_error = target - hyper.advantage * made.gap - q.value(made.tiles, made.action)
        q.gradient_step(made.tiles, made.action, hyper.alpha * td_error)
        if hyper.alpha_shared and made.gap == 0:
            for action in range(len(q.actions)):
                q.gradient_step(made.tiles, action, hyper.alpha_shared * td_error)
        lambda_ = 0.0 if made.gap > 0 else hyper.lambda_  # an exploring action cuts the return
        target = made.reward + hyper.gamma * (lambda_ * target + (1 - lambda_) * made.best)


def choice_layout(q: TileValues) -> np.dtype[np.void]:
    """What is remembered of each choice."""
    tilings = len(q.encode(State(0.0, 0.0, 0.0, 0.0)))
    return np.dtype(
        [
            ("tiles", np.int32, (tilings,)),  # of the state
            ("reward", np.float64),  # for reaching the state
            ("best", np.float64),  # max Q(state, ·)
            ("action", np.int64),
            ("gap", np.float64),  # best − Q(state, action)
        ],
        align=True,
    )


def _features(job: Job[Settings]) -> Tiles | Bins | SwingTiles:
    rig, kind = job.rig, job.settings.features
    actions = job.settings.actions or _actions(rig, STRENGTH[job.task])
    if job.task == "swing-up":
        if kind != "tiles":
            raise ValueError(f"{kind} cover only 12° of lean; set features=tiles to learn swing-up")
        speed = _useful_speed(rig, effort=max(map(abs, actions)))
        return SwingTiles(
            scales=scales_of(rig), counts=SWING_TILES, actions=actions, speed=speed, two_way=True
        )
    if kind == "tiles":
        return Tiles(scales=scales_of(rig), counts=(8, 8, 8, 8), actions=actions)
    return Bins.for_rig(rig, actions, kind.removesuffix("-bins"))


def _actions(rig: Rig, strength: float) -> tuple[float, ...]:
    """Nothing, and three pushes each way: from just past friction to `strength` times a catch."""
    least, most = actuator_of(rig).dead_band, effort_of(rig, strength)
    pushes = [least + share * (most - least) for share in (0.06, 0.3, 1.0)]
    return (0.0, *(way * push for push in pushes for way in (1, -1)))


def _mdp(job: Job[Settings], effort: float) -> MDP:
    """`effort` is the largest action."""
    rig, settings, scales = job.rig, job.settings, scales_of(job.rig)
    chain, task = chain_of(rig, coarse_within=settings.spread), task_of(job.task, rig)
    hold, edge = settings.hold or hold_for(rig, PACE[job.task]), chain.guard.brake.edge

    start: starts.Starts
    if settings.start_range:
        start = task.starts.resized(settings.start_range, task.half_travel)
    elif task.swing_up:
        start = starts.Swinging(scales, edge, _useful_speed(rig, effort), hanging=task.starts)
    else:
        start = starts.Catchable(scales, edge, min(1.5 * scales.catch / scales.length, FALLEN))

    cost = rewards.SwingCost if task.swing_up else rewards.BoundedCost
    reward: rewards.Reward = cost(scales, chain.guard.brake, effort)
    if settings.reward == "failure":
        reward = rewards.Constant(surviving=0.0, failing=-1.0)

    task = task._replace(steps=settings.episode_steps or CHOICES[job.task] * hold)
    if task.swing_up:
        task = task._replace(up_by=NEVER, half_travel=OVERRUN * task.half_travel)
    guard = chain.guard if task.swing_up and rig.board else None  # there it cuts into a swing
    return MDP(chain, start, reward, task, hold, settings.spread, guard)


def _useful_speed(rig: Rig, effort: float) -> float:
    """The lesser of what the cart can reach and what the pole has use for."""
    scales = scales_of(rig)
    reached = actuator_of(rig).top_speed(effort, distance=scales.half_travel / 2)
    return min(max(reached, 1e-6), scales.omega * scales.length)
