import re

import numpy as np
import pytest

import policies
import sim
from policies import training
from policies.advice import remedies
from policies.algorithms import lqr
from policies.algorithms.learner import ALGORITHMS, Checkpoint, learner_of, make_job, parse_settings
from policies.rules.gains import Gains

RIG = sim.load_rig("pendule-pi")


@pytest.fixture
def forgetful(monkeypatch):
    """A learner that finds good gains, loses them in place, and then diverges."""
    good = lqr.regulator(RIG, 1.0)

    def learn(job):
        weights = np.zeros(4)
        for n, values in enumerate([0 * good, good, -good, np.nan * good]):
            weights[:] = values
            yield Checkpoint(Gains(), weights, n / 3, {"iteration": n})

    monkeypatch.setattr(lqr, "learn", learn)
    return good


def test_the_best_policy_is_kept_and_not_the_last(forgetful):
    policy = policies.train("lqr", RIG)
    assert policy.weights.tolist() == forgetful.tolist()
    assert policy.curve["iteration"] == [0, 1, 2]
    assert training.shortfall(policy) is None


def test_the_last_is_kept_on_request_and_said_to_fall_short(forgetful):
    policy = policies.train("lqr", RIG, keep_last=True)
    assert policy.weights.tolist() == (-forgetful).tolist()
    assert "only 0 of 1000" in training.shortfall(policy)
    assert "diverged" in training.shortfall(policy)


def test_keeping_the_last_is_blamed_when_an_earlier_one_did_better(forgetful):
    policy = policies.train("lqr", RIG, keep_last=True)
    assert "leave out --keep last" in training.shortfall(policy, keep_last=True)
    assert "alpha" not in training.shortfall(policy)  # lqr has none


@pytest.mark.parametrize(("first_sign", "tried"), [(1, 2), (-1, 3)])
def test_a_learner_goes_on_only_until_some_trial_is_enough(monkeypatch, first_sign, tried):
    good = lqr.regulator(RIG, 1.0)

    def learn(job):
        yield Checkpoint(Gains(), first_sign * good, 1.0)
        for weights in (-good, good, good):
            yield Checkpoint(Gains(), weights, 1.0, enough=0.9)

    monkeypatch.setattr(lqr, "learn", learn)
    assert len(policies.train("lqr", RIG).curve["trial_success"]) == tried


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_advice_names_only_what_can_change_the_result(algorithm):
    for task in learner_of(algorithm).settings.tasks:
        (advice,) = remedies(make_job(algorithm, RIG, task=task))
        assert ("--seed" in advice) == (algorithm not in ("lqr", "lspi"))
        named = parse_settings(re.findall(r"--set ([\w=.]+)", advice))
        job = make_job(algorithm, RIG, task=task, settings=named)
        assert ("default settings" in remedies(job)[0]) == bool(named)
        stored = job.settings.model_dump(mode="json", by_alias=True)
        assert make_job(algorithm, RIG, task=task, settings=stored).settings == job.settings


def test_a_new_algorithm_needs_no_episodes_to_be_advised(monkeypatch):
    monkeypatch.setitem(ALGORITHMS, "mine", ALGORITHMS["lqr"])
    assert remedies(make_job("mine", RIG)) == ["try lspi; or another --seed"]


def test_whoever_took_the_advice_and_failed_again_is_not_just_sent_back():
    def advised(settings):
        advice = "; ".join(
            remedies(make_job("q-learning", RIG, task="swing-up", settings=settings))
        )
        assert "try lqr" in advice
        return parse_settings(re.findall(r"--set (\w+=[\d.]+)", advice))

    first = advised({})
    assert "episodes" in first and not advised(first)  # nor told to train longer for ever


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({"cart.friction": 8.0}, "motor is too weak"),
        (
            {"pole.com": 0.005, "pole.inertia": 1.5e-6, "pole.damping": 0},
            "too short for the period",
        ),
        ({"cart.travel": 0.05}, "track is too short"),
    ],
)
def test_a_rig_that_cannot_be_balanced_says_why(changes, why):
    with pytest.raises(RuntimeError, match=why):
        policies.train("lspi", RIG.changed(changes))


@pytest.mark.parametrize(
    ("algorithm", "options", "named"),
    [
        ("qlearning", {}, "did you mean q-learning"),
        ("lqr", {"task": "swingup"}, "did you mean swing-up"),
        ("lspi", {"task": "swing-up"}, "does not learn swing-up"),
        ("lspi", {"preset": "kim"}, "no preset 'kim'"),
        ("lqr", {"settings": {"efort": "1"}}, "did you mean effort"),
        ("lqr", {"settings": {"effort": "-1"}}, "should be greater than 0"),
    ],
)
def test_a_wrong_request_is_named(algorithm, options, named):
    with pytest.raises(ValueError, match=named):
        make_job(algorithm, RIG, **options)
