"""Any rig as a Gymnasium environment, with its encoders, estimator, delay and guard.

An observation is what a policy of ours is shown: the estimate of (x, x_dot, theta, theta_dot) for
the moment at which the action will take effect. An action is the command u.
"""

import inspect
import math
import reprlib
import traceback
from collections.abc import Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Space
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, NDArray

from sim import lanes
from sim.dynamics import Floats, State
from sim.episode import Episode, begin
from sim.jit import inline, kernel
from sim.lanes import LANES, Chain, state_in
from sim.rewards import uprightness
from sim.rig import FALLEN, Rig
from sim.rig_file import DEFAULT, load_rig
from sim.rng import MAX_SEED, seeded
from sim.tasks import ENDINGS, NEVER, TIME, Task, task_of

Singles = NDArray[np.float32]
Info = dict[str, Any]

MAX_ENVS = 1_000_000
NO_LIMIT = -1  # as `max_episode_steps`, which is how Gymnasium says it

_RANDOM_STARTS = np.empty((0, 4))

_EPISODE = np.dtype(
    [
        ("observation", np.float32, (4,)),
        ("state", np.float64, (4,)),  # the true one
        ("reward", np.float64),
        ("steps", np.int64),
        ("ending", np.int64),
        ("terminated", np.bool_),
        ("truncated", np.bool_),
        ("braked", np.bool_),
        ("is_success", np.bool_),
    ],
    align=True,
)


def spaces() -> tuple[Space[Any], Space[Any]]:
    """Of observations and of actions. They are the same for every rig, simulated or live."""
    bounds = np.array([1e3, 1e6, math.pi, 1e6], np.float32)
    return Box(-bounds, bounds), Box(-1.0, 1.0, (1,), np.float32)


def as_commands(actions: ArrayLike, count: int) -> Floats:
    u = np.array(actions, np.float64).reshape(-1)
    if len(u) != count or not np.isfinite(u).all():
        raise ValueError(f"an action is one finite number for each environment, not {actions!r}")
    return u


def checked_limit(steps: int | None) -> int | None:
    if steps is None or (isinstance(steps, Integral) and (steps >= 1 or steps == NO_LIMIT)):
        return steps
    raise ValueError(
        f"max_episode_steps is a whole number from 1 up, or -1 for no limit, not {steps!r}"
    )


def _with_limit(task: Task, steps: int | None) -> Task:
    if steps is None:
        return task
    return task._replace(steps=NEVER if steps == NO_LIMIT else min(int(steps), NEVER))


def _starts(options: Info | None, rig: Rig, count: int) -> Floats:
    """The state that `reset`'s options ask for, in a row for each environment."""
    others = dict(options or {})
    state = others.pop("state", None)
    if others:
        raise ValueError(f"the only option of reset() is 'state', not {next(iter(others))!r}")
    if state is None:
        return _RANDOM_STARTS
    try:
        states = np.array(state, np.float64)
    except (TypeError, ValueError):
        states = np.empty(0)
    if states.shape not in ((4,), (count, 4)) or not np.isfinite(states).all():
        each = f", or a row of them for each of the {count} environments" if count > 1 else ""
        raise ValueError(
            f"state is four finite numbers, (x, x_dot, theta, theta_dot){each}, "
            f"not {reprlib.repr(state)}"
        )
    states = np.broadcast_to(states, (count, 4)).copy()
    for name, limit, meaning in (
        ("x", rig.cart.travel / 2, "m, the ends of the track"),
        ("x_dot", rig.cart.travel / rig.loop.period, "m/s, the whole track in one step"),
        ("theta", math.tau, "rad, a whole turn"),
        ("theta_dot", math.pi / rig.loop.period, "rad/s, half a turn in one step"),
    ):
        worst = max(states[:, State._fields.index(name)], key=abs)
        if abs(worst) > limit:
            raise ValueError(f"the state's {name} must be within ±{limit:g} {meaning}, not {worst}")
    return states


class _Episodes:
    """One episode in each lane. A lane whose episode has ended spends its next step on a reset."""

    def __init__(
        self, count: int, rig: Rig | str | Path, task: str, spread: float, steps: int | None
    ) -> None:
        if not 1 <= count <= MAX_ENVS:
            raise ValueError(f"num_envs must be from 1 to {MAX_ENVS:,}, not {count}")
        if not 0 <= spread < 1:
            raise ValueError(f"spread is a fraction, at least 0 and below 1, not {spread}")
        self.rig = load_rig(rig)
        goal = _with_limit(task_of(task, self.rig), checked_limit(steps))
        self.now = np.zeros(count, _EPISODE)
        self.begun = False
        self._plan = lanes.chain_of(self.rig), goal, float(spread)
        self._batches = np.zeros(-(-count // LANES), lanes.BATCH)
        self._rngs = np.zeros((count, 1), np.uint64)
        self._step = 0

    def reset(
        self, seeds: Sequence[int | None], rng: np.random.Generator, options: Info | None
    ) -> None:
        """A lane with no seed goes on with the stream that it has."""
        starts = _starts(options, self.rig, len(self.now))
        if len(seeds) != len(self.now):
            raise ValueError(f"give one seed, or one for each of the {len(self.now)} environments")
        for i, seed in enumerate(seeds):
            if seed is not None or not self.begun:
                number = rng.integers(MAX_SEED) if seed is None else seed % MAX_SEED
                self._rngs[i] = seeded(int(number))
        self.now["truncated"], self.begun = True, True
        self.step(np.zeros(len(self.now)), starts)

    def step(self, actions: ArrayLike, starts: Floats = _RANDOM_STARTS) -> None:
        if not self.begun:
            raise gymnasium.error.ResetNeeded("call reset() before the first step()")
        u = as_commands(actions, len(self.now))
        self._step += 1
        _step(*self._plan, self._batches, self._rngs, self._step, u, starts, self.now)


class CartPoleEnv(gymnasium.Env[Singles, Singles]):
    def __init__(
        self,
        rig: Rig | str | Path = DEFAULT,
        task: str = "balance",
        spread: float = 0.0,
        render_mode: None = None,
        max_episode_steps: int | None = None,
    ) -> None:
        refuse_rendering(render_mode)
        self._episodes = _Episodes(1, rig, task, spread, max_episode_steps)
        self.rig = self._episodes.rig
        self.observation_space, self.action_space = spaces()

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Singles, Info]:
        super().reset(seed=seed)
        self._episodes.reset([seed], self.np_random, options)
        observation, *_, info = self._outcome()
        return observation, info

    def step(self, action: ArrayLike) -> tuple[Singles, float, bool, bool, Info]:
        self._episodes.now[["terminated", "truncated"]] = False  # only reset() begins an episode
        self._episodes.step(action)
        return self._outcome()

    def _outcome(self) -> tuple[Singles, float, bool, bool, Info]:
        now = self._episodes.now[0].item()
        seen, state, earned, _, ending, terminated, truncated, braked, is_success = now
        info = {"state": state.copy(), "braked": braked}
        if terminated or truncated:
            info |= {"ending": ENDINGS[ending], "is_success": is_success}
        return seen.copy(), earned, terminated, truncated, info


class CartPoleVectorEnv(VectorEnv[Singles, Singles, NDArray[Any]]):
    """Behaves as Gymnasium's `SyncVectorEnv` of `CartPoleEnv` does, seed for seed."""

    def __init__(
        self,
        num_envs: int = 1,
        rig: Rig | str | Path = DEFAULT,
        task: str = "balance",
        spread: float = 0.0,
        max_episode_steps: int | None = None,
        render_mode: None = None,
    ) -> None:
        refuse_rendering(render_mode)
        self._episodes = _Episodes(num_envs, rig, task, spread, max_episode_steps)
        self.rig, self.num_envs = self._episodes.rig, num_envs
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, "render_modes": []}
        self.single_observation_space, self.single_action_space = spaces()
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Singles, Info]:
        if options and "reset_mask" in options:
            raise ValueError(
                'for a reset_mask, make the environment with vectorization_mode="sync"'
            )
        if not isinstance(seed, Sequence):
            super().reset(seed=seed)
            seed = [None if seed is None else seed + i for i in range(self.num_envs)]
        self._episodes.reset(seed, self.np_random, options)
        observation, *_, info = self._outcome()
        return observation, info

    def step(self, actions: ArrayLike) -> tuple[Singles, Floats, NDArray[Any], NDArray[Any], Info]:
        self._episodes.step(actions)
        return self._outcome()

    def _outcome(self) -> tuple[Singles, Floats, NDArray[Any], NDArray[Any], Info]:
        names = "observation", "reward", "terminated", "truncated", "state", "braked"
        seen, earned, terminated, truncated, state, braked = (
            self._episodes.now[name].copy() for name in names
        )
        every = np.ones(self.num_envs, bool)  # `_key` says which environments have `key`
        info = {"state": state, "_state": every, "braked": braked, "_braked": every}
        if (over := terminated | truncated).any():
            ending = np.array(ENDINGS, object)[self._episodes.now["ending"]]
            ending[~over] = None
            info |= {"ending": ending, "_ending": over}
            info |= {"is_success": self._episodes.now["is_success"].copy(), "_is_success": over}
        return seen, earned, terminated, truncated, info


def make_env(**arguments: Any) -> CartPoleEnv:
    """The entry point that `gymnasium.make` calls."""
    return CartPoleEnv(**{"max_episode_steps": limit_given_to_make(), **arguments})


def limit_given_to_make() -> int | None:
    """The `max_episode_steps` of the call to `gymnasium.make` that is under way, if there is one.

    `make` keeps it for a wrapper, which can shorten an episode but cannot lengthen it, or tell the
    last step to give its `ending`. Gymnasium has no way to ask, so it is read from the call stack,
    and `pyproject.toml` admits only the releases with which that has been tested.
    """
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if frame.f_code is gymnasium.make.__code__:
            limit: int | None = frame.f_locals["max_episode_steps"]
            name_or_spec = frame.f_locals["id"]  # a spec has a limit of its own
            return getattr(name_or_spec, "max_episode_steps", None) if limit is None else limit
    return None


def refuse_rendering(render_mode: object) -> None:
    if render_mode is not None:  # a TypeError makes Stable-Baselines3 try again without one
        raise TypeError(f"there is no render_mode {render_mode!r}; `cartpole monitor` draws a run")


@kernel
def _step(
    chain: Chain,
    task: Task,
    spread: float,
    batches: np.ndarray,
    rngs: np.ndarray,
    step: int,
    u: Floats,
    starts: Floats,
    episodes: np.ndarray,
) -> None:
    for first in range(0, len(episodes), LANES):
        batch, count = batches[first // LANES], min(LANES, len(episodes) - first)
        for i in range(count):
            limited = chain.guard.limit(u[first + i], state_in(batch.ahead, i))
            batch.u[i], episodes[first + i].braked = limited
        lanes.drive(batch, chain, 0, step, count)
        for i in range(count):
            episode = episodes[first + i]
            episode.steps += 1
            if episode.terminated or episode.truncated:
                new = begin(
                    task.starts, chain.physics, spread, chain.filter is not None, rngs[first + i]
                )
                if len(starts):  # after the draw, so that a seed gives the same rig either way
                    x, x_dot, theta, theta_dot = starts[first + i]
                    start = State(x, x_dot, theta, theta_dot).wrapped()
                    new = Episode(start, new.physics, new.zero_error, new.noise)
                lanes.place(batch, i, chain, new)
                episode.steps, episode.braked = 0, False
        lanes.observe(batch, chain, step + 1, count)
        for i in range(count):
            _judge(task, episodes[first + i], state_in(batch.truth, i), state_in(batch.ahead, i))


@inline
def _judge(task: Task, episode: lanes.Record, truth: State, seen: State) -> None:
    episode.ending = task.ending(truth, episode.steps) if episode.steps else TIME
    episode.terminated = episode.ending != TIME
    episode.truncated = episode.steps >= task.steps
    # A short limit can end a swing-up that has not failed yet, with the pole still hanging.
    episode.is_success = episode.truncated and not episode.terminated and abs(truth.theta) <= FALLEN
    episode.reward = uprightness(task, truth) if episode.steps and not episode.terminated else 0.0
    for k in range(4):
        episode.observation[k], episode.state[k] = seen[k], truth[k]


for _name, _task in (("Balance", "balance"), ("SwingUp", "swing-up")):
    gymnasium.register(
        f"CartPoleHIL/{_name}-v0",
        entry_point="sim.env:make_env",
        vector_entry_point="sim.env:CartPoleVectorEnv",
        kwargs={"task": _task},
    )
