"""Batches of runs: resuming, local workers, Dask, and the sweep on top of them."""

import csv
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import distributed
import psutil
import pytest

import policies
import sim
from harness.running import CARTPOLE, cartpole, cartpole_json, eventually
from policies.algorithms.learner import make_job
from policies.algorithms.lspi import learning as lspi
from policies.studies import runs
from policies.studies.runs import StudyRun, Workers, run_all
from policies.studies.sweep import parse_grid, sweep

GYM, ALONE = sim.load_rig("gym"), Workers(1)


def learning_curve(job):
    return {"steps": [checkpoint.stats["steps"] for checkpoint in lspi.learn(job)]}


def run_of(seed=0, rig=GYM, measure=learning_curve, **settings):
    settings = {"iterations": 20, **settings}
    return StudyRun(measure, make_job("lspi", rig, seed=seed, preset="thesis", settings=settings))


def stamp(job):
    return {"seed": job.seed, "when": time.time_ns()}


def test_an_interrupted_batch_repeats_nothing_that_was_finished(tmp_path):
    def interrupt(done, _):
        if done == 3:
            raise KeyboardInterrupt

    batch, told = [run_of(seed, measure=stamp) for seed in range(5)], []
    with pytest.raises(KeyboardInterrupt):
        run_all(batch, tmp_path, ALONE, interrupt)
    resumed = time.time_ns()
    results = run_all(batch, tmp_path, ALONE, lambda done, _: told.append(done))
    assert [(r["seed"], r["when"] > resumed) for r in results] == [(n, n >= 3) for n in range(5)]
    assert told == [3, 4, 5]


def test_a_result_is_never_taken_for_that_of_another_run(monkeypatch):
    heavier = GYM.changed({"cart.mass": 1.01})
    others = run_of(1), run_of(gamma=0.91), run_of(rig=heavier), run_of(measure=stamp)
    keys = [run.key() for run in (run_of(), *others)]
    assert run_of(gamma="0.90").key() == keys[0]
    monkeypatch.setattr(runs, "code_version", lambda: "a later release")
    assert len({*keys, run_of().key()}) == 6


def test_a_damaged_result_is_run_again(tmp_path):
    whole = run_all([run_of()], tmp_path, ALONE)
    (stored,) = (tmp_path / "runs").iterdir()
    stored.write_bytes(stored.read_bytes()[:-9])
    assert run_all([run_of()], tmp_path, ALONE) == whole


@contextmanager
def cluster_of_two():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}
    with distributed.LocalCluster(n_workers=0, **options) as cluster:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        command += ["--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0"]
        workers = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            eventually(lambda: len(cluster.scheduler.workers) == 2)
            yield cluster, workers
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


@pytest.mark.trial
def test_a_cluster_that_loses_a_worker_gives_the_local_results(tmp_path):
    batch = [run_of(seed, iterations=100) for seed in range(24)]
    local = run_all(batch, tmp_path / "local", Workers(2))
    with cluster_of_two() as (cluster, workers):

        def kill_one(done, _):
            if done == 6:
                workers[0].kill()

        remote = Workers(scheduler=cluster.scheduler_address)
        assert run_all(batch, tmp_path / "cluster", remote, kill_one) == local
        assert len(cluster.scheduler.workers) == 1
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(runs, "code_version", lambda: "a later release")
            with pytest.raises(RuntimeError, match="a worker has another version"):
                run_all(batch[:1], tmp_path / "cluster", remote)
    assert run_all(batch[:2], tmp_path / "alone", ALONE) == local[:2]


def test_a_scheduler_that_is_not_there_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(runs, "CONNECT_SECONDS", 0.5)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(OSError, match=f"no Dask scheduler answers at {address}"):
            run_all([run_of()], tmp_path, Workers(scheduler=address))


@pytest.mark.parametrize("address", ["tpc://127.0.0.1:8786", "127.0.0.1", "127.0.0.1:port"])
def test_a_mistyped_scheduler_is_refused(tmp_path, address):
    with pytest.raises(ValueError, match="tcp://HOST:PORT"):
        run_all([run_of()], tmp_path, Workers(scheduler=address))


def test_a_killed_command_leaves_no_worker_behind(tmp_path):
    command = [*CARTPOLE, "study", "lspi-stability", "--jobs", "2", "-o", os.fspath(tmp_path)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: list(tmp_path.glob("runs/*")), seconds=200)
            workers = psutil.Process(process.pid).children(recursive=True)
        finally:
            process.kill()
    assert len(workers) >= 2

    def alive(worker):
        try:
            return worker.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    eventually(lambda: not any(map(alive, workers)))


@pytest.mark.trial
def test_a_sweep_ranks_what_train_would_give(tmp_path):
    grid = ["--set", "gamma=0.5,0.998", "--set", "effort=0.3", "--seeds", 2, "--jobs", 1]
    ranking = cartpole_json("sweep", "lspi", "--rig", "gym", *grid, "-o", tmp_path)["ranking"]
    assert [row["settings"]["gamma"] for row in ranking] == ["0.998", "0.5"]
    assert ranking[0]["worst_success"] > 0.99 > 0.01 > ranking[1]["success"]
    assert [(row["rank"], row["tied"]) for row in ranking] == [(1, False), (2, False)]
    with (tmp_path / "sweep.csv").open() as file:
        assert float(next(csv.DictReader(file))["success_low"]) == ranking[0]["success_low"] < 1
    with (tmp_path / "sweep-seeds.csv").open() as file:
        *_, last = csv.DictReader(file)
    assert last["policy"] == policies.train("lspi", GYM, seed=1).id
    again = cartpole("sweep", "lspi", "--rig", "gym", *grid, "-o", tmp_path)
    assert "4 of 4 runs are already done" in again.stderr


@pytest.mark.parametrize("seeds", [1, 3])
def test_a_sweep_shows_a_setting_that_hardly_matters_as_a_tie(tmp_path, seeds):
    """LQR learns the same for every seed, so only the episodes' luck can give it an interval."""
    grid = ["--set", "effort=0.3,0.30001,0.30002", "--seeds", seeds, "--jobs", 1]
    table = cartpole("sweep", "lqr", "--rig", "gym", *grid, "-o", tmp_path).stdout
    assert table.count("tie 1–3") == 3
    assert table.count("° (") == (3 if seeds > 1 else 0)
    assert ("One seed gives no confidence interval" in table) == (seeds == 1)


def test_commas_part_the_values_unless_the_setting_is_a_list():
    pairs = ["Gamma=0.9, 0.99", "gamma=0.9,1", "start_range=1,2,3,4", "start-range=0.1"]
    expected = {"gamma": ["0.9", "0.99", "1"], "start_range": ["1,2,3,4", "0.1"]}
    assert parse_grid("lspi", pairs) == expected


@pytest.mark.parametrize(
    ("grid", "seeds", "named"),
    [
        ({"gama": [0.9]}, 1, "did you mean gamma"),
        ({"gamma": [0.9, 2]}, 1, "gamma"),
        ({"gamma": [0.9, 0.99]}, 10**9, "2,000,000,000 runs"),
    ],
)
def test_a_bad_grid_is_refused_before_any_run(tmp_path, grid, seeds, named):
    with pytest.raises(ValueError, match=named):
        sweep("lspi", GYM, grid, tmp_path, seeds=seeds)
    assert not list(tmp_path.iterdir())
