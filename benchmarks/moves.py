"""`move` and `push`: how soon a step settles, and whether the pole stays up.

    python -m benchmarks.moves [RANDOM_RIGS]

On the shipped rigs, the default LSPI policy of ten seeds each takes four steps of a quarter of the
track. On random rigs, through the firmware, LSPI and Q-learning are sent to the furthest target on
each side, and pushed through the motor at the centre and there.
"""

import random
import sys
import tempfile
from pathlib import Path

import numpy as np

import policies
import sim
from controller.loop.pilots.target import Target
from controller.plants.simulated import instant_loop
from harness.driving import bench_of, cart_on, deployed
from harness.operating import Operator
from harness.random_rigs import random_rig

BAND, WATCHED = 0.02, 30.0  # m, and s after each step


def wait(orders, seconds):
    return [orders.tick() for _ in range(round(seconds / orders.loop.senses.rig.loop.period))]


def steps(rig, seed):
    """Of each step: the time to settle, and the furthest from the target from 5 s on."""
    orders, quarter = Operator(instant_loop(rig)), rig.cart.travel / 4
    orders.deploy(deployed(policies.train("lspi", rig, seed=seed)))
    orders.start()
    wait(orders, 2 + 0.7 * seed)
    for target in (quarter, 0.0, -quarter, 0.0):
        orders.move(target)
        error = np.array([abs(tick.sample.x - target) for tick in wait(orders, WATCHED)])
        time = rig.loop.period * np.arange(1, len(error) + 1)
        yield time[error > BAND].max(), error[time >= 5].max()


def tour(rig, policy):
    """What the run was doing when it ended, if it did, and the hardest blow against an end."""
    with (
        tempfile.TemporaryDirectory() as folder,
        bench_of(rig, Path(folder)) as bench,
        cart_on(bench, rig) as cart,
    ):
        cart.skip_homing()
        cart.start(policy)
        target = Target(rig)
        for doing, order, amount in (
            ("standing", cart.orders.move, 0.0),
            ("a push at the centre", cart.orders.push, 0.3),
            ("a move", cart.orders.move, target.reach),
            ("a move", cart.orders.move, -target.reach),
            ("a push at the end", cart.orders.push, -0.3),
        ):
            order(amount)
            wait(cart.orders, 5 + (2 * target.reach / target.speed if doing == "a move" else 0))
            if not cart.loop.mode.busy:
                return f"{doing}: {cart.loop.run.outcome}", cart.machine.world.impact
        return None, cart.machine.world.impact


def main(count):
    for name in ("pendule-pi", "quanser-ip02", "nema17"):
        results = [step for seed in range(10) for step in steps(sim.load_rig(name), seed)]
        settling, error = np.max(results, axis=0)
        print(f"{name}: settles in {settling:.2f} s at worst, then within {100 * error:.2f} cm")
    for algorithm in ("lspi", "q-learning"):
        kept, hardest = 0, 0.0
        for seed in range(count):
            rig = random_rig(random.Random(seed))
            failure, impact = tour(rig, policies.train(algorithm, rig))
            kept, hardest = kept + (not failure), max(hardest, impact)
            if failure:
                print(f"  rig {seed}, in {failure}", flush=True)
        print(
            f"{algorithm}: the pole stayed up on {kept} of {count}; hardest blow {hardest:.2f} m/s"
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20)
