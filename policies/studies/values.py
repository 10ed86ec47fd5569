"""How far the action values that LSPI learned are from the returns that its policy really earns."""

import numpy as np

from policies.algorithms.learner import Job
from policies.algorithms.lspi.problem import mdp_of
from policies.algorithms.lspi.sampling import Simulated
from policies.algorithms.lspi.settings import Settings
from policies.features.basis import LeftRight
from policies.td import targets
from sim.dynamics import Floats
from sim.tasks import task_of

EPISODES, STEPS = 4, 300


def value_errors(job: Job[Settings], weights: Floats) -> dict[str, float]:
    """RMS errors against TD(0)'s targets and the real returns, as fractions of the returns' RMS."""
    if job.settings.features != "thesis" or job.settings.reward == "quadratic":
        return {}
    episodes = [_episode(job, weights, 2**31 + n) for n in range(EPISODES)]
    values = np.concatenate([values[:-1] for values, _ in episodes])
    near, real = (
        np.concatenate([targets(*episode, job.settings.gamma, lambda_) for episode in episodes])
        for lambda_ in (0.0, 1.0)
    )
    size = float(np.linalg.norm(real)) or 1.0
    return {
        "td0_error": float(np.linalg.norm(values - near)) / size,
        "return_error": float(np.linalg.norm(values - real)) / size,
    }


def _episode(job: Job[Settings], weights: Floats, number: int) -> tuple[Floats, Floats]:
    """The greedy action's value in each state of one episode, and each step's reward."""
    features, task = LeftRight(), task_of("balance", job.rig)._replace(steps=STEPS)
    mdp, gains = mdp_of(job)._replace(starts=task.starts, task=task), [features.gains(weights)]
    (t,) = Simulated(
        mdp, gains, epsilon=0.0, two_actions=True, episodes=1, seed=job.seed, number=number
    )
    states = np.vstack([t.before, t.after[-1]])
    values = features.phi(states, features.greedy(weights, states)) @ weights
    values[-1] *= not t.failed[-1]
    return values, t.reward
