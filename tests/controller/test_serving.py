"""`controller.serving`: a service of a program's own."""

import asyncio
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import controller
import sim
from controller.recording.fetching import fetch
from controller.recording.reader import Recording
from harness.running import descendants, eventually, gone


def test_a_notebook_gets_a_service_of_its_own_and_keeps_its_runs(trained, tmp_path, monkeypatch):
    monkeypatch.setenv("CARTPOLE_ADDRESS", f"ipc://{tmp_path}/elsewhere")
    rig = sim.load_rig("pendule-pi").changed({"name": "mine", "cart.travel": 0.9})
    before = set(descendants())

    async def cell():  # Jupyter runs each cell inside its event loop
        with controller.serving(rig) as client:
            assert "elsewhere" not in str(client.address)
            client.deploy(trained())
            client.start(name="first")
            copy = fetch(client, output=tmp_path)["file"]
            processes = set(descendants()) - before
            return copy, client.status()["recorder"]["folder"], processes

    copy, folder, processes = asyncio.run(cell())
    assert len(processes) == 2 and all(map(gone, processes))
    assert Recording(copy).rig == rig
    (kept,) = Path(folder).iterdir()
    assert [*Recording(kept).ticks()][-1].outcome == "stopped by the service's shutdown"


def test_a_service_that_cannot_start_says_why():
    with pytest.raises(ValueError, match="mine is no file"), controller.serving("mine"):
        pass


@pytest.mark.posix("fork")
def test_the_service_ends_with_a_killed_parent_whose_forked_worker_lives_on(
    short_folder, monkeypatch
):
    monkeypatch.setenv("TMPDIR", str(short_folder))
    program = """
import os, sys, controller
with controller.serving():
    if worker := os.fork():
        print(worker, flush=True)
    sys.stdin.read()
    os._exit(0)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        processes = set(psutil.Process(parent.pid).children(recursive=True)) - {worker}
        parent.kill()
        eventually(lambda: all(map(gone, processes)))
        assert len(processes) == 2 and not gone(worker)
