"""LSPI's sample when it comes from recordings of a rig, with no step of the simulator."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from policies import rewards
from policies.features import quadratic
from policies.features.gains import Gains
from policies.imitation import imitating
from policies.learner import Checkpoint
from policies.least_squares import Sums
from policies.linear_plant import fit_plant
from policies.transitions import REMEDY, transitions_of
from sim.dynamics import Floats, State
from sim.jit import kernel
from sim.log import Log
from sim.rig import Rig
from sim.scales import scales_of

SETTLED = 0.2  # the most that the weights may still have changed in the last iteration


class Sample:
    def __init__(self, logs: Sequence[Log], rig: Rig, effort: float) -> None:
        self._rig, self._ranges = rig, scales_of(rig).ranges
        seen = transitions_of(logs, rig)
        self._plant = fit_plant(seen)
        # Noise in a next state adds up over the whole horizon, so its expectation stands for it.
        self._after = self._plant.expected(seen.before, seen.u)
        self._phi = _phi(self._ranges, seen.before, seen.u)
        self._now = self._phi.T @ self._phi
        self._reward = self._phi.T @ _rewards(self._ranges, effort, seen.before, seen.u)

    def sums(self, gains: Floats, gamma: float) -> tuple[Sums, dict[str, float]]:
        after = self._after
        onward = self._phi.T @ _phi(self._ranges, after, after @ gains)
        return Sums(self._now - gamma * onward, self._reward), {"transitions": len(after)}

    def for_the_estimator(self, learned: list[Checkpoint]) -> Checkpoint:
        """The last policy, made fit for the states that it will see once deployed."""
        if not learned:
            raise ValueError(f"LSPI's sums overflow on these recordings; {REMEDY}")
        if (stats := learned[-1].stats)["change"] > SETTLED:
            raise ValueError(
                f"LSPI had not settled by iteration {stats['iteration']:.0f}; raise the setting "
                "iterations, or lower threshold"
            )
        last = learned[-1]
        gains = last.features.rule(last.weights).weights[:4]
        return replace(last, features=Gains(), weights=imitating(gains, self._plant, self._rig))


@kernel
def _phi(ranges: State, states: Floats, u: Floats) -> Floats:
    phi = np.empty((len(u), quadratic.SIZE))
    for i, s in enumerate(states):
        phi[i] = quadratic.phi(ranges, State(s[0], s[1], s[2], s[3]), u[i])
    return phi


@kernel
def _rewards(ranges: State, effort: float, states: Floats, u: Floats) -> Floats:
    earned = np.empty(len(u))
    for i, s in enumerate(states):
        earned[i] = rewards.quadratic(ranges, effort, State(s[0], s[1], s[2], s[3]), u[i])
    return earned
