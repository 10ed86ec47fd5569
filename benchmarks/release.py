"""This tree against the last release: evaluation, and the waits of a first run."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measuring import released

EPISODES = {"pendule-pi": 2048, "quanser-ip02": 2048, "gym": 65_536}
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


def evaluation(old, new, folder):
    for rig, episodes in EPISODES.items():
        file = folder / f"{rig}.policy"
        output(python(old, "-m", "controller", "train", "lspi", "--rig", rig, "-o", file))
        rounds = [
            [
                json.loads(output(python(tree, "-c", EVALUATE, file, episodes)))
                for tree in (old, new)
            ]
            for _ in range(ROUNDS)
        ]
        then, now = map(max, zip(*rounds, strict=True))
        print(
            f"evaluation on {rig}: {then[0] / 1e6:.1f} → {now[0] / 1e6:.1f} M steps/s, "
            f"{now[0] / then[0]:.2f}×; successes {then[1]} → {now[1]}; "
            f"RMS angle {then[2]:.4f}° → {now[2]:.4f}°",
            flush=True,
        )


def first_training(tree, folder):
    """Seconds of CPU."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = "-m", "controller", "train", "lspi", "-o", folder / "first.policy"
    output(python(tree, *command, NUMBA_CACHE_DIR=str(folder)))
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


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


def main():
    with released() as old, tempfile.TemporaryDirectory() as name:
        evaluation(old, Path.cwd(), Path(name))
        for title, wait in (
            ("first `train lspi`, CPU", first_training),
            ("first `demo`, until the cart moves", first_move),
        ):
            then, now = (wait(tree, Path(tempfile.mkdtemp(dir=name))) for tree in (old, Path.cwd()))
            print(f"{title}: {then:.1f} → {now:.1f} s, {now / then:.2f} of the time", flush=True)


if __name__ == "__main__":
    main()
