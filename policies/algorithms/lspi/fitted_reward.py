"""A reward of the user's own, as LSPI sees it.

LSTDQ meets the rewards only in b = Σ φ r, and φ is quadratic. So it would learn just the same from
the quadratic that fits them best, which is found here once, on a grid, with no sampling error.
"""

import itertools

import numpy as np

from policies.algorithms.own_reward import RewardFunction, Survey
from sim.dynamics import State
from sim.rewards import QuadraticForm

POINTS = 7  # of the grid, along each of the state's variables and the command


def fitted(function: RewardFunction, sizes: State) -> QuadraticForm:
    """Within ± `sizes`. Its offset and its scale are dropped, since no policy depends on them."""
    grid = np.array(list(itertools.product(np.linspace(-1, 1, POINTS), repeat=5)))
    survey = Survey.of(function, grid[:, :4] * sizes, grid[:, 4])
    survey.require_symmetry("LSPI's policy is linear")
    rows, columns = np.triu_indices(5)
    products = grid[:, rows] * grid[:, columns]
    rewards = survey.rewards - survey.rewards.mean()
    matrix = np.zeros((5, 5))
    matrix[rows, columns] = np.linalg.lstsq(products - products.mean(axis=0), rewards)[0]
    if matrix[0, 0] >= -1e-10 * abs(matrix).max():
        raise ValueError(
            f"the reward does not fall off with x within ±{sizes.x:.2g} m, where LSPI looks, so "
            "the cart would drift; add a term such as -state.x**2, or use q-learning"
        )
    scales = np.array([size or 1.0 for size in (*sizes, 1.0)])
    return QuadraticForm(matrix / abs(matrix).max() / np.outer(scales, scales))
