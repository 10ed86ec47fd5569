import numba
import numpy as np
import pytest

import policies
import sim
from policies.algorithms import q_learning
from policies.algorithms.learner import make_job
from policies.algorithms.q_memory import Memory
from policies.algorithms.q_table import QTable
from policies.features.bins import Bins
from policies.studies import q_tables
from policies.studies.conduct import conduct
from policies.studies.runs import Workers
from sim.jit import kernel

KIM = sim.load_rig("kim")
TWO_BOXES = Bins(edges=((0.0,), (), (), ()), actions=(-1.0, 1.0))


def job_of(rig=KIM, seed=0, task="balance", preset="kim", **settings):
    return make_job("q-learning", rig, task=task, seed=seed, preset=preset, settings=settings)


def last_of(job):
    return list(q_learning.learn(job))[-1]


@kernel
def learn_from(q, rates, memory, target):
    q_learning.lambda_returns(rates, memory, 0, target)
    q_learning.update(q, rates, memory)


def learned_from(choices, target, lambda_, advantage=0.0, shared=0.0):
    """The table after (box, reward, best, action, gap) for each choice."""
    rates = q_learning.Hyperparameters(
        alpha=1, gamma=0.5, lambda_=lambda_, epsilon=0, advantage=advantage
    )
    q = QTable.of(TWO_BOXES.rule(np.zeros(4)))
    memory = Memory.of(q.rule, worlds=1, reach=len(choices), wait=0)
    memory.choices[0] = [(box, action, *rest, gap) for box, *rest, action, gap in choices]
    memory.now["remembered"][0] = len(choices)
    learn_from(q, rates._replace(alpha_shared=shared), memory, target)
    return q.weights.tolist()


@pytest.mark.parametrize(("trust", "later"), [(0, 6), (1, -8), (0.25, 0.75 * 6 + 0.25 * -8)])
def test_lambda_runs_from_the_next_value_to_the_real_return(trust, later):
    choices = [(0, 0.0, 0.0, 1, 0.0), (1, 1.0, 6.0, 0, 0.0)]
    assert learned_from(choices, -8.0, trust) == [0, 1 + 0.5 * later, -8, 0]


def test_an_exploring_action_cuts_the_return_and_pays_for_its_gap():
    choices = [(0, 0.0, 0.0, 1, 0.0), (1, 1.0, 6.0, 0, 2.0)]
    table = learned_from(choices, -8.0, lambda_=1, advantage=0.5)
    assert table == [0, 1 + 0.5 * 6, -8 - 0.5 * 2, 0]


def test_all_actions_share_in_a_greedy_choices_error_but_not_in_an_exploring_ones():
    greedy, exploring = ([(0, 0.0, 0.0, 1, gap)] for gap in (0.0, 2.0))
    assert learned_from(greedy, -8.0, lambda_=0, shared=0.25) == [-2, -8 - 2, 0, 0]
    assert learned_from(exploring, -8.0, lambda_=0, shared=0.25) == [0, -8, 0, 0]


def test_a_fall_is_worth_its_penalty_and_nothing_after():
    """Always pushed one way, the pole must fall, so with no discount each box is worth -1."""
    table = last_of(job_of(actions=1, alpha=1, gamma=1, episodes=200, start_range=0)).weights
    assert set(table) == {0, -1}  # the boxes that it never enters stay at 0


def test_a_time_limit_costs_nothing():
    last = last_of(job_of(episode_steps=3, start_range=0, halt=False, episodes=50))
    assert (last.stats["episodes"], last.stats["steps"]) == (50, 3)
    assert not last.weights.any()


def test_a_time_limit_keeps_the_value_of_what_would_follow():
    """Left alone with its pole upright, a cart pays the same for its position at every step."""
    short = {"episode_steps": 2, "episodes": 20_000, "gamma": 0.9, "alpha": 0.01}
    job = job_of(actions=0, reward="cost", start_range=(0.6, 0, 0, 0), halt=False, **short)
    cost = np.linspace(0, 0.6 / 2.4) ** 2
    worth = -np.mean(cost / (1 + cost)) / (1 - short["gamma"])
    assert last_of(job).weights.min() == pytest.approx(worth, rel=0.1)


@pytest.mark.parametrize("features", ["low-bins", "high-bins"])
def test_the_preset_halts_at_a_real_episode_of_200_s(features):
    last = last_of(job_of(features=features, alpha=0.1))
    states, commands = last.details["trace"][:, :4], last.details["trace"][:, 4]
    assert (last.progress, last.stats["longest"], len(states)) == (1, 10_000, 10_000)
    assert set(commands) == {-1, 1}
    assert (abs(states).max(axis=0)[[0, 2]] <= [2.4, np.radians(12)]).all()
    for n in (0, 5000, 9998):
        assert sim.step(KIM, states[n], commands[n]) == pytest.approx(states[n + 1], abs=1e-12)


def test_a_seed_fixes_the_weights():
    rig = sim.load_rig("pendule-pi")
    first, again, other = (
        last_of(job_of(rig, seed, preset=None, episodes=500)).weights for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.trial
def test_a_seed_fixes_a_swing_up_on_any_number_of_cores(monkeypatch):
    def learned(cores, teams):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", cores)
        job = job_of(sim.load_rig("pendule-pi"), 0, "swing-up", None, episodes=3001, teams=teams)
        last = last_of(job)
        assert last.stats["episodes"] == 3001
        return last.weights

    alone = learned(cores=1, teams=3)
    assert all(np.array_equal(alone, learned(cores, teams=3)) for cores in (2, 8))
    assert not np.array_equal(alone, learned(cores=2, teams=2))


def test_a_table_for_swing_up_is_refused_with_the_remedy():
    with pytest.raises(ValueError, match="set features=tiles"):
        last_of(job_of(task="swing-up"))


def test_halting_counts_episodes_one_at_a_time_whatever_the_worlds():
    one, many = (last_of(job_of(worlds=n, episodes=200)).weights for n in (1, 64))
    assert one.any() and np.array_equal(one, many)


@pytest.mark.trial
def test_the_defaults_balance_rigs_that_differ_from_the_file(trained):
    assert policies.evaluate(trained("q-learning"), episodes=256, spread=0.15).success_rate >= 0.98


def test_the_defaults_follow_an_unlike_rig():
    changes = {"pole.com": 0.08, "pole.inertia": 4e-4, "pole.damping": 1e-5, "loop.period": 0.005}
    rig = sim.load_rig("pendule-pi").changed({**changes, "motor.max_force": 40, "cart.travel": 2})
    policy = policies.train("q-learning", rig, settings={"episodes": 30_000})
    assert policy.evaluation.success_rate >= 0.98


def test_a_published_run_is_likely_only_among_the_seeds():
    seeds = np.append(np.arange(100.0, 118), [np.inf, np.nan])
    verdicts = [q_tables.likely(published, seeds) for published in (99, 110, 1e6)]
    assert verdicts == [False, True, False]
    assert q_tables.likely(100, seeds[:2]) is None


def test_a_trend_needs_a_difference():
    seeds = np.arange(10.0)
    assert q_tables.smaller(seeds, np.full(10, np.inf)) is True
    assert q_tables.smaller(seeds, seeds) is False
    assert q_tables.smaller(seeds + 20, seeds) is False
    assert q_tables.smaller(seeds[:2], seeds + 20) is None


@pytest.mark.trial
def test_more_bins_need_more_episodes(tmp_path):
    study = conduct(["q-bins"], tmp_path, 6, Workers(1), {})["q-bins"]
    assert study["arms"]["low"]["best_steps"] == [10_000] * 6
    assert study["claims"][-1]["verdict"] == "holds"


def test_studies_in_which_nothing_balances_give_no_verdict(tmp_path):
    studies = conduct(["q-force", "q-epsilon"], tmp_path, 1, Workers(1), {"episodes": 5})
    verdicts = {claim["verdict"] for study in studies.values() for claim in study["claims"]}
    assert verdicts == {"undecided"}
