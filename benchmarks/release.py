"""This tree against earlier ones: evaluation, a swing-up's commands, and a first run's waits.

Name some of PARTS to run only those.
"""

import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measuring import RELEASE, SLOW_SWINGS, released
from harness.random_rigs import random_build, random_rig
from sim.rig_file import DEFAULT, format_rig

EPISODES = {"pendule-pi": 2048, "quanser-ip02": 2048, "gym": 65_536}
SWING_EPISODES = (128, 1024)
ROUNDS = 3  # the two trees take turns, and the best of each counts

# Both trees run this, so it uses only what the manual shows.
EVALUATE = """
import json, os, sys, time
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
import policies
policy, episodes = policies.load(sys.argv[1]), int(sys.argv[2])
policies.evaluate(policy, episodes=1)
began = time.process_time()
result = policies.evaluate(policy, episodes=episodes)
rate = episodes * result.mean_steps / (time.process_time() - began)
print(json.dumps([rate, result.successes, result.rms_angle_deg]))
"""
FIRST_SWING = """
import sim
from policies import training
from policies.algorithms.learner import make_job
training.run(make_job("q-learning", sim.load_rig("pendule-pi"), task="swing-up"), enough=0.98)
"""


def python(tree, *arguments, **environment):
    environment = {**os.environ, "PYTHONPATH": str(tree), **environment}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        cwd=tree,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )


def output(process):
    text, complaints = process.communicate()
    assert not process.returncode, complaints.decode()
    return text


def timed(tree, *arguments, **environment):
    """The seconds that it takes, and the seconds of CPU."""
    cpu, began = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    output(python(tree, *arguments, **environment))
    return time.perf_counter() - began, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu


def compare_times(title, then, now):
    print(
        f"{title}: {then[0]:.1f} → {now[0]:.1f} s, {now[0] / then[0]:.2f} of the time; "
        f"CPU {then[1]:.1f} → {now[1]:.1f} s, {now[1] / then[1]:.2f}",
        flush=True,
    )


def compare_commands(title, trees, *arguments, rounds=ROUNDS):
    """The old tree goes last, so that both can read any file that is left."""
    times = [
        [timed(tree, "-m", "controller", *arguments) for tree in reversed(trees)]
        for _ in range(rounds)
    ]
    now, then = map(min, zip(*times, strict=True))
    compare_times(title, then, now)


def compare_evaluations(title, trees, file, episodes):
    rounds = [
        [json.loads(output(python(tree, "-c", EVALUATE, file, episodes))) for tree in trees]
        for _ in range(ROUNDS)
    ]
    then, now = map(max, zip(*rounds, strict=True))
    print(
        f"{title}: {then[0] / 1e6:.1f} → {now[0] / 1e6:.1f} M steps/s, "
        f"{now[0] / then[0]:.2f}×; successes {then[1]} → {now[1]}; "
        f"RMS angle {then[2]:.4f}° → {now[2]:.4f}°",
        flush=True,
    )


def balance(trees, folder):
    for rig, episodes in EPISODES.items():
        file = folder / f"{rig}.policy"
        output(python(trees[0], "-m", "controller", "train", "lspi", "--rig", rig, "-o", file))
        compare_evaluations(f"evaluation on {rig}", trees, file, episodes)


def swing_up(trees, folder):
    """On the default rig and two that nothing was tuned to. The best round has no compiling."""
    rng = random.Random(0)
    rigs = {DEFAULT: DEFAULT}
    drawn = {"random-dc": random_rig(rng), "random-stepper": random_build(rng, driver="step-dir")}
    for name, rig in drawn.items():
        rigs[name] = folder / f"{name}.toml"
        rigs[name].write_text(format_rig(rig), encoding="utf-8")
    for name, rig in rigs.items():
        file = folder / f"{name}.policy"
        train = "train", "q-learning", "--task", "swing-up", "--rig", rig, "-o", file
        compare_commands(f"short `train` on {name}", trees, *train, "--set", "episodes=20000")
        compare_commands(f"`train` on {name}", trees, *train, rounds=2)
        for episodes in SWING_EPISODES:
            compare_evaluations(f"{episodes} swing-ups on {name}", trees, file, episodes)
        export = "export", file, "--force", "-o", file.with_suffix(".h")
        compare_commands(f"`export` on {name}", trees, *export, rounds=1)


def first_runs(trees, folder):
    """Each begins with no compiled kernels."""
    for title, arguments in (
        ("first `train lspi`", ("-m", "controller", "train", "lspi", "-o", folder / "a.policy")),
        ("first swing-up, as `demo` trains it", ("-c", FIRST_SWING)),
    ):
        times = [
            timed(tree, *arguments, NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=folder)) for tree in trees
        ]
        compare_times(title, *times)
    then, now = (first_move(tree, Path(tempfile.mkdtemp(dir=folder))) for tree in trees)
    print(f"first `demo`, until the cart moves: {then:.1f} → {now:.1f} s, {now / then:.2f}")


def first_move(tree, folder):
    """Seconds until the demo's run begins, which is when its recording does."""
    homes = {"NUMBA_CACHE_DIR": str(folder / "cache"), "XDG_DATA_HOME": str(folder)}
    began = time.perf_counter()
    with python(tree, "-m", "controller", "demo", "--seconds", "0.1", **homes) as demo:
        while demo.poll() is None and not any(folder.glob("cartpole/**/*.mcap")):
            time.sleep(0.02)
        waited = time.perf_counter() - began
        output(demo)
    return waited


PARTS = {
    "balance": (balance, RELEASE),
    "swing-up": (swing_up, SLOW_SWINGS),
    "first-runs": (first_runs, SLOW_SWINGS),
}


def main(names):
    if not set(names) <= set(PARTS):
        sys.exit(f"usage: python -m benchmarks.release [{' | '.join(PARTS)}] ...")
    for name in names or PARTS:
        compare, commit = PARTS[name]
        print(f"{name}, from {commit} to this tree", flush=True)
        with released(commit) as old, tempfile.TemporaryDirectory() as folder:
            compare((old, Path.cwd()), Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
