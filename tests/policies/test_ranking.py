import numpy as np
import pytest
from scipy import stats

from policies.studies.ranking import Interval, mean_of, places, share_of


def ranks(*entries, signs=(1,)):
    """Each entry's best and worst rank, in the order given."""
    return [(place.best, place.worst) for place in sorted(places(entries, signs))]


def near(mean, margin):
    return Interval(mean, mean - margin, mean + margin)


def test_the_interval_is_that_of_scipys_t_test():
    values = [0.76, 0.81, 0.74, 0.79, 0.77]
    expected = stats.ttest_1samp(values, 0).confidence_interval(0.95)
    assert mean_of(values) == pytest.approx((0.774, *expected))


def test_too_few_seeds_give_no_interval_and_no_ranks():
    assert (mean_of([]), share_of([0.5], 500)) == ((None, None, None), (0.5, None, None))
    assert ranks([mean_of([9.0])], [mean_of([1.0])], [mean_of([])]) == [(1, 3)] * 3


def test_a_share_is_never_certain_or_impossible():
    assert share_of([1.0] * 5, 500) == pytest.approx((1, 2500 / (2500 + 1.959964**2), 1))
    assert share_of([1.0, 0.0], 500) == (0.5, 0, 1)


def test_overlapping_intervals_tie():
    angles = [[near(angle, 0.03)] for angle in (0.78, 2.0, 0.76, 0.78)]
    assert ranks(*angles, signs=[-1]) == [(1, 3), (4, 4), (1, 3), (1, 3)]
    assert [place.entry for place in places(angles, [-1])] == [2, 0, 3, 1]


def test_an_erratic_entry_does_not_hide_what_is_known_of_the_others():
    assert ranks([near(9, 1)], [near(5, 5)], [near(1, 1)]) == [(1, 2), (1, 3), (2, 3)]


def test_a_lesser_measure_breaks_a_tie_but_does_not_outweigh_a_greater():
    sure, erratic, steady, shaky = near(0.99, 0.01), near(0.6, 0.4), near(0.5, 0.1), near(2, 0.1)
    assert ranks([sure, shaky], [sure, steady], signs=(1, -1)) == [(2, 2), (1, 1)]
    assert ranks([sure, shaky], [erratic, steady], signs=(1, -1)) == [(1, 2), (1, 2)]


@pytest.mark.parametrize("seeds", [2, 5])
def test_equal_entries_are_parted_in_under_one_sweep_in_twenty(seeds):
    scores = np.random.default_rng(0).normal(100, 1, (300, 2, 3, seeds)).tolist()
    sweeps = [[list(map(mean_of, entry)) for entry in pair] for pair in scores]
    assert np.mean([ranks(*pair, signs=(1, 1, -1)) != [(1, 2)] * 2 for pair in sweeps]) < 0.05
