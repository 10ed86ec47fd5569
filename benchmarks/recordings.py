"""Memory over a simulated day, and how `show` and `export` scale from one hour to ten.

The real loop runs in pretended time, and its ticks go to all that keeps them: the recorder, the
service's history and the monitor's window. A day takes some minutes, and 1.5 GB of disk.
"""

import shutil
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
import typer

import policies
from controller.loop.clock import InstantClock
from controller.loop.loop import Loop
from controller.loop.pilots.policy import Deployed
from controller.monitor.watcher import Watcher
from controller.plants.simulated import SimulatedPlant
from controller.recording.recorder import FLUSH, Recorder
from controller.service.history import History
from harness.operating import Operator
from sim import load_rig
from sim.world import World

KEPT = (1, 10)  # hours after which the recording is copied


def run(folder: Path, hours: int) -> None:
    rig, clock = load_rig("pendule-pi"), InstantClock()
    policy, history, watcher = policies.train("lqr", rig), History(), Watcher()
    orders = Operator(Loop(SimulatedPlant(World(rig), clock), rig, clock))
    orders.deploy(Deployed(policy.id, "lqr", policy.task, policy.rule))
    orders.start()
    watcher.begin(rig)
    with closing(Recorder(folder, rig, "simulated")) as recorder:
        recorder.add_policy(policy.id, policy.encoded)
        for hour in range(1, hours + 1):
            while clock.time < 3600 * hour:
                for _ in range(round(FLUSH / rig.loop.period)):
                    tick = orders.tick()
                    recorder.add_tick(tick)
                    history.add(tick)
                    watcher.add(tick.values())
                recorder.flush()
            status = recorder.status()
            assert tick.mode == "running" and not status["lost"], status["summary"]
            file, memory = folder / status["file"], psutil.Process().memory_info().rss
            print(f"hour {hour:2}: {memory / 1e6:.1f} MB in memory, {_size(file)} on disk")
            if hour in KEPT:
                shutil.copy(file, folder / f"{hour}h.mcap")
    print(f"closed:  {psutil.Process().memory_info().rss / 1e6:.1f} MB in memory")


def cost(*arguments: object) -> tuple[float, float]:
    """A command's seconds of CPU and its peak memory in MB, starting Python included."""
    before, peak = psutil.Process().cpu_times(), 0
    command = [sys.executable, "-m", "controller", *map(str, arguments)]
    with tempfile.TemporaryFile() as output, psutil.Popen(command, stdout=output) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.05)
    assert process.returncode == 0
    after = psutil.Process().cpu_times()
    return sum(after[2:4]) - sum(before[2:4]), peak / 1e6  # the children's user and system time


def _size(file: Path) -> str:
    return f"{file.stat().st_size / 1e6:.0f} MB"


def main(hours: int = 24) -> None:
    with tempfile.TemporaryDirectory() as name:
        run(folder := Path(name), hours)
        for command, *options in (["show"], ["export", "-o", str(folder / "run.csv")]):
            costs = {n: cost(command, folder / f"{n}h.mcap", *options) for n in KEPT if n <= hours}
            for n, (seconds, memory) in costs.items():
                ratio = seconds / costs[1][0]
                print(f"{command} of {n:2} h: {seconds:.1f} s ({ratio:.1f}×), {memory:.0f} MB")


if __name__ == "__main__":
    typer.run(main)
