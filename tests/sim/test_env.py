import copy
import math
import pickle
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

import sim
from sim.env import CartPoleEnv

BALANCE, SWING_UP = "sim.env:CartPoleHIL/Balance-v0", "sim.env:CartPoleHIL/SwingUp-v0"


@pytest.mark.parametrize("name", [BALANCE, SWING_UP])
@pytest.mark.parametrize("rig", ["pendule-pi", "gym"])
def test_gymnasiums_checker_has_nothing_to_say(name, rig):
    with warnings.catch_warnings(action="error"):
        check_env(gymnasium.make(name, rig=rig, spread=0.15).unwrapped)


def test_on_the_gym_rig_it_moves_as_gymnasiums_cartpole():
    ours, theirs = CartPoleEnv("gym"), gymnasium.make("CartPole-v1").unwrapped
    theirs.reset()
    theirs.state = np.array([0.5, -0.3, 0.1, 0.2])
    ours.reset(options={"state": theirs.state})
    for step in range(200):
        seen, _, fell, _, _ = ours.step([2.0 * (step % 3 > 0) - 1])
        expected, _, expected_fell, _, _ = theirs.step(int(step % 3 > 0))
        assert (seen, fell) == (pytest.approx(expected, abs=1e-6), expected_fell)
        if fell:
            break
    assert fell


@pytest.mark.parametrize(
    ("name", "rig", "count"),
    [(BALANCE, "pendule-pi", 130), (SWING_UP, "pendule-pi", 3), (BALANCE, "gym", 130)],
)
def test_the_vector_is_gymnasiums_own_vector_of_single_environments(name, rig, count):
    options = {"num_envs": count, "rig": rig, "spread": 0.1, "max_episode_steps": 30}
    ours = gymnasium.make_vec(name, **options)
    theirs = gymnasium.make_vec(name, vectorization_mode="sync", **options)
    assert ours.metadata["autoreset_mode"] == theirs.metadata["autoreset_mode"]
    for asked in (None, {"state": (0.1, 0.0, 0.02, 0.0)}):
        assert data_equivalence(*(envs.reset(seed=5, options=asked) for envs in (ours, theirs)))
    ours.action_space.seed(0)
    endings = 0
    for _ in range(70):
        actions = ours.action_space.sample()
        outcome = ours.step(actions)
        assert data_equivalence(outcome, theirs.step(actions))
        assert outcome[0] in ours.observation_space
        endings += np.sum(outcome[2] | outcome[3])
    assert endings >= 2 * count


def test_our_own_policy_lasts_the_episode_through_the_whole_chain(trained):
    env, policy = CartPoleEnv(spread=0.15), trained()
    (seen, _), earned, over = env.reset(seed=0), [], False
    while not over:
        seen, reward, fell, timed_out, info = env.step([policy.act(seen)])
        earned.append(reward)
        over = fell or timed_out
    assert (len(earned), info["ending"], info["is_success"]) == (6000, "time", True)
    assert 0.9 < np.mean(earned) <= 1


def one_of(kind, name, **options):
    """A plain environment, or a vector of one."""
    if kind == "plain":
        return gymnasium.make(name, **options)
    return gymnasium.make_vec(name, vectorization_mode=kind, **options)


def first_ending(env, steps, state=(0, 0, 0, 0)):
    """The step and the info. Upright and at rest, with no friction or noise, nothing ever moves."""
    env.reset(options={"state": state})
    for step in range(1, steps + 1):
        *_, terminated, truncated, info = env.step(np.zeros(env.action_space.shape, np.float32))
        assert ("ending" in info) == (terminated or truncated)
        if terminated or truncated:
            return step, info["ending"], info["is_success"]
    return None


KINDS = pytest.mark.parametrize("kind", ["plain", "sync", "vector_entry_point"])


@KINDS
@pytest.mark.parametrize(("limit", "steps"), [(None, 6000), (30, 30), (6100, 6100), (-1, None)])
def test_an_episode_lasts_as_long_as_was_asked(kind, limit, steps):
    env = one_of(kind, BALANCE, rig="gym", max_episode_steps=limit)
    assert first_ending(env, 6200) == (steps and (steps, "time", True))


@KINDS
def test_what_was_returned_is_the_callers_to_keep(kind):
    env = one_of(kind, BALANCE, max_episode_steps=2)
    returned = [env.reset(seed=0)]
    kept = copy.deepcopy(returned)
    for _ in range(4):
        returned.append(env.step(np.ones(env.action_space.shape, np.float32)))
        kept.append(copy.deepcopy(returned[-1]))
    assert data_equivalence(returned, kept, exact=True)


@pytest.mark.parametrize("kind", ["plain", "vector_entry_point"])
def test_a_copy_goes_on_as_the_original_does(kind):
    env = one_of(kind, BALANCE, spread=0.1)
    action = np.ones(env.action_space.shape, np.float32)
    env.reset(seed=0)
    env.step(action)
    twins = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    for _ in range(3):
        outcome = env.step(action)
        assert all(data_equivalence(twin.step(action), outcome, exact=True) for twin in twins)


@pytest.mark.parametrize(
    ("name", "theta", "upright"),
    [(BALANCE, math.radians(6), 7 / 8), (SWING_UP, math.radians(120), 1 / 4)],
)
def test_the_reward_is_as_documented(name, theta, upright):
    env = gymnasium.make(name, rig="gym")  # in Euler's first step from rest, nothing moves
    env.reset(options={"state": (1.2, 0, theta, 0)})  # half way to the end
    assert env.step([0.0])[1] == pytest.approx(upright * 7 / 8)


@pytest.mark.parametrize("action", [1, 1.0, [1], (1.0,), np.ones((1, 1), np.float32), [7.0]])
def test_any_one_number_is_an_action_and_is_clipped(action):
    env = CartPoleEnv("gym")
    env.reset(options={"state": (0, 0, 0, 0)})
    felt = 1.1 - 0.1 * 3 / 4  # kg: the motor feels only a quarter of an upright uniform rod
    assert env.step(action)[0][1] == pytest.approx(0.02 * 10 / felt)


@KINDS
def test_a_swing_up_lasts_two_minutes_at_any_rate(kind):
    slow = sim.load_rig("gym").changed({"loop.period": 0.1})
    assert first_ending(one_of(kind, SWING_UP, rig=slow), 6000) == (1200, "time", True)


@KINDS
def test_a_swing_up_cut_short_with_the_pole_hanging_is_no_success(kind):
    env = one_of(kind, SWING_UP, max_episode_steps=20)
    assert first_ending(env, 20, state=(0, 0, math.pi, 0)) == (20, "time", False)


def test_an_environment_made_from_a_spec_keeps_its_limit():
    spec = gymnasium.make(BALANCE, rig="gym", max_episode_steps=6100).spec
    assert first_ending(gymnasium.make(spec), 6200) == (6100, "time", True)


@KINDS
@pytest.mark.parametrize("limit", [0, -2, 2.5, "100"])
def test_a_senseless_limit_is_refused(kind, limit):
    with pytest.raises(ValueError, match="max_episode_steps"):
        one_of(kind, BALANCE, max_episode_steps=limit)


def test_each_episode_of_a_vector_can_have_its_own_start():
    envs = gymnasium.make_vec(SWING_UP, 130, rig="gym", max_episode_steps=1)
    states = np.linspace([-1, -2, -3, -4], [1, 2, 3, 4], 130)
    seen, info = envs.reset(seed=0, options={"state": states})
    assert info["state"] == pytest.approx(states, abs=1e-12)
    assert seen == pytest.approx(states, abs=1e-6)
    envs.step(np.zeros(130))
    assert abs(envs.step(np.zeros(130))[4]["state"][:, 0]).max() <= 0.05  # the next is random


def test_the_estimator_begins_at_the_state_that_was_asked_for():
    seen, info = CartPoleEnv().reset(options={"state": (0.2, 0, 0.05 - math.tau, 0)})
    assert info["state"] == pytest.approx([0.2, 0, 0.05, 0])
    assert seen[::2] == pytest.approx([0.2, 0.05], abs=0.005)


@KINDS
@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"low": -0.1}, "only option of reset.. is 'state', not 'low'"),
        ({"state": 0.1}, "four finite numbers"),
        ({"state": (0, 0, 0)}, "four finite numbers"),
        ({"state": [(0, 0, 0, 0)] * 2}, "four finite numbers"),
        ({"state": (0, 0, math.nan, 0)}, "four finite numbers"),
        ({"state": {"theta": 0.1}}, "four finite numbers"),
        ({"state": (-20, 0, 0, 0)}, "x must be within .* m, the ends of the track, not -20"),
        ({"state": (0, 0, 180, 0)}, "theta must be within .* rad"),
        ({"state": (0, 0, 0, 1e300)}, "theta_dot must be within"),
    ],
)
def test_bad_options_are_refused(kind, options, named):
    with pytest.raises(ValueError, match=named):
        one_of(kind, BALANCE).reset(options=options)


def test_an_action_takes_effect_after_the_rigs_delay():
    states = []
    for u in (-1.0, 1.0):
        env = CartPoleEnv("pendule-pi")
        env.reset(seed=0)
        states.append([env.step([u])[4]["state"][1] for _ in range(2)])
    assert states[0][0] == states[1][0]
    assert states[0][1] < 0 < states[1][1]


def test_the_guard_keeps_a_reckless_agent_on_the_track():
    env, braked, over = CartPoleEnv(task="swing-up"), False, False
    assert abs(env.reset(seed=0)[0][2]) == pytest.approx(math.pi, abs=0.06)
    while not over:
        _, _, over, _, info = env.step([5.0])
        braked |= info["braked"]
    assert braked
    assert info["ending"] == "pole_down"


def test_misuse_is_named():
    env = CartPoleEnv()
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step([0.0])
    env.reset()
    for action in ([math.nan], math.inf, [], [0.0, 0.0], None):
        with pytest.raises(ValueError, match="finite"):
            env.step(action)
    with pytest.raises(ValueError, match="did you mean swing-up"):
        CartPoleEnv(task="swingup")
    with pytest.raises(ValueError, match="spread"):
        CartPoleEnv(spread=15)
