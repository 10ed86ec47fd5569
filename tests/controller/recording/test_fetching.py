import os
import shutil
from pathlib import Path

import psutil
import pytest

from controller import BadRequest
from controller.recording import library
from controller.recording.fetching import fetch
from controller.recording.reader import Recording
from controller.recording.replay import replay
from controller.recording.summary import summarise
from harness.running import cartpole, cartpole_json, eventually
from tests.controller.recording.taping import library_ticks


def test_a_name_never_leads_out_of_the_folder(recorded, tmp_path):
    (folder := tmp_path / "folder").mkdir()
    (folder / "link.mcap").symlink_to(recorded)
    (folder / "notes.txt").write_text("private")
    (folder / "inner.mcap").mkdir()
    shutil.copy(recorded, folder / "inner.mcap")
    names = "../run.mcap", str(recorded), "link.mcap", "notes.txt", "inner.mcap/run.mcap"
    for name in (*names, "..\\run.mcap", "inner.mcap", "", "\0.mcap", 250 * "é" + ".mcap"):
        with pytest.raises(ValueError, match="there is no recording"):
            library.piece(folder, name, 0)
    assert library.listing(folder) == []


def test_runs_are_listed_and_fetched_and_outlive_a_kill(service, pair, tmp_path):
    client, address = service.client, ("--address", service.address)
    assert "no recordings yet" in cartpole("recordings", "get", *address, code=1).stderr

    service.run(pair[0])
    client.deploy(pair[1])
    so_far = fetch(client, output=tmp_path)
    assert so_far["file"].endswith("_so-far.mcap") and not so_far["finished"]
    assert list(Recording(so_far["file"]).ticks())
    client.stop()
    got = cartpole_json("recordings", "get", *address, cwd=tmp_path)
    local = tmp_path / got["name"]
    assert local.read_bytes() == (service.recordings / got["name"]).read_bytes()
    fetch(client, output=Path(so_far["file"]))  # the whole run replaces a part of itself
    assert Path(so_far["file"]).read_bytes() == local.read_bytes()
    with pytest.raises(ValueError, match="cannot be written as"):
        fetch(client, output=tmp_path / "run.csv")
    assert replay(Recording(local))["mismatches"] == 0
    assert [p["id"] for p in summarise(Recording(local))["policies"]] == [p.id for p in pair]
    listed = cartpole("recordings", *address).stdout
    assert got["name"] in listed and "MB kept, and room for" in listed
    room = cartpole_json("recordings", "list", *address)
    assert room["kept_bytes"] >= got["bytes"] and room["room_bytes"] > 0

    (service.recordings / "large.mcap").write_bytes(large := os.urandom(5 * library.PIECE + 1))
    for _ in range(2):  # the same file again is no loss
        fetch(client, "large", tmp_path)
    assert (tmp_path / "large.mcap").read_bytes() == large
    with pytest.raises(ValueError, match="exists and is different"):
        fetch(client, "large.mcap", local)
    with pytest.raises(BadRequest, match="there is no recording"):
        fetch(client, "../service.log", tmp_path)
    assert Recording(local) and not list(tmp_path.glob(".*"))

    began = service.run(pair[0])["time"]
    last = eventually(lambda: (status := client.status())["time"] > began + 2 and status)
    for process in (service.loop_process, psutil.Process(service.process.pid)):
        process.kill()
    service.process.wait()
    killed = service.recordings / last["recorder"]["file"]
    assert last["time"] - list(Recording(killed).ticks())[-1].time <= 1
    assert last["time"] - library_ticks(killed)[-1]["time"] <= 1
