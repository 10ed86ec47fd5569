"""Least-squares policy iteration (Lagoudakis and Parr, 2003; figure 2.4 of Panyakaew's thesis).

The policy is always the one that is greedy in Q = w · φ. So to evaluate it with LSTDQ, which gives
new weights w, is also to improve it:

    repeat
        w ← LSTDQ(sample, the policy of w)
        keep the sample, or collect another with the new policy
    until w hardly changes
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from policies.algorithms.lspi.lstdq import Rows, Sums, summed, within_reach
from policies.algorithms.lspi.sampling import Transitions
from policies.algorithms.lspi.settings import Settings
from policies.features.basis import LeftRight
from policies.rules.quadratic import Quadratic, has_peak
from sim.dynamics import Floats


class Experience(Protocol):
    def __iter__(self) -> Iterator[Transitions]: ...

    def stats(self) -> dict[str, float]: ...


class Iteration(NamedTuple):
    number: int  # from 1
    weights: Floats
    change: float  # in the weights, as a fraction of their size
    sample: Experience  # on which their policy is evaluated
    last: bool


def iterate(
    sample: Experience,
    features: Quadratic | LeftRight,
    weights: Floats,
    settings: Settings,
    collect: Callable[[Floats, int], Experience] | None = None,
) -> Iterator[Iteration]:
    """`collect(weights, number)` gives each iteration a new sample. Without it the first stays."""
    sums = lstdq_sums(sample, features, weights, settings)
    for number in range(1, settings.iterations + 1):
        previous, weights = weights, sums.solve()  # w = A⁻¹ b
        change = float(np.linalg.norm(weights - previous) / (np.linalg.norm(weights) or 1.0))
        if not np.isfinite(change):
            return

        if collect:
            sample = collect(weights, number)
        sums = lstdq_sums(sample, features, weights, settings)

        last = change < settings.threshold or number == settings.iterations
        yield Iteration(number, weights, change, sample, last)
        if last:
            return


def lstdq_sums(
    sample: Experience, features: Quadratic | LeftRight, weights: Floats, settings: Settings
) -> Sums:
    """LSTDQ's A and b, for the policy that is greedy in these weights."""

    def rows() -> Iterator[Rows]:
        for t in sample:
            phi = features.phi(t.before, t.u)
            phi_next = features.phi(t.after, features.greedy(weights, t.after))
            # Under a cost, a failure that ended all costs would be worth seeking.
            terminal = t.failed & (not settings.has_a_cost)
            yield Rows(phi, phi_next, t.reward, terminal, t.last, t.world)

    if not settings.cautious:
        return summed(rows(), features.size, settings.gamma, settings.lambda_)
    now, whole = (summed(rows(), features.size, gamma, settings.lambda_) for gamma in (0, 1))
    # Errors grow with the horizon. If they leave Q with no best command, a shorter one is tried.
    for share in (1.0, 0.99, 0.97, 0.9, 0.7):
        sums = within_reach(now, whole, share * settings.gamma)
        if settings.features != "quadratic" or has_peak(sums.solve()):
            break
    return sums
