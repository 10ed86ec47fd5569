"""How long each command takes, cold and warm, and how it grows with ten times the work.

Cold is with no compiled kernels; warm is the run after it.
"""

import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from harness.running import CARTPOLE, Service

FIRST_RUNS = (
    "train lspi -o lspi.policy",
    "train q-learning -o q.policy",
    "train q-learning --task swing-up -o swing.policy",
    "train actor-critic -o actor.policy",
    "train sarsa -o sarsa.policy",
    "train lqr -o lqr.policy",
    "eval lspi.policy --record run.mcap",
    "eval lspi.policy",
    "show lspi.policy",
    "show run.mcap",
    "export run.mcap -o run.csv",
    "plot run.mcap -o run.png",
    "replay run.mcap",
    "sweep lqr --set effort=0.3,1 --seeds 1 -o sweep",
    "study",
    "rigs",
    "keys list",
    "ports",
    "--help",
)
ASKING = ("status", "deploy lspi.policy", "push", "reset", "recordings list", "stop")
GROWING = (
    ("eval gym.policy --episodes {}", 100_000),
    ("eval lspi.policy --episodes {}", 1000),
    ("train lspi --set episodes={} -o big.policy", 100_000),
)


def run(line, folder, **environment):
    """Seconds taken, and the peak memory in MB."""
    began = time.perf_counter()
    with subprocess.Popen(
        [*CARTPOLE, *line.split()],
        cwd=folder,
        env={**os.environ, **environment},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        _, failed, usage = os.wait4(process.pid, 0)
    assert not failed, line
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def cold_and_warm(line, folder):
    def afresh(cache):
        shutil.rmtree(folder / "sweep", ignore_errors=True)  # or it would resume
        return run(line, folder, NUMBA_CACHE_DIR=cache)[0]

    with tempfile.TemporaryDirectory() as cache:
        print(f"{line:52} cold {afresh(cache):5.1f} s, warm {afresh(cache):5.2f} s", flush=True)


def stop_to_motor(service, folder):
    """From launching `cartpole stop` to the tick from which the motor has no command."""
    service.run(folder / "lspi.policy")
    with service.client.ticks(every=True) as telemetry:
        telemetry.next()
        began = time.perf_counter()
        with subprocess.Popen(
            [*CARTPOLE, "stop", "--address", service.address], stdout=subprocess.DEVNULL
        ):
            next(tick for tick in telemetry if tick["mode"] == "idle" and not tick["sample"]["u"])
            return time.perf_counter() - began


def main():
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for line in FIRST_RUNS:
            cold_and_warm(line, folder)
        run("train lspi --rig gym -o gym.policy", folder)
        for line, usual in GROWING:
            run(line.format(usual), folder)
            (t1, m1), (t2, m2) = (run(line.format(n), folder) for n in (usual, 10 * usual))
            print(f"{line.format(usual)}, ×10: {t1:.1f} → {t2:.1f} s, {m1:.0f} → {m2:.0f} MB")
        with tempfile.TemporaryDirectory() as os.environ["NUMBA_CACHE_DIR"]:
            for state in ("cold", "warm"):
                began = time.perf_counter()
                with Service(folder):
                    print(f"serve, until it answers, {state}: {time.perf_counter() - began:.1f} s")
            with Service(folder) as service:
                for line in ASKING:
                    times = [run(line, folder, CARTPOLE_ADDRESS=service.address) for _ in range(5)]
                    print(f"{line:52} {min(times)[0]:.2f} s")
                delays = [1e3 * stop_to_motor(service, folder) for _ in range(9)]
        print(
            f"stop to motor: median {statistics.median(delays):.0f} ms, most {max(delays):.0f} ms"
        )


if __name__ == "__main__":
    main()
