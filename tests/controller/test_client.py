"""A client that is interrupted, or copied into a forked child."""

import multiprocessing
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import zmq

from controller import Client
from harness.running import Service


@pytest.fixture(scope="module")
def served(trained):
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder, Service(Path(folder)) as service:
        service.client.deploy(trained(), force=True)
        yield service


@contextmanager
def after_one_frame(method, then):
    """Call `then`, as a signal might, when the first frame of a message has been sent or read."""
    original = getattr(zmq.Socket, method)

    def interrupted(*arguments, **options):
        patch.undo()
        result = original(*arguments, **options)
        then()
        return result

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(zmq.Socket, method, interrupted)
        yield


def ctrl_c():
    raise KeyboardInterrupt


@pytest.mark.parametrize("method", ["send", "recv"])
def test_stop_works_after_ctrl_c_in_the_middle_of_a_message(served, method):
    with Client(served.address, timeout=3) as client:
        client.start()
        with after_one_frame(method, ctrl_c), pytest.raises(KeyboardInterrupt):
            client.status()
        assert client.stop()["mode"] == "idle"


@pytest.mark.parametrize("method", ["send", "recv"])
def test_stop_works_from_a_signal_handler_in_the_middle_of_a_message(served, method):
    with Client(served.address, timeout=3) as client:
        client.start()
        with after_one_frame(method, client.stop):
            assert client.status()["ok"]
        assert client.status()["mode"] == "idle"


def test_telemetry_goes_on_after_ctrl_c_in_the_middle_of_a_tick(served):
    with served.client.ticks(every=True) as ticks:
        with after_one_frame("recv", ctrl_c), pytest.raises(KeyboardInterrupt):
            ticks.next()
        assert ticks.next()["tick"] + 1 == ticks.next()["tick"]


@pytest.mark.posix("fork")
def test_a_forked_child_can_use_the_client_and_leaves_its_parents_run_alone(served):
    def in_child(work):
        child = multiprocessing.get_context("fork").Process(target=work)
        child.start()
        child.join(15)
        child.kill()
        return child.exitcode

    def look():
        assert client.status()["tick"] <= ticks.newest()["tick"] + 50
        ticks.close()
        client.close()

    with Client(served.address, timeout=3) as client, client.ticks() as ticks:
        client.start(tethered=True)
        assert in_child(look) == 0
        assert client.status()["owner"] and ticks.next()
        assert in_child(client.stop) == 0
        assert client.status()["mode"] == "idle"
