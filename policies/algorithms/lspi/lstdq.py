"""LSTDQ (Lagoudakis and Parr, 2003): the weights at which Q is its own projected Bellman image.

    A w = b,  with  A = Σ z (φ − γ φ′)ᵀ  and  b = Σ z r

φ′ is for the next state and the policy's action there, and z ← λ z + φ is the eligibility trace.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sim.dynamics import Floats
from sim.jit import kernel
from sim.lanes import LANES

_CHUNK = 2048  # samples: few enough to stay in the cache
_REACH = 1.25  # γ = growth ** −this: the next policy sees mostly the fall, and errors stay small
_NEARLY_ONE = 1 - 1e-6
_RANK_TOLERANCE = 1e-13  # of the largest singular value; below it lies only rounding


class Rows(NamedTuple):
    """Some transitions, a row for each. Those of up to LANES worlds may be interleaved."""

    phi: Floats
    phi_next: Floats
    reward: Floats
    terminal: NDArray[np.bool_]  # nothing follows, so φ′ counts as zero
    last: NDArray[np.bool_]  # the episode ends here, terminal or not
    world: NDArray[np.int64]


class Sums(NamedTuple):
    a: Floats
    b: Floats

    def solve(self) -> Floats:
        """The shortest w, or NaN if the sums have overflowed."""
        if not np.isfinite(self.a.sum() + self.b.sum()):
            return np.full(len(self.b), np.nan)
        # The rank is judged with all features at one size, so that a small one is not lost.
        sizes = np.sqrt(abs(self.a.diagonal()))
        sizes[sizes == 0] = 1.0
        left, values, right = np.linalg.svd(self.a / sizes / sizes[:, None])
        kept = values > _RANK_TOLERANCE * values[0]
        weights: Floats = (self.b / sizes) @ left[:, kept] / values[kept] @ right[kept] / sizes
        if not kept.all():
            free, _ = np.linalg.qr((right[~kept] / sizes).T)
            weights -= free @ (free.T @ weights)
        return weights


def summed(sample: Iterable[Rows], size: int, gamma: float, lambda_: float) -> Sums:
    """A and b, for `size` features."""
    a, b, traces = np.zeros((size, size)), np.zeros(size), np.zeros((LANES, size))
    for rows in sample:
        z = rows.phi
        if lambda_:
            _trace(z := z.copy("K"), rows.last, rows.world, traces, lambda_)
        difference = -gamma * rows.phi_next
        difference[np.flatnonzero(rows.terminal)] = 0.0
        difference += rows.phi
        a += z.T @ difference
        b += rows.reward @ z
    return Sums(a, b)


@kernel
def _trace(phi: Floats, last: np.ndarray, world: np.ndarray, traces: Floats, decay: float) -> None:
    """Each row of `phi` becomes its trace. `traces` has what each world carries to its next."""
    for i in range(len(phi)):
        for k in range(phi.shape[1]):
            phi[i, k] += traces[world[i], k]
            traces[world[i], k] = 0.0 if last[i] else decay * phi[i, k]


def within_reach(now: Sums, whole: Sums, gamma: float) -> Sums:
    """From the sums at γ = 0 and γ = 1, those at a discount that keeps the policy's cost finite.

    A falling pole's cost grows by some factor each step. LSTDQ would sum that series as if it
    converged, and find the fall rewarding. So γ is held under the inverse of that growth.
    """
    onward = now.a - whole.a
    if np.isfinite(onward).all():
        growth = abs(np.linalg.eigvals(np.linalg.lstsq(now.a, onward)[0])).max()
        if gamma * growth > _NEARLY_ONE:
            gamma = _NEARLY_ONE * growth**-_REACH
    return Sums(now.a - gamma * onward, now.b)


def lstdq(
    phi: ArrayLike,
    phi_next: ArrayLike,
    reward: ArrayLike,
    gamma: float = 0.95,
    terminal: ArrayLike | None = None,
    *,
    lambda_: float = 0.0,
    truncated: ArrayLike | None = None,
    ridge: float = 0.0,
) -> Floats:
    """The minimum-norm w that solves (Σ z (φ − γ φ')ᵀ + ridge · I) w = Σ z r.

    `phi` has a row of features for each sample, and `phi_next` those of the next state under the
    policy being evaluated, which count as zero where `terminal`. The trace z ← λ z + φ starts
    afresh after each sample that is `terminal` or `truncated`.
    """
    phi, phi_next, reward = (np.asarray(a, np.float64) for a in (phi, phi_next, reward))
    terminal, truncated = (
        np.zeros(reward.shape, bool) if marks is None else np.asarray(marks, bool)
        for marks in (terminal, truncated)
    )
    _check_shapes(phi, phi_next, reward=reward, terminal=terminal, truncated=truncated)
    if not (0 <= gamma <= 1 and 0 <= lambda_ <= 1 and 0 <= ridge < np.inf):
        raise ValueError("gamma and lambda_ must be from 0 to 1, and ridge must be 0 or more")
    whole = Rows(phi, phi_next, reward, terminal, terminal | truncated, np.zeros(len(phi), int))
    chunks = (Rows._make(c[i : i + _CHUNK] for c in whole) for i in range(0, len(phi), _CHUNK))
    with np.errstate(all="ignore"):
        a, b = summed(chunks, phi.shape[1], gamma, float(lambda_))
        weights = Sums(a + ridge * np.eye(len(b)), b).solve()
    if not np.isfinite(weights).all():
        raise ValueError("phi, phi_next or reward holds NaN, infinity or numbers too large to sum")
    return weights


def _check_shapes(phi: Floats, phi_next: Floats, **columns: np.ndarray) -> None:
    if phi.ndim != 2 or not phi.size or phi_next.shape != phi.shape:
        raise ValueError(
            "phi and phi_next must both have the shape (samples, features), with at least one of "
            f"each, not {phi.shape} and {phi_next.shape}"
        )
    for name, column in columns.items():
        if column.shape != phi.shape[:1]:
            raise ValueError(
                f"{name} must have the shape ({len(phi)},), one for each sample, not {column.shape}"
            )
