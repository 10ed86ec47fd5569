"""LSPI's sample when it comes from recordings of a rig, with no step of the simulator."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from policies.algorithms.learner import Checkpoint
from policies.algorithms.lspi.linear_plant import fit_plant
from policies.algorithms.lspi.motion import REMEDY, motion_of
from policies.algorithms.lspi.output_feedback import tuned
from policies.algorithms.lspi.sampling import Transitions
from policies.rules.gains import Gains
from policies.rules.quadratic import Quadratic
from sim.dynamics import State
from sim.log import Log
from sim.rewards import Reward, Transition
from sim.rig import Rig

SETTLED = 0.2  # the most that the weights may still have changed in the last iteration


class Recorded:
    def __init__(self, logs: Sequence[Log], rig: Rig, reward: Reward) -> None:
        seen = motion_of(logs, rig)
        self._rig, self._plant = rig, fit_plant(seen)
        # Noise in a next state adds up over the whole horizon, so its expectation stands for it.
        after = self._plant.expected(seen.before, seen.u)
        steps = zip(seen.before.tolist(), seen.u.tolist(), after.tolist(), strict=True)
        earned = [reward.earned(Transition(State(*s), u, State(*t), False)) for s, u, t in steps]
        never = np.zeros(len(after), bool)
        self._whole = Transitions(
            seen.before, seen.u, np.array(earned), after, never, never, never.astype(np.int64)
        )

    def __iter__(self) -> Iterator[Transitions]:
        yield self._whole

    def stats(self) -> dict[str, float]:
        return {"transitions": len(self._whole.u)}

    def for_the_estimator(self, learned: list[Checkpoint]) -> Checkpoint:
        """The last policy, made fit for the states that it will see once deployed."""
        if not learned:
            raise ValueError(f"LSPI's sums overflow on these recordings; {REMEDY}")
        last = learned[-1]
        if last.stats["change"] > SETTLED:
            raise ValueError(
                f"LSPI had not settled by iteration {last.stats['iteration']:.0f}; raise the "
                "setting iterations, or lower threshold"
            )
        assert isinstance(last.features, Quadratic)
        gains = tuned(last.features.gains(last.weights), self._plant, self._rig)
        return replace(last, features=Gains(), weights=gains)
