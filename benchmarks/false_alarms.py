"""Sound hobby builds, used hard on the emulator: any fault or refusal is a false alarm.

Each build is calibrated from a sketch of its file. Then, until its share of the time is up, it is
homed, balanced, moved, tapped by a finger, and swung up. A build that `calibrate` or `train`
refuses is left out, and `bring_up` counts those.
"""

import argparse
import random
import tempfile
from collections import Counter
from pathlib import Path

from joblib import Parallel, delayed

import policies
from controller.loop.modes import Mode
from harness.driving import Cart, bench_of, calibrated, cart_on, deployed, sketch
from harness.random_rigs import random_build
from policies.policy import Policy
from policies.training import shortfall
from sim.feasibility import rise_allowed
from sim.flaws import HOBBY


def use(cart: Cart, policy: Policy, rng: random.Random, done: Counter) -> None:
    """One run, from the cart's homing to the pole's lowering."""
    loop, world = cart.loop, cart.machine.world
    if not cart.plant.homed or rng.random() < 0.3:
        done["homings"] += 1
        if cart.home() != "homed":
            return
        done["homings that told of a change"] += bool(cart.plant.changed)
    cart.orders.deploy(deployed(policy))
    cart.orders.start()
    cart.finish(Mode.HOMING)
    cart.finish(Mode.WAITING)
    cart.finish(Mode.RUNNING, rise_allowed(policy.rig) if policy.task == "swing-up" else 2.0)
    done[f"{policy.task} runs"] += 1
    for _ in range(4):
        if loop.mode is Mode.RUNNING and abs(world.state.theta) < 0.1:
            if rng.random() < 0.5:
                cart.orders.move(rng.uniform(-1, 1) * loop.senses.target.reach)
                done["moves"] += 1
            else:
                world.push(rng.uniform(-0.5, 0.5))
                done["taps"] += 1
        cart.finish(Mode.RUNNING, rng.uniform(1.0, 4.0))
    cart.orders.stop()


def trial(seed: int, seconds: float) -> tuple[Counter, list[str]]:
    rng, done, alarms = random.Random(seed), Counter(), []
    true = random_build(rng)
    with tempfile.TemporaryDirectory() as name:
        (path := Path(name) / "rig.toml").write_text(sketch(true))
        with bench_of(true, path.parent, seed=seed, flaws=HOBBY) as bench:
            try:
                rig = calibrated(bench, path).rig
                trained = [
                    policies.train("lspi", rig),
                    policies.train("q-learning", rig, task="swing-up"),
                ]
            except RuntimeError:
                trained = []
            if not (trained := [policy for policy in trained if not shortfall(policy)]):
                return Counter({"builds left out": 1}), []
            with cart_on(bench, rig) as cart:
                bench.record, start = lambda truth: None, bench.time
                while bench.time - start < seconds:
                    use(cart, policy := rng.choice(trained), rng, done)
                    cart.lower_the_pole()
                    if cart.loop.fault or not cart.plant.homed:
                        alarms.append(f"build {seed}, {policy.task}: {cart.loop.run.outcome}")
                        cart.orders.reset()
            done["seconds"] = round(bench.time - start)
    return done, alarms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rigs", type=int, default=40)
    parser.add_argument("--first", type=int, default=0, help="the first build's seed")
    parser.add_argument("--hours", type=float, default=24.0, help="on all the builds together")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    seeds, seconds = range(options.first, options.first + options.rigs), 3600 * options.hours
    trials, total = (delayed(trial)(seed, seconds / options.rigs) for seed in seeds), Counter()
    for done, alarms in Parallel(options.jobs, return_as="generator")(trials):
        total += done + Counter({"false alarms": len(alarms)})
        for alarm in alarms:
            print(alarm, flush=True)
    print(f"{total.pop('false alarms', 0)} false alarms in {total.pop('seconds') / 3600:.1f} h")
    print(", ".join(f"{count:,} {what}" for what, count in total.items()))


if __name__ == "__main__":
    main()
