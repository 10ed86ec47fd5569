"""Many runs at once, on this computer's cores or a Dask cluster. Each result is kept as it comes.

A result's file is named by a hash of all that it depends on: the code, the rig, the settings and
the seed. So an interrupted batch resumes, and a changed one starts afresh.
"""

import hashlib
import os
import threading
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import msgpack
import numba
import numpy as np
from threadpoolctl import threadpool_limits

from policies.algorithms.learner import Job
from sim.files.storage import write_whole
from sim.kernel_cache import source_digest

MAX_RUNS = 100_000
CONNECT_SECONDS = 10

Result = dict[str, Any]  # plain data
Finished = Generator[tuple[str, bytes], None, None]  # each run's key and packed result


class StudyRun(NamedTuple):
    measure: Callable[[Job[Any]], Result]  # at a module's top level, so that workers can import it
    job: Job[Any]

    def key(self) -> str:
        job, measure = self.job, f"{self.measure.__module__}.{self.measure.__qualname__}"
        recipe = job.algorithm, job.task, job.rig.values(), job.settings.model_dump(), job.seed
        return hashlib.sha256(msgpack.packb((code_version(), measure, recipe))).hexdigest()[:32]


class Workers(NamedTuple):
    jobs: int | None = None  # local processes; by default one for each core
    scheduler: str | None = None  # a Dask scheduler's address, instead


def run_all(
    runs: Sequence[StudyRun],
    folder: Path,
    workers: Workers,
    progress: Callable[[int, int], object] = lambda *_: None,
) -> list[Result]:
    """The runs' results, in order. `progress` is told how many of how many are done."""
    store, keys = folder / "runs", [run.key() for run in runs]
    try:
        store.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ValueError(f"cannot make the folder {store}: {error.strerror}") from None
    results = {key: _stored(store / key) for key in keys}
    pending = {key: run for key, run in zip(keys, runs, strict=True) if results[key] is None}
    done = len(results) - len(pending)
    progress(done, len(results))
    if pending:
        address = workers.scheduler
        finished = _on_cluster(pending, address) if address else _here(pending, workers.jobs)
        with closing(finished):
            for key, packed in finished:
                write_whole(store / key, packed)
                results[key] = msgpack.unpackb(packed)
                progress(done := done + 1, len(results))
    return [results[key] or {} for key in keys]


def check_count(count: int) -> None:
    if not 1 <= count <= MAX_RUNS:
        raise ValueError(
            f"that makes {count:,} runs, and there must be from 1 to {MAX_RUNS:,}; change the "
            "number of seeds or of values"
        )


def code_version() -> str:
    """That of the simulator, the learners and the libraries that compute for them."""
    return f"{source_digest()} {np.__version__} {numba.__version__}"


def _stored(path: Path) -> Result | None:
    try:
        result = msgpack.unpackb(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return result if isinstance(result, dict) else None


def _perform(key: str, run: StudyRun) -> tuple[str, bytes]:
    with threadpool_limits(1):  # threads would change the order of BLAS's sums
        return key, msgpack.packb(run.measure(run.job), default=lambda array: array.tolist())


def _here(pending: dict[str, StudyRun], jobs: int | None) -> Finished:
    count = min(jobs or joblib.cpu_count(), len(pending))
    with joblib.parallel_config("loky", initializer=_end_with, initargs=(os.getpid(),)):
        parallel = joblib.Parallel(count, return_as="generator_unordered", batch_size=1)
        yield from parallel(joblib.delayed(_perform)(*item) for item in pending.items())


def _end_with(parent: int) -> None:
    """A worker whose parent was killed would otherwise compute on, for nobody."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.getppid() == parent:  # on Windows a launcher may stand between the two
        threading.Thread(target=watch, daemon=True).start()


def _on_cluster(pending: dict[str, StudyRun], address: str) -> Finished:
    try:
        import distributed
        from distributed.comm.addressing import get_address_host_port
    except ImportError:
        raise RuntimeError(
            "--scheduler needs Dask; in the checkout, run pip install '.[dask]'"
        ) from None
    try:
        get_address_host_port(address, strict=False)  # a Client given a bad one hangs at exit
    except (ValueError, NotImplementedError) as error:
        raise ValueError(f"write the scheduler as tcp://HOST:PORT; {error}") from None
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError:
        raise OSError(f"no Dask scheduler answers at {address}; check the address") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=3 * CONNECT_SECONDS)
            futures = [client.submit(_perform_remotely, *item) for item in pending.items()]
            for future in distributed.as_completed(futures, loop=client.loop):
                yield future.result()
        except ValueError:
            raise
        except Exception as error:  # Dask's own errors have no base class in common
            raise RuntimeError(
                f"the cluster at {address} failed: {error}\nEach worker needs this version of "
                "cartpole. Finished runs are kept, and the same command resumes."
            ) from None


def _perform_remotely(key: str, run: StudyRun) -> tuple[str, bytes]:
    if run.key() != key:
        raise RuntimeError("a worker has another version of cartpole, numpy or numba")
    return _perform(key, run)
