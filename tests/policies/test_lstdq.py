import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import policies
from policies.td import targets, td

# A chain of three states. Each step earns the state's number, and the last ends the episode.
CHAIN, EARNED, LAST = np.eye(3), np.array([1.0, 2.0, 3.0]), np.array([False, False, True])
VALUES = [1 + 0.9 * 2 + 0.81 * 3, 2 + 0.9 * 3, 3]


def random_samples(seed, count=5000, size=4):
    random = np.random.default_rng(seed)
    phi, phi_next = random.normal(size=(2, count, size))
    return phi, phi_next, random.normal(size=count), random.random(count) < 0.1


@pytest.mark.parametrize("beyond", [0.0, 1.0, np.nan])
@pytest.mark.parametrize("lambda_", [0.0, 0.5, 1.0])
def test_a_chain_has_its_exact_values_whatever_lies_beyond_its_end(beyond, lambda_):
    onward = np.vstack([CHAIN[1:], np.full(3, beyond)])
    weights = policies.lstdq(CHAIN, onward, EARNED, gamma=0.9, terminal=LAST, lambda_=lambda_)
    assert weights == pytest.approx(VALUES, abs=1e-12)


def test_values_go_on_where_nothing_is_terminal():
    assert policies.lstdq([[1]], [[1]], [1], gamma=0.9) == pytest.approx([10])


def test_repeated_and_unused_features_give_the_shortest_weights():
    phi, phi_next, reward, _ = random_samples(0, size=3)
    mix = np.array([[1, 0, 0, 2, 0, 1], [0, 1, 0, 0, 0, -30], [0, 0, 1, 0, 0, 0]])
    phi, phi_next = phi @ mix, phi_next @ mix
    shortest = np.linalg.pinv(phi.T @ (phi - 0.95 * phi_next), rcond=1e-10) @ phi.T @ reward
    assert policies.lstdq(phi, phi_next, reward) == pytest.approx(shortest, abs=1e-10)


@given(st.lists(st.integers(-8, 8), min_size=4, max_size=4))
def test_the_units_of_the_features_do_not_matter(powers):
    phi, phi_next, reward, terminal = random_samples(1, 200)
    units = 10.0 ** np.array(powers)
    scaled = policies.lstdq(phi * units, phi_next * units, reward, terminal=terminal)
    assert scaled * units == pytest.approx(policies.lstdq(phi, phi_next, reward, terminal=terminal))


def test_a_trace_as_long_as_the_discount_fits_the_real_returns():
    phi, _, reward, terminal = random_samples(2)
    terminal[-1] = True
    returns = reward.copy()
    for t in reversed(np.flatnonzero(~terminal)):
        returns[t] += 0.9 * returns[t + 1]
    weights = policies.lstdq(phi, np.roll(phi, -1, axis=0), reward, 0.9, terminal, lambda_=0.9)
    assert weights == pytest.approx(np.linalg.lstsq(phi, returns)[0])


def test_a_truncated_episode_ends_the_trace_but_not_the_value():
    phi, phi_next, reward, _ = random_samples(3, 100)
    cut = policies.lstdq(phi, phi_next, reward, lambda_=1.0, truncated=np.ones(100))
    assert cut == pytest.approx(policies.lstdq(phi, phi_next, reward))


def test_a_ridge_is_added_to_the_diagonal():
    assert policies.lstdq([[1]], [[0]], [6], ridge=2.0) == pytest.approx([2])


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"phi_next": CHAIN[:2]}, "phi and phi_next must both"),
        ({"phi": np.zeros((0, 3)), "phi_next": np.zeros((0, 3))}, "at least one"),
        ({"reward": EARNED[:, None]}, "reward must have the shape"),
        ({"terminal": [True]}, "terminal must have the shape"),
        ({"reward": [1, np.nan, 2]}, "NaN"),
        ({"gamma": 1.5}, "gamma"),
    ],
)
def test_bad_arrays_are_named(changes, named):
    with pytest.raises(ValueError, match=named):
        policies.lstdq(**{"phi": CHAIN, "phi_next": CHAIN, "reward": EARNED, **changes})


def test_lambda_goes_from_one_step_to_the_whole_return():
    guesses = np.array([7.0, 8.0, 9.0, 0.0])
    one_step, two_steps = 1 + 0.9 * 8, 1 + 0.9 * 2 + 0.81 * 9
    assert targets(guesses, EARNED, 0.9, 0.0) == pytest.approx([one_step, 2 + 0.9 * 9, 3])
    assert targets(guesses, EARNED, 0.9, 1.0) == pytest.approx(VALUES)
    mixed = 0.5 * one_step + 0.25 * two_steps + 0.25 * VALUES[0]
    assert targets(guesses, EARNED, 0.9, 0.5)[0] == pytest.approx(mixed)


@pytest.mark.parametrize("lambda_", [0.0, 0.5, 1.0])
def test_td_finds_the_chance_that_a_random_walk_ends_on_the_right(lambda_):
    random, features = np.random.default_rng(0), np.eye(7)[:, 1:6]

    def walk():
        path = [3]
        while 0 < path[-1] < 6:
            path.append(path[-1] + 2 * (random.random() < 0.5) - 1)
        return features[path], 1.0 * (np.array(path[1:]) == 6)

    values = td((walk() for _ in range(4000)), 1.0, lambda_, alpha=0.003)
    assert values == pytest.approx(np.arange(1, 6) / 6, abs=0.08)
