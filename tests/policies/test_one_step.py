"""Actor-critic and SARSA, and what they share."""

import math

import numpy as np
import pytest

import policies
import sim
from policies import training
from policies.algorithms import actor_critic, one_step, sarsa
from policies.algorithms.learner import learner_of, make_job
from sim.dynamics import State
from sim.rng import seeded

KIM = sim.load_rig("kim")
BOTH = ["actor-critic", "sarsa"]


def checkpoints(algorithm, rig=KIM, seed=0, preset=None, **settings):
    job = make_job(algorithm, rig, seed=seed, preset=preset, settings=settings)
    return list(learner_of(algorithm).learn(job))


def lengths(*args, **kwargs):
    return np.concatenate([c.details["steps"] for c in checkpoints(*args, **kwargs)])


def mdp_of(rig, preset=None, **settings):
    return one_step.worlds_of(make_job("sarsa", rig, preset=preset, settings=settings)).mdp


@pytest.mark.parametrize(
    ("algorithm", "rig"),
    [("actor-critic", "gym"), ("actor-critic", "quanser-ip02"), ("sarsa", "kim")],
)
@pytest.mark.trial
def test_the_defaults_balance_rigs_that_differ_from_their_file(algorithm, rig):
    policy = policies.train(algorithm, sim.load_rig(rig))
    assert policy.evaluation.success_rate >= 0.95
    assert policies.evaluate(policy, episodes=128, spread=0.15).success_rate >= 0.95


@pytest.mark.parametrize("approximator", ["network", "radial", "tiles"])
def test_sarsa_learns_with_each_approximator_that_couples_the_variables(approximator):
    settings = {"episodes": 4000, "episode_steps": 200, "start_range": 0.05}
    steps = lengths("sarsa", approximator=approximator, **settings)
    untaught = lengths("sarsa", approximator=approximator, epsilon=1, epsilon_end=1, **settings)
    assert steps[-200:].mean() > 5 * untaught.mean()


@pytest.mark.parametrize("algorithm", BOTH)
def test_the_seed_alone_decides_the_weights(algorithm):
    first, again, other = (checkpoints(algorithm, seed=s, episodes=200)[-1] for s in (3, 3, 4))
    assert first.weights.tobytes() == again.weights.tobytes() != other.weights.tobytes()


@pytest.mark.parametrize("algorithm", BOTH)
def test_checkpoints_do_not_disturb_the_learning(algorithm):
    few, many = (checkpoints(algorithm, episodes=50, worlds=1, checkpoints=n) for n in (1, 1000))
    assert (len(few), len(many)) == (1, 50)
    assert few[-1].weights == pytest.approx(many[-1].weights, abs=1e-12)


@pytest.mark.parametrize("right", [False, True])
def test_the_actor_climbs_the_finite_difference_of_its_objective(right):
    def objective(odds):
        p = 1 / (1 + math.exp(-odds))
        entropy = -p * math.log(p) - (1 - p) * math.log(1 - p)
        return -1.7 * math.log(p if right else 1 - p) + 0.3 * entropy

    for odds in (-4.0, -0.2, 0.0, 2.5):
        slope = (objective(odds + 1e-6) - objective(odds - 1e-6)) / 2e-6
        assert actor_critic.ascent(odds, right, -1.7, 0.3) == pytest.approx(slope, abs=1e-7)


def value_at_rest(**settings):
    """With no push the pole stands for ever, and only the polynomial's constant is learned."""
    still = {"actions": 0, "start_range": 0, "approximator": "polynomial", "reward": "survival"}
    last = checkpoints("sarsa", alpha=0.1, episodes=2000, gamma=0.9, **still | settings)[-1]
    q = last.features.rule(last.weights)
    return q.value(q.encode(State(0.0, 0.0, 0.0, 0.0)), 0)


def test_values_carry_on_through_a_time_limit():
    assert value_at_rest(episode_steps=2) == pytest.approx(1 / (1 - 0.9), rel=1e-4)


def test_values_end_at_a_failure():
    """A hard push for two seconds fails at once, and a failure costs 1."""
    assert value_at_rest(actions=1, hold=100, reward="cost") == pytest.approx(-1, rel=1e-4)


def test_episodes_start_all_over_the_range_and_on_the_track():
    rig, rng = sim.load_rig("pendule-pi"), seeded(0, 0)
    mdp = mdp_of(rig, start_range="9,0.2,0.1,0")
    starts = np.array([mdp.starts.draw(rng) for _ in range(1000)])
    for reach in starts.max(axis=0), -starts.min(axis=0):
        assert reach == pytest.approx([rig.cart.travel / 2, 0.2, 0.1, 0], rel=0.02)


def test_a_step_lasts_as_long_on_a_rig_with_a_shorter_period():
    rig = sim.load_rig("pendule-pi")
    assert [mdp_of(each).hold for each in (rig, rig.changed({"loop.period": 0.005}))] == [1, 4]


@pytest.mark.parametrize("algorithm", BOTH)
@pytest.mark.trial
def test_encoders_and_delay_bear_on_learning_except_under_the_reports_preset(algorithm):
    rig = sim.load_rig("pendule-pi")
    others = rig.changed({"encoders.counts_per_turn": 600}), rig.changed({"loop.delay": 2})
    for preset in (None, "kim"):
        first, *rest = (checkpoints(algorithm, r, 0, preset, episodes=30) for r in (rig, *others))
        same = [np.array_equal(first[-1].weights, other[-1].weights) for other in rest]
        assert same == [preset == "kim"] * 2


def test_a_stronger_motor_is_asked_for_the_same_force():
    strong = KIM.changed({"motor.max_force": 100})
    usual, scaled = (one_step.force_of(rig, sarsa.Settings()) for rig in (KIM, strong))
    assert 100 * scaled == pytest.approx(10 * usual)


@pytest.mark.parametrize("algorithm", BOTH)
def test_a_rig_that_cannot_catch_its_pole_is_refused_by_the_learner_itself(algorithm):
    with pytest.raises(RuntimeError, match="motor is too weak"):
        checkpoints(algorithm, KIM.changed({"cart.friction": 20}))


def test_the_reports_actor_critic_halts_at_its_first_full_episode():
    steps = lengths("actor-critic", preset="kim", episodes=3000)
    assert steps[-1] == 500 > steps[:-1].max()


@pytest.mark.parametrize("algorithm", BOTH)
def test_weights_that_diverge_end_the_run_and_say_so(algorithm):
    settings = {"alpha": 1000, "episodes": 20_000}
    found = checkpoints(algorithm, preset="kim", **settings)
    assert len(found) == 1
    assert not np.isfinite(found[0].weights).all()
    with pytest.raises(RuntimeError, match="diverged"):
        training.train(algorithm, KIM, preset="kim", settings=settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"approximator": "radail"}, "choose from .*radial"),
        ({"start_range": "1,2"}, "one number, or four"),
        ({"actions": "-2,2"}, "actions"),
        ({"hidden": 10**6}, "1024"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(ValueError, match=message):
        make_job("sarsa", KIM, settings=settings)
