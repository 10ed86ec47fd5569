"""The swing-up with which the service raises the pole, for a controller that only balances."""

from controller.errors import Refused
from policies.policy import Policy
from sim.feasibility import swing_hindrances
from sim.rig import Rig


def raiser_for(rig: Rig) -> Policy:
    """It takes some seconds to learn."""
    from policies import training  # slow to load
    from policies.algorithms.learner import make_job

    policy = training.run(make_job("q-learning", rig, task="swing-up"))
    if not training.passes(policy):
        why = "; ".join(swing_hindrances(rig)) or "no swing-up passed in simulation"
        raise Refused(f"{rig.name} cannot raise its own pole, so lift it by hand: {why}")
    return policy
