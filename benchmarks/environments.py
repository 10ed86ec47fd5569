"""Our Gymnasium environments' steps a second, as ratios to CartPole-v1's, on one core.

Both are made as a user makes them, and play random actions, with a reset after each episode.
"""

import json
import random
import sys
import time

import gymnasium
import numpy as np

import sim
from benchmarks.measuring import apart, quickest
from benchmarks.steps import AVX2
from harness.random_rigs import random_rig
from sim.rig_file import DEFAULT

PEER = "CartPole-v1"
TASKS = {"balance": "sim.env:CartPoleHIL/Balance-v0", "swing-up": "sim.env:CartPoleHIL/SwingUp-v0"}
SIZES = (1, 8, 64, 4096)
STEPS, ROUNDS = 200, 5


def rigs():
    shipped = {name: sim.load_rig(name) for name in (DEFAULT, "gym", "nema17", "quanser-ip02")}
    return shipped | {f"random {seed}": random_rig(random.Random(seed)) for seed in range(3)}


def random_actions(space, count):
    space.seed(0)
    return [space.sample() for _ in range(count)]


def plain(name, **options):
    """A function that plays for some milliseconds, and likewise below."""
    env = gymnasium.make(name, **options)
    actions = random_actions(env.action_space, 10 * STEPS)
    env.reset(seed=0)

    def play():
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    return play


def vector(size):
    def prepare(name, **options):
        envs = gymnasium.make_vec(name, size, "vector_entry_point", **options)
        actions = random_actions(envs.action_space, STEPS)
        envs.reset(seed=0)

        def play():
            for action in actions:
                envs.step(action)

        return play

    return prepare


def ratio(ours, theirs):
    """They take turns, so that whatever else the machine does slows both alike."""
    times = [
        [quickest(play, repeats=1, clock=time.process_time) for play in (ours, theirs)]
        for _ in range(ROUNDS)
    ]
    our_time, their_time = np.min(times, axis=0)
    return their_time / our_time


def table():
    kinds = {"plain": plain} | {f"{size:,}": vector(size) for size in SIZES}
    peers = {kind: prepare(PEER) for kind, prepare in kinds.items()}
    return {
        f"{rig_name}, {task}": {
            kind: ratio(prepare(name, rig=rig), peers[kind]) for kind, prepare in kinds.items()
        }
        for rig_name, rig in rigs().items()
        for task, name in TASKS.items()
    }


def main():
    for title, environment in (("this processor", {}), ("AVX2 only", AVX2)):
        rows = apart(__spec__.name, "table", **environment)
        print(f"{title:24}", *(f"{kind:>7}" for kind in next(iter(rows.values()))))
        for name, ratios in rows.items():
            print(f"{name:24}", *(f"{value:6.2f}×" for value in ratios.values()))


if __name__ == "__main__":
    match sys.argv[1:]:
        case []:
            main()
        case ["table"]:  # for `apart`
            print(json.dumps(table()))
        case _:
            sys.exit("usage: python -m benchmarks.environments")
