import math

import gymnasium
import numpy as np
import pytest
from scipy.linalg import solve_discrete_are
from scipy.stats import fisher_exact

import policies
import sim
from harness.driving import wired
from policies.algorithms import lqr
from policies.algorithms.learner import make_job
from policies.algorithms.lspi import iteration, problem
from policies.algorithms.lspi import learning as lspi
from policies.algorithms.lspi.sampling import Simulated
from policies.features.basis import LeftRight
from policies.policy import decode
from policies.rollout import Conditions, roll_out
from sim import dynamics, tasks
from sim.dynamics import State
from sim.rewards import ThesisReward, Transition
from sim.rng import seeded
from sim.scales import scales_of

GYM, PENDULE = sim.load_rig("gym"), sim.load_rig("pendule-pi")


def thesis(seed=0, **settings):
    return make_job("lspi", GYM, seed=seed, preset="thesis", settings=settings)


def phi_of(s, u):
    """The thesis's features: the state, in the block of the action."""
    return np.concatenate([np.multiply(s, u < 0), np.multiply(s, u > 0)])


def column(job, name):
    return [checkpoint.stats[name] for checkpoint in lspi.learn(job)]


@pytest.mark.parametrize("gamma", [0.9, 0.998])
@pytest.mark.parametrize("name", ["gym", "quanser-ip02"])
def test_it_finds_the_discounted_regulator_where_the_plant_is_linear(name, gamma):
    # With so weak a motor and so short a track, the samples stay where the plant is linear.
    rig = sim.load_rig(name)
    rig = rig.changed({"motor.max_force": rig.motor.max_force / 1000, "cart.travel": 0.02})
    ranges = scales_of(rig).ranges
    settings = {"gamma": gamma, "effort": 2.0, "threshold": 1e-9}
    *_, last = lspi.learn(make_job("lspi", rig, settings=settings))
    a, b = (math.sqrt(gamma) * matrix for matrix in dynamics.linearised(rig))
    value = solve_discrete_are(a, b, np.diag([ranges.x**-2, 0, ranges.theta**-2, 0]), 2.0)
    regulator = -(b.T @ value @ a) / (2.0 + b.T @ value @ b)
    assert last.features.gains(last.weights) == pytest.approx(regulator.ravel(), rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("name", ["gym", "kim", "pendule-pi", "quanser-ip02"])
def test_the_defaults_balance_every_shipped_rig_and_its_twins(trained, name):
    assert policies.evaluate(trained("lspi", name), spread=0.15).successes >= 990


@pytest.mark.parametrize(
    "changes",
    [
        {"pole.com": 0.08, "pole.inertia": 4e-4, "loop.period": 0.005, "loop.delay": 3},
        {"cart.friction": 2.0, "encoders.counts_per_turn": 600},
        {"pole.com": 0.8, "pole.inertia": 0.04, "motor.max_force": 40, "loop.period": 0.04},
    ],
)
def test_the_defaults_balance_rigs_unlike_those(changes):
    assert policies.train("lspi", PENDULE.changed(changes)).evaluation.successes >= 990


def test_no_seed_strays_far_from_the_regulator_of_the_linearised_rig():
    cost = problem.mdp_of(make_job("lspi", PENDULE)).reward
    regulator = lqr.regulator(PENDULE, 0.3, [cost.ranges.x**-2, 0, cost.ranges.theta**-2, 0])
    for seed in range(50):
        *_, last = lspi.learn(make_job("lspi", PENDULE, seed=seed))
        assert last.features.gains(last.weights) == pytest.approx(regulator, rel=0.15)


def test_with_the_zero_two_degrees_off_every_episode_settles_near_the_centre(trained):
    task, conditions = tasks.task_of("balance", PENDULE), Conditions(zero_error=math.radians(2))
    outcomes = roll_out(trained("lspi").rule, PENDULE, task, conditions, 256, seed=0)
    assert (outcomes["ending"] == tasks.TIME).all()
    assert abs(outcomes["x"]).max() < 0.03


def test_the_sign_of_the_command_solves_gymnasiums_own_cartpole(trained):
    policy, environment = trained("lspi", "gym"), gymnasium.make("CartPole-v1")
    for seed in range(5):
        state, _ = environment.reset(seed=seed)
        for _ in range(500):
            state, _, fell, _, _ = environment.step(int(policy.act(state) > 0))
            assert not fell


def test_a_seed_decides_the_policy():
    first, again, other = (policies.train("lspi", GYM, seed=seed) for seed in (1, 1, 2))
    assert first.id == again.id
    assert not np.array_equal(first.weights, other.weights)


@pytest.mark.parametrize(("episodes", "lambda_"), [(30, 0.0), (100, 0.6), (300, 0.6)])
def test_the_lanes_sum_what_one_episode_at_a_time_would(episodes, lambda_):
    mdp = problem.mdp_of(job := thesis(episode_steps=60, **{"lambda": lambda_}))
    acting, target = np.array([0.0, 0.0, 1.0, 0.01]), np.array([1.0, -1.0, 2.0, 1.0])
    rng, rows, endings = seeded(7), [], []
    for _ in range(episodes):
        s = mdp.starts.draw(rng)
        for step in range(1, 61):
            u = np.sign(acting @ s)
            after = State(*sim.step(GYM, s, u))
            fell = abs(after.theta) > math.radians(12)
            reward = -1 if fell else after.theta * after.theta_dot < 0
            onward = phi_of(after, np.sign(target @ after))
            rows.append((phi_of(s, u), onward, reward, fell, step == 60))
            if fell:
                break
            s = after
        endings.append(fell)
    phi, phi_next, reward, terminal, cut = map(np.array, zip(*rows, strict=True))
    how = {"epsilon": 0.0, "two_actions": True, "episodes": episodes, "seed": 7, "number": 0}
    sample = Simulated(mdp, [acting], **how)
    sums = iteration.lstdq_sums(sample, LeftRight(), np.append(0 * target, target), job.settings)
    stats = sample.stats()
    expected = policies.lstdq(phi, phi_next, reward, 0.9, terminal, lambda_=lambda_, truncated=cut)
    assert sums.solve() == pytest.approx(expected, rel=1e-6)
    assert stats["steps"] == len(rows) / episodes
    assert stats["reward"] == pytest.approx(reward.mean())
    assert 0 < stats["pole_down"] == np.mean(endings) < 1


def test_the_stored_policy_acts_as_the_one_that_was_evaluated():
    random, features = np.random.default_rng(0), LeftRight()
    weights = random.normal(size=8)
    policy = decode(policies.Policy("lspi", "balance", GYM, features, weights).encoded)
    for s in random.normal(size=(50, 4)) / 2:
        best = max((-1.0, 1.0), key=lambda u: weights @ phi_of(s, u))
        assert policy.act(s) == best == np.sign(features.gains(weights) @ s)


@pytest.mark.parametrize(
    ("state", "failed", "expected"),
    [
        ((0, 0, 0, 0), False, [1, 1, 0, 1, 1, 0]),
        ((1.8, 0, 0.1, -1), False, [1, 1, 1, 0.25, math.exp(-0.01), 1]),
        ((2.3, 0, 0, 1), False, [1, 1, 0, 1 / 24, 1 - 1 / math.e, -1 / math.e]),
        ((-2.3, 0, 0, 1), False, [1, 1, 0, 1 / 24, 1, 0]),
        (
            (0, 0, -math.radians(9), -1),
            False,
            [1, 1, 0, 0.25, math.exp(-((0.05 * math.pi) ** 2)), 0],
        ),
        ((0, 0, 0.3, -1), True, [-1, 0, -1, -1, -1, -1]),
    ],
)
def test_the_rewards_are_those_printed(state, failed, expected):
    s = State(*map(float, state))
    earned = [
        ThesisReward(number, 2.4).earned(Transition(s, 0.0, s, failed)) for number in range(1, 7)
    ]
    assert earned == pytest.approx(expected)


def test_only_renewed_samples_and_the_shaped_reward_learn():
    """Single runs differ widely, as the studies show. This seed is one that reaches the goal."""
    assert max(column(thesis(1, iterations=140), "steps")) == 6000
    assert max(column(thesis(1, samples="fixed"), "steps")) < 100
    assert max(column(thesis(1, reward="r1"), "steps")) < 100


def test_the_initial_sample_comes_from_the_policy_named():
    def steps(initial):
        return next(lspi.learn(thesis(initial=initial))).details["first_steps"]

    assert steps("bad") < 12 < steps("random") < 30 < steps("mixed") < steps("good") < 300
    assert steps("good-angle") > 2000


def test_exploration_fades_as_set():
    wild = column(thesis(epsilon=1, iterations=40), "steps")
    fading = column(thesis(epsilon=1, epsilon_decay=0.8, iterations=40), "steps")
    assert max(wild) < 30 < 300 < max(fading)


def test_it_stops_at_the_first_change_under_the_threshold():
    *before, last = column(thesis(samples="fixed", threshold=0.05), "change")
    assert min(before) >= 0.05 > last
    assert column(thesis(iterations=7), "iteration") == list(range(1, 8))


def test_a_sticky_cart_gets_gains_that_hold_its_pole_stiller(monkeypatch):
    rig = sim.load_rig("pendule-pi").changed({"cart.friction": 2.5})
    default = policies.train("lspi", rig)
    monkeypatch.setattr(problem, "HIGH_FRICTION", 1.0)
    usual = policies.train("lspi", rig)
    assert default.evaluation.successes == 1000
    assert default.evaluation.rms_angle_deg < 0.85 * usual.evaluation.rms_angle_deg


def test_a_cart_that_hardly_brakes_does_better_if_lspi_is_told_so():
    """The guard cuts off a cart that hurries back faster than it could coast to rest."""
    rig = wired(
        cart__mass=0.75, cart__drag=3.7, cart__friction=0, cart__travel=0.42, motor__max_force=7.2,
        pole__mass=0.033, pole__com=0.19, pole__inertia=0.0013, pole__damping=0.0005,
        loop__period=0.01,
    )  # fmt: skip

    def last_policy(told):
        """With no choice among checkpoints, whose trials would know of the braking too."""
        *_, last = lspi.learn(make_job("lspi", told))
        return policies.Policy("lspi", "balance", told, last.features, last.weights)

    table = np.zeros((2, 2), int)  # told and untold, by successes and failures
    for braking in (0.15, 0.2, 0.25):
        weak = rig.changed({"motor.braking": braking})
        for row, told in enumerate((weak, rig)):
            score = policies.evaluate(last_policy(told), weak, episodes=128)
            table[row] += score.successes, score.episodes - score.successes
    assert fisher_exact(table, alternative="greater").pvalue < 0.01
