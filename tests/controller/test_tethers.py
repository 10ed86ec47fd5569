"""Motion ends with the program that waits on it, and with no other."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest

from controller import Client, Refused
from controller.service.tethers import GONE
from harness.running import CARTPOLE, WINDOWS, Service, descendants, eventually, gone

TETHERED = """
import controller, ctypes, os, sys
client = controller.Client(sys.argv[1], timeout=10)
client.start(tethered=True)
{then}
print(os.getpid(), flush=True)
input()
"""


@pytest.fixture(scope="module")
def shared_service(trained):
    with (
        tempfile.TemporaryDirectory(prefix="cartpole-") as folder,
        Service(Path(folder)) as service,
    ):
        idler = replace(trained(), task="swing-up", weights=np.zeros(4))  # needs no pole lifted
        service.client.deploy(idler, force=True)
        yield service


@pytest.fixture
def service(shared_service):
    shared_service.client.stop()
    return shared_service


@contextmanager
def launched(*command, **options):
    def heed_ctrl_c():  # which a test run in the background has been told to ignore
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    pipe = subprocess.PIPE
    options["preexec_fn"] = None if WINDOWS else heed_ctrl_c
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def tethered_program(service, then=""):
    with launched(sys.executable, "-c", TETHERED.format(then=then), service.address) as process:
        yield psutil.Process(int(process.stdout.readline()))  # a venv may have a launcher between


def let_ticks_pass(service, count):
    until = service.client.status()["tick"] + count
    return eventually(lambda: (status := service.client.status())["tick"] > until and status)


def test_the_experiment_ends_with_identify(service, tmp_path):
    options = "--address", service.address, "-o", tmp_path / "rig.toml"
    with launched(*CARTPOLE, "identify", "--run", *options) as process:
        service.wait_for("running")
        process.terminate()
        assert service.wait_for("idle")["outcome"] == GONE


@pytest.mark.parametrize("mishap", [psutil.Process.kill, psutil.Process.suspend])
def test_a_tethered_run_ends_when_its_program_dies_or_freezes(service, mishap):
    with tethered_program(service) as process:
        mishap(process)
        assert service.wait_for("idle")["outcome"] == GONE


def test_a_program_that_is_only_busy_keeps_its_run(service):
    sleep = "ctypes.PyDLL('kernel32').Sleep(3000)" if WINDOWS else "ctypes.PyDLL(None).sleep(3)"
    with tethered_program(service, sleep):  # no Python thread can run
        assert service.client.status()["mode"] == "running"


@pytest.mark.parametrize(
    ("command", "number", "outcome"),
    [
        ("start", signal.SIGTERM, GONE),
        pytest.param(
            "home",
            signal.SIGINT,
            "stopped by the service's computer",
            marks=pytest.mark.posix("Ctrl-C for one process"),
        ),
    ],
    ids=["start", "home"],
)
def test_centring_ends_with_its_command(service, command, number, outcome):
    client = service.client
    client.start(agent=True, task="swing-up")
    with client.ticks() as telemetry:
        while (tick := telemetry.newest())["state"][0] < 0.3:
            client.act(0.6, tick["tick"])
    client.stop()
    with launched(*CARTPOLE, command, "--address", service.address) as process:
        service.wait_for("homing")
        process.send_signal(number)
        assert service.wait_for("idle")["outcome"] == outcome


def test_a_run_that_start_has_returned_from_outlives_it_and_any_other_program(service):
    with tethered_program(service) as process, Client(service.address, timeout=10) as bystander:
        service.client.stop()
        with Client(service.address, timeout=10) as starter:
            starter.start()
        with pytest.raises(Refused, match="already"):
            bystander.experiment()
        process.kill()
    assert let_ticks_pass(service, 25)["mode"] == "running"


def test_a_refused_order_leaves_the_clients_own_run_tethered(service):
    with Client(service.address, timeout=10) as client:
        client.start(tethered=True)
        with pytest.raises(Refused, match="already"):
            client.home()
        assert let_ticks_pass(service, 10)["mode"] == "running"
    assert service.client.status()["mode"] == "idle"


def test_nothing_moves_on_a_tether_that_is_not_open(service):
    with pytest.raises(Refused, match="ask again"):
        service.client.request("start", tether="closed")
    assert service.client.status()["mode"] == "idle"


def test_the_demos_processes_end_when_it_is_killed(short_folder):
    program = """
import contextlib, os, controller.up.lab
with contextlib.ExitStack() as stack:
    lab = controller.up.lab.Lab(stack)
    lab.serve("pendule-pi", None)
    lab.connect()
    print(os.getpid(), flush=True)
    input()
"""
    environment = {**os.environ, "TMPDIR": str(short_folder)}
    with launched(sys.executable, "-c", program, env=environment) as process:
        family = descendants(int(process.stdout.readline()))
    assert len(family) == 3  # the service, its loop and the monitor
    eventually(lambda: all(map(gone, family)))
