"""Memory over a simulated day, and `show` and `export` of one hour and of ten against the release.

The real loop runs in pretended time, and its ticks go to all that keeps them: the recorder, the
service's history and the monitor's window. The release then records ten hours of its own, which
both versions read. It all takes some minutes, and 3 GB of disk.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
import typer

import policies
from benchmarks.measuring import released
from controller.loop.pilots.policy import Deployed
from controller.monitor.view import geometry
from controller.monitor.watcher import Watcher
from controller.plants.simulated import instant_loop
from controller.recording.recorder import FLUSH, Recorder
from controller.service.history import History
from harness.operating import Operator
from sim import load_rig

KEPT = (1, 10)  # hours after which the recording is copied
HERE = Path(__file__).parents[1]
RECORD = """
import pathlib, sys
from benchmarks.recordings import run
run(pathlib.Path(sys.argv[1]), int(sys.argv[2]))
"""


def run(folder: Path, hours: int) -> None:
    rig = load_rig("pendule-pi")
    policy, history, watcher = policies.train("lqr", rig), History(), Watcher()
    operator = Operator(instant_loop(rig))
    operator.deploy(Deployed(policy.id, "lqr", policy.task, policy.rule))
    operator.start()
    watcher.begin(geometry(rig), status={})
    with closing(Recorder(folder, rig, "simulated")) as recorder:
        recorder.add_policy(policy.id, policy.encoded)
        for hour in range(1, hours + 1):
            while operator.loop.senses.sample.time < 3600 * hour:
                for _ in range(round(FLUSH / rig.loop.period)):
                    tick = operator.tick()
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


def cost(tree: Path, *arguments: object) -> tuple[float, float]:
    """Seconds of CPU and peak MB of a command of the version in `tree`, with Python's start."""
    before, peak = psutil.Process().cpu_times(), 0
    command = [sys.executable, "-m", "controller", *map(str, arguments)]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, cwd=tree, env=_using(tree)) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.05)
    assert process.returncode == 0
    after = psutil.Process().cpu_times()
    return sum(after[2:4]) - sum(before[2:4]), peak / 1e6  # the children's user and system time


def compare(release: Path, old: Path, new: Path) -> None:
    """The release refuses today's rigs, so today's recording is held against its own as long."""
    for work, ending in (("show", None), ("export", ".csv"), ("export", ".mat")):
        output = ["-o", old.with_suffix(ending)] if ending else []
        if ending != ".mat":  # which the release lacks, so its CSV is the measure
            then, memory = cost(release, work, old, *output)
            print(f"{work} of {old.stem} by the release: {then:.1f} s, {memory:.0f} MB")
        for label, file in (("the same file", old), ("today's file", new)):
            now, memory = cost(HERE, work, file, *output)
            told = f"{now:.1f} s, {now / then:.2f} of the release's, {memory:.0f} MB"
            print(f"  {work}{ending or ''} of {label}: {told}")
        if ending:
            old.with_suffix(ending).unlink()


def _using(tree: Path) -> dict[str, str]:
    return {**os.environ, "PYTHONPATH": str(tree)}


def _size(file: Path) -> str:
    return f"{file.stat().st_size / 1e6:.0f} MB"


def main(hours: int = 24) -> None:
    with tempfile.TemporaryDirectory() as name, released() as release:
        old, new = Path(name, "old"), Path(name, "new")
        run(new, hours)
        record = [sys.executable, "-c", RECORD, str(old), str(min(hours, max(KEPT)))]
        subprocess.run(
            record, stdout=subprocess.DEVNULL, cwd=release, env=_using(release), check=True
        )
        for tree in (release, HERE):  # so that neither is timed while Python compiles it
            cost(tree, "show", old / "1h.mcap")
        for file in sorted(old.glob("*h.mcap"), key=lambda file: file.stat().st_size):
            compare(release, file, new / file.name)


if __name__ == "__main__":
    typer.run(main)
