"""LSPI on measurements alone, of a rig that is not the one in the file."""

from dataclasses import replace

import numpy as np
import pytest

import policies
import sim
from policies.advice import remedies
from policies.algorithms import lqr
from policies.algorithms.learner import learner_of, make_job
from policies.algorithms.lspi import motion, sampling
from policies.algorithms.lspi.problem import mdp_of
from sim.dynamics import State
from sim.estimator import Estimator, Reading
from sim.log import Log
from sim.sensors import sensors_of
from sim.world import World

TRUE = sim.load_rig("pendule-pi")
WRONG = TRUE.changed({"cart.mass": 0.63, "cart.drag": 7.4, "cart.friction": 0, "pole.com": 0.35})


def fly(gains, ticks, noise=0.0, push=0.0, zero_error=0.0, shaking=False):
    """The log of the true rig under the wrong file's estimator, and the true states."""
    world, estimator, u = World(TRUE, State(0.0, 0.0, 0.01, 0.0)), Estimator(WRONG), 0.0
    random, rows, states = np.random.default_rng(0), [], []
    for tick in range(ticks):
        x, theta = sensors_of(TRUE).measure(world.state.x, world.state.theta + zero_error)
        rows.append((0.02 * tick, x, theta, u))
        states.append(world.state)
        wanted = gains @ estimator.update(Reading(x, theta, u), u, True)
        wanted = np.sign(wanted) if shaking else wanted
        world.advance(u, 0.02)
        u = float(np.clip(wanted + random.uniform(-noise, noise), -1, 1))
        if tick % 500 == 250:
            world.push(push)
    return Log("the log", *np.transpose(rows)), np.array(states)


def rows_of(log, kept):
    return Log(log.name, *(column[kept] for column in (log.time, log.x, log.theta, log.u)))


def learn(*logs, **settings):
    job = make_job("lspi", WRONG, logs=logs, settings=settings)
    (only,) = learner_of("lspi").learn(job)
    return only.weights


def rms_angle(gains):
    return fly(gains, 1500)[1][500:, 2].std()


@pytest.fixture(scope="module")
def first():
    return np.array(policies.train("lspi", WRONG).rule.gains)


@pytest.fixture(scope="module")
def explored(first):
    return fly(first, 6000, noise=0.25)


def test_two_minutes_give_a_better_policy_with_no_sample_from_the_simulator(
    first, explored, monkeypatch
):
    monkeypatch.delattr(sampling, "_collect")
    assert rms_angle(learn(explored[0])) < 0.5 * rms_angle(first)


def test_any_45_seconds_give_the_policy_that_two_minutes_do(explored):
    whole = learn(explored[0])
    for first in (0, 1800, 3600):
        part = rows_of(explored[0], slice(first, first + 2250))
        assert learn(part) == pytest.approx(whole, rel=0.05)


def test_45_seconds_are_enough_under_a_policy_that_shakes_the_cart(first):
    """The state's parts then move together, and say little of what causes what."""
    policy = policies.train("lspi", TRUE, logs=[fly(first, 2250, shaking=True)[0]])
    ranges = mdp_of(make_job("lspi", TRUE)).reward.ranges
    regulator = lqr.regulator(TRUE, 0.3, [ranges.x**-2, 0, ranges.theta**-2, 0])
    assert policy.weights == pytest.approx(regulator, rel=0.25)
    assert policy.evaluation.successes == 1000


def test_the_advice_is_to_record_longer_only_if_the_recording_is_short(explored):
    short, long = (
        "; ".join(remedies(make_job("lspi", WRONG, logs=[rows_of(explored[0], slice(ticks))])))
        for ticks in (2250, 6000)
    )
    assert "record longer" in short and "--seconds 120" in short
    assert "longer" not in long and "identify" in long and "seed" not in short + long


def test_too_few_iterations_are_not_blamed_on_the_recording(explored):
    with pytest.raises(ValueError, match="raise the setting iterations"):
        learn(explored[0], iterations=1)


def test_the_states_are_nearer_the_truth_than_the_counts_are(explored):
    log, truth = explored
    seen = motion.motion_of([log], WRONG).before
    windows = (truth[n : n + len(seen)] for n in range(len(truth) - len(seen)))
    errors = min(((seen - window).std(axis=0) for window in windows), key=sum)
    assert errors[2] < 0.3 * (log.theta - truth[:, 2]).std()
    assert (errors[1::2] < 0.2 * truth[:, 1::2].std(axis=0)).all()


def test_pushes_gaps_and_wrong_zeros_change_little(first, explored):
    pushed, _ = fly(first, 3000, noise=0.25, push=0.4, zero_error=0.03)
    gapped = rows_of(fly(first, 3000, noise=0.25, zero_error=-0.02)[0], np.arange(3000) % 400 > 5)
    assert learn(pushed, gapped) == pytest.approx(learn(explored[0]), rel=0.25)


def test_a_log_that_shows_no_pendulum_does_not_sink_a_good_one(explored):
    good = rows_of(explored[0], slice(2250))
    brief = rows_of(explored[0], slice(3000, 3300))
    assert learn(good, replace(brief, theta=-brief.theta)) == pytest.approx(learn(good))


def test_too_little_data_is_refused(explored):
    with pytest.raises(
        ValueError, match=r"hold [89] s with the pole up.*20 s are needed.*--explore"
    ):
        learn(rows_of(explored[0], slice(500)))


def test_data_with_no_exploration_is_refused():
    with pytest.raises(ValueError, match=r"0 s in which the command explores.*--explore"):
        learn(fly(lqr.regulator(TRUE, 0.3), 3000)[0])


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (lambda log: replace(log, u=None), "lacks the position, angle or command"),
        (lambda log: replace(log, time=log.time / 2), "period of 20 ms"),
        (lambda log: replace(log, theta=log.theta + 3), "0 s with the pole up"),
        (lambda log: replace(log, theta=-log.theta), "free pendulum"),
        (lambda log: rows_of(log, slice(0)), "hold 0 s"),
    ],
)
def test_a_log_that_cannot_serve_is_refused(explored, spoil, named):
    with pytest.raises(ValueError, match=named):
        learn(spoil(explored[0]))


def test_the_thesis_settings_are_refused(explored):
    with pytest.raises(ValueError, match="must be quadratic"):
        learn(explored[0], features="thesis")


def test_a_reward_of_the_users_own_outlasts_the_tuning_for_the_estimator(explored):
    for q in ((3, 0, 100, 0), (60, 0, 100, 0)):

        def reward(state, u, q=q):
            return -(state**2 @ q + u**2)

        policy = policies.train("lspi", TRUE, logs=[explored[0]], reward=reward)
        assert policy.rule.gains.x == pytest.approx(lqr.regulator(TRUE, 1, q)[0], rel=0.3)
