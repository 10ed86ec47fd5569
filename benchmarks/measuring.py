"""What the benchmarks have in common."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RELEASE = "45e9cd8"  # 0.1.0
SLOW_SWINGS = "f89ca24"  # a later tree, in which only balance had been tuned for speed


def quickest(work, repeats=5, clock=time.perf_counter):
    """The least time of several runs, after one that warms up."""
    work()
    times = []
    for _ in range(repeats):
        began = clock()
        work()
        times.append(clock() - began)
    return min(times)


def apart(module, *arguments, cores=1, **environment):
    """The JSON that a module prints, run in a new process that is held to so many cores."""
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    done = subprocess.run(
        [sys.executable, "-m", module, *map(str, arguments)],
        env={**os.environ, **environment},
        preexec_fn=lambda: os.sched_setaffinity(0, allowed),
        stdout=subprocess.PIPE,
        check=True,
    )
    return json.loads(done.stdout.splitlines()[-1])


@contextlib.contextmanager
def released(commit=RELEASE):
    """A folder with the last release, or another tree, to measure against. It needs git."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", commit], stdout=subprocess.PIPE, check=True)
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        yield Path(folder)
