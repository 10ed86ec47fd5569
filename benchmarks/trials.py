"""Unattended swing-ups on random hobby builds, through the emulated firmware.

Each build is calibrated from a sketch of its file, and learns a swing-up. Each episode is started
and judged as `trial` does it, and the true physics then says whether it began at rest, and whether
the verdict was right. No hand touches the pole.
"""

import argparse
import math
import random
import statistics
import tempfile
from collections import Counter
from pathlib import Path

from joblib import Parallel, delayed

import policies
from controller.experiments.judging import episode_task, judge
from controller.loop.modes import Mode
from harness.driving import bench_of, calibrated, cart_on, deployed, sketch
from harness.random_rigs import random_build
from sim.flaws import HOBBY
from sim.tasks import TIME

AT_REST = math.radians(3)  # the widest swing that the pole's true energy may amount to
BETWEEN = 2.5  # s in which `trial` fetches a run


def episode(cart, task):
    """Its verdict and the truth's, the swing with which it began, and the wait until then."""
    loop, world, period = cart.loop, cart.machine.world, cart.loop.senses.rig.loop.period
    asked = cart.bench.time
    cart.orders.start(seconds=task.steps * period, from_rest=True)
    ticks, states = [], []
    while loop.mode.busy:
        if (tick := cart.orders.tick()).mode is Mode.RUNNING or ticks:
            ticks.append(tick)
            states.append(world.state)
    waited = cart.bench.time - asked - len(ticks) * period
    cart.ticks(round(BETWEEN / period))
    if not (verdict := judge(ticks, task, loop.senses.rig)):
        return None
    omega = math.sqrt(world.rig.gravity / world.rig.pole.length)
    swing = math.hypot(math.pi - abs(states[0].theta), states[0].theta_dot / omega)
    whole = len(states) > task.steps
    truth = whole and all(task.ending(s, step) == TIME for step, s in enumerate(states))
    return verdict["success"], truth, swing, waited


def build(seed, episodes, seconds):
    true, results = random_build(random.Random(seed)), []
    with tempfile.TemporaryDirectory() as name:
        (path := Path(name) / "rig.toml").write_text(sketch(true))
        with bench_of(true, path.parent, seed=seed, flaws=HOBBY) as bench:
            rig = calibrated(bench, path).rig
            with cart_on(bench, rig) as cart:
                bench.record = lambda truth: None
                cart.orders.deploy(deployed(policies.train("q-learning", rig, task="swing-up")))
                cart.home()
                while len(results) < episodes and cart.plant.homed:
                    if not (result := episode(cart, episode_task("swing-up", rig, seconds))):
                        break
                    results.append(result)
                ending = (
                    f"{cart.loop.run.outcome}; hardest blow {bench.machine.world.impact:.2f} m/s"
                )
    return f"build {seed}, {true.motor.kind}", results, ending


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rigs", type=int, default=10)
    parser.add_argument("--first", type=int, default=0, help="the first build's seed")
    parser.add_argument("--episodes", type=int, default=20)
    parser.add_argument("--seconds", type=float, help="of each; by default as for `trial`")
    parser.add_argument("--jobs", type=int, default=-1)
    options, total = parser.parse_args(), Counter()
    seeds = range(options.first, options.first + options.rigs)
    builds = (delayed(build)(seed, options.episodes, options.seconds) for seed in seeds)
    for name, results, ending in Parallel(options.jobs, return_as="generator")(builds):
        verdicts, truths, swings, waits = zip(*results, strict=True) if results else 4 * [()]
        counts = {
            "played": len(results),
            "began at rest": sum(swing < AT_REST for swing in swings),
            "succeeded": sum(verdicts),
            "agree": sum(ours == true for ours, true in zip(verdicts, truths, strict=True)),
        }
        total.update(counts)
        print(
            f"{name}: {counts}; widest start {math.degrees(max(swings, default=0)):.1f}°, median "
            f"wait {statistics.median(waits or [0]):.1f} s; {ending}",
            flush=True,
        )
    print(f"of {options.rigs * options.episodes}: {dict(total)}")


if __name__ == "__main__":
    main()
