"""How many episodes a learner plays until one lasts to its end: the measure of Kim's report."""

from collections.abc import Mapping

import numpy as np

from policies.studies.study import quartiles, share
from sim.dynamics import Floats

WAIT = "episodes_to_balance"


def waits_of(arm: Mapping[str, Floats]) -> Floats:
    """Each seed's episodes to the first full one, with infinity for never."""
    return np.nan_to_num(arm[WAIT], nan=np.inf)


def balancing(arm: Mapping[str, Floats]) -> str:
    balanced = np.isfinite(arm[WAIT])
    after = f", after {quartiles(arm[WAIT])} episodes" if balanced.any() else ""
    return f"{share(balanced)} balance{after}"
