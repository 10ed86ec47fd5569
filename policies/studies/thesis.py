"""The experiments of Panyakaew's LSPI thesis (Chiang Mai University, 2019).

Where the thesis leaves something open, this is our reading, by its sections:

- 2.6, 3.4: it gives no ε. We take 0, and break ties at random, so that zero weights act at random.
  In φ′ a tie is the mean of the two actions.
- Figure 2.5 lacks the prime in φ − γφ′. We follow equation 23.
- 2.9.2: z is both the trace and φ. We use the trace as the left factor only, and restart it with
  each episode. A is not always invertible, so we take the minimum-norm solution.
- 3.4: step 6,000 is not absorbing.
- 3.4.2: the bad weights are misprinted, so we negate the good ones, as the text says. The good ones
  do not last as long as stated: `good` is as printed, and `good-angle` keeps those on θ and θ̇.
- R3, R6: θ′ is θ̇ and not the next angle, and both are taken after the step.
- R4: "normalised" means |θ| / 12° and |x| / 2.4 m.
- R5, R6: only the right-hand end is punished, as printed.
"""

from collections.abc import Iterable, Mapping

import numpy as np

from policies.algorithms.learner import Job
from policies.algorithms.lspi import learning as lspi
from policies.studies import thesis_claims as claims
from policies.studies.figures import boxes, curves
from policies.studies.runs import Result
from policies.studies.study import Arm, Study
from policies.studies.values import value_errors
from sim.tasks import ENDINGS


def measure(job: Job[lspi.Settings]) -> Result:
    checkpoints = list(lspi.learn(job))
    if not checkpoints:
        raise RuntimeError("LSPI's sums overflowed at once; check the rig and the settings")
    curve = {name: [each.stats[name] for each in checkpoints] for name in checkpoints[0].stats}
    at_goal = np.flatnonzero(np.array(curve["steps"]) == job.settings.episode_steps) + 1
    return {
        "best_steps": max(curve["steps"]),
        "first_steps": float(checkpoints[0].details["first_steps"]),
        "last_steps": curve["steps"][-1],
        "goal_iteration": at_goal[0] if at_goal.size else np.nan,
        "last_goal_iteration": at_goal[-1] if at_goal.size else np.nan,
        **value_errors(job, checkpoints[-1].weights),
        **curve,
    }


def _arms(setting: str, values: Iterable[object]) -> Mapping[str, Arm]:
    return {str(value): Arm("lspi", "thesis", {setting: value}) for value in values}


_STEPS = curves("steps", "mean steps an episode", log=True)
_REWARD = curves("reward", "reward per decision")
_BEST = boxes("best_steps", "mean steps an episode, in the best iteration", log=True)
_ENDINGS = [curves(ending, f"share of episodes that end by {ending}") for ending in ENDINGS]

STUDIES = {
    "lspi-samples": Study(
        "Fixed against renewed samples (Panyakaew's thesis, 4.1)",
        "gym",
        _arms("samples", ["fixed", "renewed"]),
        [_STEPS, _REWARD],
        claims.on_samples,
        measure,
    ),
    "lspi-initial": Study(
        "Good, bad and mixed initial samples (thesis, 4.2)",
        "gym",
        _arms("initial", ["good", "bad", "mixed", "good-angle", "mixed-angle"]),
        [_STEPS, _REWARD],
        claims.on_initial_samples,
        measure,
    ),
    "lspi-rewards": Study(
        "The rewards R1 to R6, and how episodes end (thesis, 4.3 and appendix A)",
        "gym",
        _arms("reward", [f"R{number}" for number in range(1, 7)]),
        [_STEPS, _REWARD, _BEST, *_ENDINGS],
        claims.on_rewards,
        measure,
    ),
    "lspi-lambda": Study(
        "Traces with λ from 0 to 1 (thesis, 4.4)",
        "gym",
        _arms("lambda", [0.0, 0.2, 0.4, 0.6, 0.8, 1.0]),
        [_STEPS, _BEST],
        claims.on_lambda,
        measure,
    ),
    "lspi-stability": Study(
        "100 against 500 episodes an iteration (thesis, appendix B)",
        "gym",
        _arms("episodes", [100, 500]),
        [curves("steps", "mean steps an episode"), _BEST],
        claims.on_stability,
        measure,
    ),
}
