"""The user's own weights for lqr, and rewards for LSPI and Q-learning."""

import math

import control
import numpy as np
import pytest

import policies
import sim
from policies.algorithms.learner import learner_of, make_job
from policies.policy import decode
from sim.scales import scales_of

RIG = sim.load_rig("pendule-pi")
SHORT = {"episodes": 10_000}


def riccati(rig, q, r, gamma=1.0):
    """python-control's gains, with our sign. A discount shrinks A and B."""
    a, b = (math.sqrt(gamma) * matrix for matrix in sim.linearise(rig))
    return -control.dlqr(a, b, np.diag(q), r)[0][0]


def gains_of(algorithm, rig, **options):
    *_, last = learner_of(algorithm).learn(make_job(algorithm, rig, **options))
    return np.array(last.features.rule(last.weights).gains)


@pytest.mark.parametrize("name", ["pendule-pi", "nema17"])
def test_lqr_gives_python_controls_gains(name):
    rig = sim.load_rig(name)
    ranges = scales_of(rig).ranges
    assert gains_of("lqr", rig) == pytest.approx(
        riccati(rig, [ranges.x**-2, 0, ranges.theta**-2, 0], 1)
    )
    settings = {"q": "30,1,200,0.5", "effort": "2"}
    assert gains_of("lqr", rig, settings=settings) == pytest.approx(
        riccati(rig, [30, 1, 200, 0.5], 2)
    )


@pytest.mark.parametrize("q", ["1,2,3", "1,0,-1,0", "0,1,1,1", "1,0,nan,0"])
def test_lqr_refuses_weights_that_make_no_regulator(q):
    with pytest.raises(ValueError, match=r"^q"):
        make_job("lqr", RIG, settings={"q": q})


@pytest.mark.parametrize(
    ("q", "r", "scale", "offset"),
    [
        ((10, 0, 100, 0), 1, 1, 0),
        ((10, 0, 100, 0), 1, 1e-9, 1),
        ((5, 3, 1000, 2), 0.1, 1e6, -1e9),
        ((400, 0, 2, 0), 15, 1, 0),  # from a falling pole, policy iteration never finds this one
    ],
)
def test_lspi_with_a_quadratic_cost_finds_its_regulator(q, r, scale, offset):
    def reward(state, u):
        return offset - scale * (state.T @ np.diag(q) @ state + r * u**2)

    policy = policies.train("lspi", RIG, reward=reward)
    assert policy.rule.gains == pytest.approx(riccati(RIG, q, r, gamma=0.998), rel=0.02)
    settings = decode(policy.encoded).settings
    assert settings["reward"] == "own"
    assert "effort" not in settings


@pytest.mark.parametrize(
    "reward",
    [
        lambda state, u: 0.1,
        lambda state, u: math.cos(state.theta),
        lambda state, u: 1 - abs(state.theta) - 0.5 * abs(state.x),
        lambda state, u: -(state.theta**2 + 0.1 * u**2),
    ],
)
def test_lspi_holds_the_cart_calmly_under_a_reward_that_leaves_out_x_or_u(reward):
    policy = policies.train("lspi", RIG, reward=reward)
    assert policy.evaluation.success_rate == 1 and policy.evaluation.rms_final_x < 0.05
    assert abs(policy.act((0, 0, math.radians(2), 0))) < 1  # it does not switch from end to end


def test_a_reward_is_ordinary_python():
    def square(value):
        return math.pow(value, 2)

    def written_otherwise(state, u):
        x, _, theta, _ = state
        cost = 10 * x * state[0] + 100 * square(state.theta if theta > 0 else -theta)
        return -np.array([[cost + np.square(u)]])

    expected = riccati(RIG, (10, 0, 100, 0), 1, gamma=0.998)
    assert gains_of("lspi", RIG, reward=written_otherwise) == pytest.approx(expected, rel=0.02)


@pytest.mark.trial
def test_q_learning_takes_the_cart_where_the_reward_is():
    """Under a cost at every step, which falling would end."""
    rig, places = sim.load_rig("nema17"), []
    for goal in (-0.1, 0.1):

        def reward(state, u, goal=goal):
            return -1e6 - 1e3 * ((state.x - goal) ** 2 + state.theta**2)

        policy = policies.train("q-learning", rig, reward=reward, settings=SHORT)
        assert (policy.settings["reward"], policy.evaluation.success_rate) == ("own", 1)
        path = [(0.0, 0.0, 0.01, 0.0)]
        for _ in range(1500):
            path.append(sim.step(rig, path[-1], policy.act(path[-1])))
        places.append(np.mean(path[500:], axis=0)[0])
    assert places == pytest.approx([-0.1, 0.1], abs=0.04)


def test_q_learning_is_blind_to_a_rewards_scale_and_offset():
    def weights(scale, offset):
        def reward(state, u):
            return offset + scale * ((abs(state.theta) < 0.05) + (abs(state.x) < 0.1))

        job = make_job("q-learning", RIG, reward=reward, settings={"episodes": 300})
        *_, last = learner_of("q-learning").learn(job)
        return last.weights

    assert np.array_equal(weights(1, 0), weights(1024, -4096))


def test_a_reward_that_fails_late_in_training_says_so():
    calls = iter(range(20_000))
    with pytest.raises(ValueError, match=r"StopIteration \(test_own_costs.py, line"):
        policies.train("q-learning", RIG, reward=lambda state, u: -next(calls) * 0.0)


@pytest.mark.parametrize(
    ("algorithm", "reward", "options", "words"),
    [
        ("lspi", lambda s, u: math.log(s.x), {}, r"x=0.* raised ValueError.*test_own_costs.py"),
        ("lspi", lambda s: 0, {}, "TypeError"),
        ("lspi", lambda s, u: None, {}, "gave None"),
        ("lspi", lambda s, u: -np.square(s), {}, "one finite number"),
        ("q-learning", lambda s, u: -math.inf if s.x > 0.1 else 0, {}, "gave -inf"),
        ("q-learning", lambda s, u: s.x**2 + s.theta**2, {}, "minus sign"),
        ("lspi", lambda s, u: s.x**2 - s.theta**2, {}, "grows with x²"),
        ("lspi", lambda s, u: u**2 - s.x**2, {}, "grows with u²"),
        ("lspi", lambda s, u: -((s.x - 0.1) ** 2), {}, "left from right"),
        ("q-learning", lambda s, u: s.x, {"task": "swing-up"}, "left from right"),
        ("lspi", lambda s, u: 0, {"preset": "thesis"}, "features must be quadratic"),
        ("lspi", lambda s, u: 0, {"settings": {"effort": 1}}, "replaces ours"),
        ("lspi", "R3", {}, "must be a function"),
        ("lspi", None, {"settings": {"reward": "own"}}, "from Python"),
        ("sarsa", lambda s, u: 0, {}, "sarsa cannot use"),
        ("lqr", lambda s, u: 0, {}, "lqr cannot use"),
    ],
)
def test_a_reward_that_cannot_be_used_is_refused(algorithm, reward, options, words):
    with pytest.raises(ValueError, match=words):
        policies.train(algorithm, RIG, reward=reward, **options)
