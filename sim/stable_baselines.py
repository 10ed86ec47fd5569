"""The vector environment as Stable-Baselines3 wants it. Only this module needs that package."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from stable_baselines3.common.vec_env import VecEnv

from sim.env import Info, as_commands, episodes_of, info_of, require_reset, spaces, starts_in
from sim.env_lanes import Flags, Singles, blank_outcome
from sim.rig import Rig
from sim.rig_file import DEFAULT

Indices = int | Iterable[int] | None  # which environments; None is all


class CartPoleVecEnv(VecEnv):  # type: ignore[misc]
    """Behaves as Stable-Baselines3's `DummyVecEnv` of `CartPoleEnv` does, seed for seed."""

    def __init__(
        self,
        num_envs: int = 1,
        rig: Rig | str | Path = DEFAULT,
        task: str = "balance",
        spread: float = 0.0,
        max_episode_steps: int | None = None,
    ) -> None:
        self._episodes = episodes_of(num_envs, rig, task, spread, max_episode_steps)
        self.rig = self._episodes.rig
        observation_space, action_space = spaces()
        self._shared = {
            "rig": self.rig,
            "task": task,
            "spread": spread,
            "max_episode_steps": max_episode_steps,
            "observation_space": observation_space,
            "action_space": action_space,
            "render_mode": None,
            "spec": None,
        }
        self._own: list[Info] = [{} for _ in range(num_envs)]  # what `set_attr` gave each
        super().__init__(num_envs, observation_space, action_space)

    def reset(self) -> Singles:
        """With the seeds and options last given to `seed` and `set_options`, which serve once."""
        starts = np.concatenate([starts_in(options, self.rig, 1) for options in self._options])
        if len(starts) not in (0, self.num_envs):
            raise ValueError(f"give a state for all {self.num_envs} environments, or for none")
        out = blank_outcome(self.num_envs)
        self._episodes.reset(self._seeds, np.random.default_rng(), starts, out)
        self._reset_seeds()
        self._reset_options()
        self.reset_infos = [info_of(out, i) for i in range(self.num_envs)]
        return out.observation

    def step_async(self, actions: ArrayLike) -> None:
        require_reset(self._episodes)
        self._u = as_commands(actions, self.num_envs)

    def step_wait(self) -> tuple[Singles, Singles, Flags, list[Info]]:
        """Where an episode ends, the observation is the first of the next."""
        out, renewed = self._episodes.step_and_restart(self._u)
        dones, infos = out.terminated | out.truncated, []
        for i, done in enumerate(dones.tolist()):
            info = info_of(out, i, self._episodes if done else None)
            info["TimeLimit.truncated"] = done and not out.terminated[i]
            if done:
                info["terminal_observation"] = out.observation[i].copy()
                self.reset_infos[i] = info_of(renewed, i)
            infos.append(info)
        return renewed.observation, out.reward.astype(np.float32), dones, infos

    def close(self) -> None:
        pass

    def get_attr(self, attr_name: str, indices: Indices = None) -> list[Any]:
        try:
            return [(self._shared | self._own[i])[attr_name] for i in self._get_indices(indices)]
        except KeyError:
            raise AttributeError(f"the environments have no attribute {attr_name!r}") from None

    def set_attr(self, attr_name: str, value: Any, indices: Indices = None) -> None:
        if attr_name in self._shared:
            raise ValueError(f"{attr_name} cannot be changed; make a new CartPoleVecEnv")
        for i in self._get_indices(indices):
            self._own[i][attr_name] = value

    def env_method(self, method_name: str, *_: Any, **__: Any) -> list[Any]:
        raise AttributeError(
            f"the environments move as one, so none has a method {method_name!r} of its own; "
            "for separate ones, give the Gymnasium id to make_vec_env"
        )

    def env_is_wrapped(self, wrapper_class: type, indices: Indices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
