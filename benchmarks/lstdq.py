"""Samples a second in one LSTDQ pass over 8 features, against MushroomRL's, on one core.

Both are given the same transitions. MushroomRL's pass builds its own features, so it is set beside
two of ours: `policies.lstdq` on arrays, and the pass of `train`, which also simulates each sample.
"""

import time

import numpy as np
from threadpoolctl import threadpool_limits

import policies
import sim
from benchmarks.measuring import quickest
from policies.algorithms.learner import make_job
from policies.algorithms.lspi import learning as lspi

SAMPLES, GAMMA = 200_000, 0.9


def transitions(count):
    """Of a linear system, with no terminal state: MushroomRL's pass does not zero φ' at one."""
    random = np.random.default_rng(0)
    states, actions = random.normal(size=(count, 4)), random.integers(2, size=count)
    after = 0.9 * states + 0.1 * (2 * actions[:, None] - 1)
    return states, actions, after[:, 2] + random.normal(size=count), after


def mushroom(states, actions, rewards, after):
    from mushroom_rl.algorithms.value import LSPI
    from mushroom_rl.core import MDPInfo
    from mushroom_rl.policy import EpsGreedy
    from mushroom_rl.utils.spaces import Box, Discrete

    world = MDPInfo(Box(-np.inf, np.inf, (4,)), Discrete(2), GAMMA, np.inf)
    shapes = {"input_shape": (4,), "output_shape": (2,), "n_actions": 2}
    columns = zip(states, actions[:, None], rewards, after, strict=True)
    dataset = [(*transition, False, False) for transition in columns]

    def one_pass():
        agent = LSPI(world, EpsGreedy(0.0), shapes, epsilon=1e300)
        agent.fit(dataset)
        return agent.approximator.get_weights()

    return one_pass


def on_arrays(states, actions, rewards, after):
    phi = np.hstack([states * (actions == action)[:, None] for action in (0, 1)])
    phi_next = np.hstack([after, 0 * after])  # at zero weights, MushroomRL takes the first action
    terminal = np.zeros(len(phi), bool)
    return lambda: policies.lstdq(phi, phi_next, rewards, GAMMA, terminal)


def in_training():
    settings = {"initial": "good-angle", "iterations": 1}
    job = make_job("lspi", sim.load_rig("gym"), preset="thesis", settings=settings)
    (only,) = lspi.learn(job)
    samples = job.settings.episodes * (only.details["first_steps"] + only.stats["steps"])
    return rate(lambda: list(lspi.learn(job)), samples)


def rate(work, samples):
    return samples / quickest(work, clock=time.process_time)


def main():
    data = transitions(SAMPLES)
    theirs, ours = mushroom(*data), on_arrays(*data)
    np.testing.assert_allclose(ours(), theirs(), atol=1e-9)
    with threadpool_limits(1):
        peer = rate(theirs, SAMPLES)
        rates = {
            "policies.lstdq": rate(ours, SAMPLES),
            "… on ten times the samples": rate(on_arrays(*transitions(10 * SAMPLES)), 10 * SAMPLES),
            "train's pass, with the physics": in_training(),
        }
    print(f"{'MushroomRL':32}{peer / 1e6:6.2f} M samples/s")
    for name, value in rates.items():
        print(f"{name:32}{value / 1e6:6.2f} M samples/s  {value / peer:4.0f}×")


if __name__ == "__main__":
    main()
