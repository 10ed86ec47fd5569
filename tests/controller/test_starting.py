"""What a `start` runs, and what becomes of a run that cannot be recorded."""

import shutil
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from controller import BadRequest, Refused
from controller.recording.fetching import fetch
from controller.recording.reader import Recording
from harness.running import Service, cartpole, cartpole_json, eventually


@pytest.fixture(scope="module")
def served():
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder, Service(Path(folder)) as service:
        yield service


@pytest.fixture
def client(served):
    yield served.client
    served.client.stop()


def test_start_with_a_policy_deploys_and_starts_or_does_neither(served, client, trained, tmp_path):
    (good := trained()).save(file := tmp_path / "good.policy")
    status = cartpole_json("start", "--policy", file, "--address", served.address)
    assert (status["policy"], status["policy_name"], status["task"]) == (
        (good.id, "good.policy", "balance")
    )
    assert Recording(fetch(client, output=tmp_path)["file"]).policy(good.id)

    bad = replace(good, weights=-good.weights)
    with pytest.raises(Refused, match="already"):
        client.start(policy=bad, force=True)
    client.stop()
    with pytest.raises(Refused, match="rehears"):
        client.start(policy=bad)
    for wrong in ({"policy": b"junk"}, {"policy": good, "policy_id": good.id}, {"force": True}):
        with pytest.raises(BadRequest):
            client.start(**wrong)
    after = client.status()
    assert (after["policy"], after["flight"]) == (good.id, status["flight"])


def test_a_move_that_must_wait_for_the_pole_says_so(served, client, trained):
    limp = replace(trained(), task="swing-up", weights=0 * trained().weights)
    client.start(policy=limp, force=True)
    client.push(2.0)
    eventually(lambda: abs(client.status()["state"][2]) > 2)
    assert "once the pole is up" in cartpole("move", 0.1, "--address", served.address).stdout


@pytest.mark.posix("way to move a folder whose files are open")
def test_a_run_that_cannot_be_recorded_is_refused_or_says_so(served, client, trained, tmp_path):
    at = "--address", served.address
    client.start(policy=trained(), force=True, name="earlier")
    earlier = fetch(client, output=tmp_path)["name"]
    flight = client.stop()["flight"]
    shutil.move(served.recordings, aside := served.recordings.with_name("aside"))
    served.recordings.touch()  # now nothing can be written there

    assert "not be recorded" in cartpole("start", "--name", "mine", *at, code=1).stderr
    assert client.status()["flight"] == flight
    assert "not being recorded" in cartpole("start", "--seconds", 0.1, *at).stderr
    client.stop()
    eventually(lambda: not client.status()["recorder"]["recording"])

    served.recordings.unlink()
    shutil.move(aside, served.recordings)
    with pytest.raises(RuntimeError, match="your last run was not recorded"):
        fetch(client, output=tmp_path)
    assert fetch(client, earlier, tmp_path)["finished"]
    assert client.start(name="later")["unrecorded"] is None
