"""Stable-Baselines3 brings PyTorch, so it may be missing. Its base class is then stood in for."""

import importlib.util
import runpy
import sys
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

from sim.env import CartPoleEnv

INSTALLED = importlib.util.find_spec("stable_baselines3") is not None
OPTIONS = {"spread": 0.1, "max_episode_steps": 25}  # under random actions, some fail before that

needs_it = pytest.mark.skipif(not INSTALLED, reason="Stable-Baselines3 is not installed")


class StandIn:
    def __init__(self, num_envs, *spaces):
        self.num_envs = num_envs
        self._reset_seeds()
        self._reset_options()

    def _reset_seeds(self):
        self.seed(None)

    def _reset_options(self):
        self.set_options([{}] * self.num_envs)

    def _get_indices(self, indices):
        return range(self.num_envs) if indices is None else indices

    def seed(self, seed):
        self._seeds = [None if seed is None else seed + i for i in range(self.num_envs)]

    def set_options(self, options):
        self._options = options

    def step(self, actions):
        self.step_async(actions)
        return self.step_wait()


@pytest.fixture
def make(monkeypatch):
    if not INSTALLED:
        base = SimpleNamespace(VecEnv=StandIn)
        monkeypatch.setitem(sys.modules, "stable_baselines3.common.vec_env", base)
    return runpy.run_module("sim.stable_baselines")["CartPoleVecEnv"]


def random_actions(count):
    return np.random.default_rng(0).choice(np.float32([-1, 1]), (60, count, 1))


@pytest.mark.parametrize(("rig", "count"), [("pendule-pi", 130), ("gym", 5)])
def test_an_episode_begins_in_the_step_that_ends_the_last_and_disturbs_no_other(make, rig, count):
    envs, plain = make(count, rig, **OPTIONS), CartPoleEnv(rig, **OPTIONS)
    envs.seed(7)
    actions, first = random_actions(count), envs.reset()
    steps, timeouts = [envs.step(u) for u in actions], set()
    for i in (0, 1, count - 1):
        assert data_equivalence(first[i], plain.reset(seed=7 + i)[0])
        for u, (observations, rewards, dones, infos) in zip(actions, steps, strict=True):
            seen, reward, terminated, truncated, info = plain.step(u[i])
            info["TimeLimit.truncated"] = truncated and not terminated
            if terminated or truncated:
                info["terminal_observation"], seen = seen, plain.reset()[0]
                timeouts.add(info["TimeLimit.truncated"])
            assert data_equivalence((observations[i], infos[i]), (seen, info))
            assert (rewards[i], dones[i]) == (pytest.approx(reward), terminated or truncated)
    assert timeouts == {True, False}


def test_a_seed_and_a_state_serve_for_one_reset(make):
    envs, states = make(2, "gym"), [(1.0, 0, 0, 0), (-1.0, 0, 0, 0)]
    envs.set_options([{"state": state} for state in states])
    assert envs.reset() == pytest.approx(np.array(states))
    envs.seed(0)
    seeded = envs.reset()
    assert abs(seeded).max() <= 0.05
    assert (envs.reset() != seeded).all()


def test_each_environment_has_its_attributes(make):
    envs = make(2, "gym")
    assert [rig.name for rig in envs.get_attr("rig")] == ["gym", "gym"]
    envs.set_attr("label", "mine", [1])
    assert envs.get_attr("label", [1]) == ["mine"]
    with pytest.raises(AttributeError, match="label"):
        envs.get_attr("label", [0])
    with pytest.raises(ValueError, match="spread cannot be changed"):
        envs.set_attr("spread", 0.2)


def test_misuse_is_named(make):
    envs = make(2, "gym")
    with pytest.raises(gymnasium.error.ResetNeeded):
        envs.step([0, 0])
    envs.reset()
    for actions in ([0], [0, np.nan]):
        with pytest.raises(ValueError, match="one finite number for each"):
            envs.step(actions)
    envs.set_options([{"state": (0, 0, 0, 0)}, {}])
    with pytest.raises(ValueError, match="for all 2 environments, or for none"):
        envs.reset()


@pytest.mark.trial
@needs_it
def test_it_is_their_own_vector_of_plain_environments_under_their_wrappers(make):
    from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor, VecNormalize

    both = make(5, **OPTIONS), DummyVecEnv([lambda: CartPoleEnv(**OPTIONS)] * 5)
    ours, theirs = (VecNormalize(VecMonitor(envs)) for envs in both)
    assert ours.seed(3) == theirs.seed(3)
    assert data_equivalence(ours.reset(), theirs.reset())
    for u in random_actions(5):
        outcomes = ours.step(u), theirs.step(u)
        for info in (*outcomes[0][3], *outcomes[1][3]):
            info.get("episode", {}).pop("t", None)  # the time of day
        assert data_equivalence(*outcomes)
        assert data_equivalence(both[0].reset_infos, both[1].reset_infos)


@pytest.mark.trial
@needs_it
def test_their_agents_learn_in_it_and_are_evaluated(make):
    from stable_baselines3 import PPO
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.vec_env import VecMonitor

    envs = VecMonitor(make(4, task="swing-up", max_episode_steps=10))
    agent = PPO("MlpPolicy", envs, n_steps=16, seed=0).learn(64)
    assert evaluate_policy(agent, envs, 8, return_episode_rewards=True)[1] == [10] * 8
