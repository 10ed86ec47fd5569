"""Confidence intervals over seeds, and ranks that claim no more than the intervals show."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import NamedTuple

import numpy as np
from scipy import stats

CONFIDENCE = 0.95


class Interval(NamedTuple):
    """A mean and its confidence interval. What the data cannot give is None."""

    mean: float | None
    low: float | None = None
    high: float | None = None


class Rank(NamedTuple):
    entry: int  # its index, as the entries were given
    best: int  # the ranks that it may have, from 1
    worst: int


def mean_of(values: Sequence[float], most: float = math.inf) -> Interval:
    """Student's t interval, for a measure that lies between 0 and `most`."""
    if len(values) < 2:
        return Interval(values[0] if values else None)
    mean, error = fmean(values), stdev(values) / math.sqrt(len(values))
    margin = float(stats.t.ppf((1 + CONFIDENCE) / 2, len(values) - 1)) * error
    return Interval(mean, max(mean - margin, 0.0), min(mean + margin, most))


def share_of(shares: Sequence[float], trials: int) -> Interval:
    """The mean of shares of so many trials each.

    Seeds that all score 100% have no scatter, but do not prove 100%. So the interval is at least
    Wilson's for all the trials together.
    """
    mean, low, high = mean_of(shares, most=1.0)
    if low is None or high is None:
        return Interval(mean)
    pooled = stats.binomtest(round(sum(shares) * trials), len(shares) * trials)
    wilson = pooled.proportion_ci(CONFIDENCE, method="wilson")
    return Interval(mean, min(low, float(wilson.low)), max(high, float(wilson.high)))


def places(entries: Sequence[Sequence[Interval]], signs: Sequence[int]) -> list[Rank]:
    """The entries in the order of their means, each with the range of ranks that it may have.

    An entry has an estimate of each measure, the most important first. A measure's sign is 1 if
    more is better, and -1 if less is. One entry beats another if its whole interval is better in
    some measure, and its mean is no worse in any more important one.
    """
    scores = np.array(entries, np.float64) * np.array(signs)[:, None]  # None becomes NaN
    means = np.nan_to_num(scores[..., 0], nan=-np.inf)
    lows, highs = scores[..., 1:].min(axis=2), scores[..., 1:].max(axis=2)
    wins, losses = np.zeros((2, len(entries)), int)
    for index in range(len(entries)):
        beaten, no_worse = np.zeros(len(entries), bool), np.ones(len(entries), bool)
        for measure in range(len(signs)):
            beaten |= no_worse & (lows[index, measure] > highs[:, measure])
            no_worse &= means[index, measure] >= means[:, measure]
        wins[index] = beaten.sum()
        losses += beaten
    order = sorted(range(len(entries)), key=lambda index: tuple(-means[index]))
    return [Rank(n, 1 + int(losses[n]), len(entries) - int(wins[n])) for n in order]
