"""A service on tcp://, used from other computers."""

import random
import socket
import stat
from contextlib import suppress
from dataclasses import replace

import msgpack
import pytest
import zmq

from controller import Client, Refused, Unreachable
from controller.key_file import load_key
from controller.recording.last_run import last_run
from controller.service.keys import Keyring
from harness.running import WINDOWS, Service, cartpole, cartpole_json, eventually


def free_ports():
    """A port with the next one free too.

    Both are under 32768. A system lends those above to any connection, perhaps before the service
    has started.
    """
    while True:
        port = random.randrange(20_000, 32_000)
        with (
            suppress(OSError),
            socket.create_server(("127.0.0.1", port)),
            socket.create_server(("127.0.0.1", port + 1)),
        ):
            return port


@pytest.fixture
def shared(short_folder, monkeypatch):
    for name in ("XDG_CONFIG_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
        monkeypatch.setenv(name, str(short_folder))
    monkeypatch.chdir(short_folder)
    address = f"tcp://127.0.0.1:{free_ports()}"
    with Service(short_folder, "--address", address, "--rig", "quanser-ip02") as service:
        service.remote = address
        yield service
    monkeypatch.undo()  # Windows removes no folder that is a working directory


def admit(shared, name, role="operate"):
    Keyring().new(name, role, file := shared.log.with_name(f"{name}.key"))
    return Client(shared.remote, file, timeout=5)


def test_a_laptops_whole_workflow(shared, short_folder, monkeypatch):
    cartpole("keys", "new", "laptop")
    assert WINDOWS or stat.S_IMODE((short_folder / "laptop.key").stat().st_mode) == 0o600
    assert cartpole_json("keys", "list") == {"keys": [{"name": "laptop", "role": "operate"}]}
    monkeypatch.setenv("CARTPOLE_ADDRESS", shared.remote)
    assert "needs a key" in cartpole("status", code=2).stderr
    monkeypatch.setenv("CARTPOLE_KEY", "laptop.key")

    (short_folder / "lab.toml").write_text(cartpole("rigs", "--from-service").stdout, "utf-8")
    policy = cartpole_json("train", "lspi", "--rig", "lab.toml", "-o", "lab.policy")
    assert policy["rig"]["name"] == "quanser-ip02"
    assert cartpole_json("deploy", "lab.policy")["policy"] == policy["id"]
    assert cartpole_json("start", "--seconds", 1)["owner"] == "laptop"
    assert shared.wait_for("idle")["outcome"] == "the time was up"

    eventually(lambda: not shared.client.status()["recorder"]["recording"])
    (recording,) = cartpole_json("recordings", "list")["recordings"]
    cartpole("recordings", "get", recording["name"], "-o", "run.mcap")
    original = shared.recordings / recording["name"]
    assert (short_folder / "run.mcap").read_bytes() == original.read_bytes()
    assert cartpole_json("replay", "run.mcap")["mismatches"] == 0


def test_in_somebody_s_turn_others_may_only_watch_and_stop(shared, trained):
    with admit(shared, "first") as first, admit(shared, "second") as second:
        first.turn(5)
        assert second.status()["turn"] == {
            "holder": "first",
            "seconds_left": pytest.approx(300, abs=30),
        }
        policy = trained("lqr", "quanser-ip02")
        for order in (
            second.home,
            second.push,
            lambda: second.deploy(policy),
            lambda: second.turn(0),
        ):
            with pytest.raises(Refused, match="first's turn"):
                order()
        first.start(policy=policy)
        assert second.stop()["mode"] == "idle"
        shared.client.turn(0)  # at the rig, anybody's may be ended
        second.start(policy=policy)
        with pytest.raises(Refused, match="under way"):
            first.turn(5)
        second.turn(0.005)
        eventually(lambda: not first.status()["turn"])
        first.stop()
        first.push()


def test_roles_and_ownership(shared, trained):
    policy = trained("lqr", "quanser-ip02")
    with (
        admit(shared, "first") as first,
        admit(shared, "second") as second,
        admit(shared, "visitor", "watch") as visitor,
    ):
        with pytest.raises(Refused, match="visitor may only watch"):
            visitor.deploy(policy)
        first.deploy(policy)
        first.start()
        for request in (second.push, second.home, second.rollback, lambda: second.deploy(policy)):
            with pytest.raises(Refused, match="belongs to first"):
                request()
        with visitor.ticks() as telemetry:
            assert telemetry.next()["owner"] == "first"
        assert visitor.stop()["outcome"] == "stopped by visitor"

        firsts = last_run(first)
        with pytest.raises(Refused, match="not the one that you chose"):
            second.start()
        with pytest.raises(RuntimeError, match="none of the recordings is of a run by second"):
            last_run(second)
        second.start(policy_id=policy.id)
        assert last_run(first) == firsts != last_run(second) == last_run(visitor)


def test_anyone_may_start_the_services_own_policy_until_another_is_deployed(
    short_folder, trained, monkeypatch
):
    for name in ("XDG_CONFIG_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
        monkeypatch.setenv(name, str(short_folder))
    trained().save(file := short_folder / "lab.policy")
    remote = f"tcp://127.0.0.1:{free_ports()}"
    with Service(short_folder, "--address", remote, "--policy", file) as service:
        service.remote = remote
        with admit(service, "laptop") as laptop:
            assert laptop.start()["policy_name"] == "lab.policy"
            laptop.stop()
            service.client.deploy(replace(trained(), task="swing-up"), force=True)
            with pytest.raises(Refused, match="for swing-up"):
                laptop.start()


def test_unknown_revoked_and_absent_keys_get_neither_replies_nor_telemetry(shared, short_folder):
    with admit(shared, "kept") as kept, admit(shared, "revoked") as revoked:
        address = kept.status()["telemetry"]
        with kept.ticks() as kept_ticks, revoked.ticks() as revoked_ticks:
            revoked_ticks.next()
            cartpole("keys", "revoke", "revoked")
            with pytest.raises(Unreachable):
                for _ in range(1000):
                    revoked_ticks.next(timeout=1)
            now = kept.status()["tick"]
            eventually(lambda: kept_ticks.newest()["tick"] > now)
        with pytest.raises(Unreachable, match="your key"):
            revoked.status()  # on the connection that it already had

    context, poller = zmq.Context(), zmq.Poller()
    for kind, place in ((zmq.SUB, address), (zmq.REQ, shared.remote)):
        for with_key in (True, False):
            poller.register(stranger := context.socket(kind), zmq.POLLIN)
            if with_key:
                stranger.curve_publickey, stranger.curve_secretkey = zmq.curve_keypair()
                stranger.curve_serverkey = load_key("kept.key").service.encode()
            stranger.connect(place)
            if kind == zmq.SUB:
                stranger.subscribe(b"")
            else:
                stranger.send(msgpack.packb({"op": "status"}))
    assert poller.poll(1000) == []
    context.destroy(linger=0)


@pytest.mark.parametrize("name", ["../up", "the service's computer", ""])
def test_a_keys_name_is_one_plain_word(tmp_path, name):
    with pytest.raises(ValueError, match="a key's name"):
        Keyring(tmp_path).new(name, "watch", tmp_path / "key")
