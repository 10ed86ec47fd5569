"""The real service, in its own processes."""

import itertools
import re
import signal
import stat
import subprocess
import threading
from dataclasses import replace
from pathlib import Path

import msgpack
import numpy as np
import psutil
import pytest
import zmq

import policies
import sim
from controller import BadRequest, Client, Refused, Unreachable, loopback
from controller.address import parse_address
from controller.recording.reader import Recording
from controller.recording.replay import replay
from harness.running import CARTPOLE, WINDOWS, Service, cartpole, eventually, gone
from sim.rig_file import parse_rig, rig_text


@pytest.fixture
def connect(service):
    """`connect(kind)` is a plain ZeroMQ socket at the service."""
    context, sockets = zmq.Context(), []

    def connect(kind):
        sockets.append(socket := context.socket(kind))
        socket.rcvtimeo, address = 30_000, service.address
        if invitation := loopback.read_invitation(service.client.address.place):
            keys = map(str.encode, invitation.key)
            socket.curve_publickey, socket.curve_secretkey, socket.curve_serverkey = keys
            address = f"tcp://127.0.0.1:{invitation.port}"
        socket.connect(service.client.status()["telemetry"] if kind == zmq.SUB else address)
        return socket

    yield connect
    context.destroy(linger=0)


def ask(socket, *frames):
    socket.send_multipart(frames)
    return msgpack.unpackb(socket.recv())


def test_a_hundred_deploys_leave_the_pole_up_and_each_tick_names_its_policy(service, trained):
    pair = trained("lspi"), trained("lqr")
    by_id, ticks = {policy.id: policy for policy in pair}, []
    service.run(pair[1])
    with service.client.ticks(every=True) as telemetry:
        ticks.append(telemetry.next())
        for n in range(100):
            status = service.client.deploy(pair[n % 2], force=n >= 10)
            assert status["policy"] == pair[n % 2].id
            while ticks[-1]["tick"] < status["tick"]:
                ticks.append(telemetry.next())
    assert {tick["mode"] for tick in ticks} == {"running"}
    assert sum(a["policy"] != b["policy"] for a, b in itertools.pairwise(ticks)) == 100
    for tick in ticks:
        assert tick["u"] == by_id[tick["policy"]].act(tick["state"])
    assert service.client.rollback()["policy"] == pair[0].id
    assert service.client.rollback(to=pair[0].id)["policy"] == pair[0].id
    status = service.client.stop()
    assert {policy["id"] for policy in status["policies"]} == by_id.keys()
    assert sum(policy["ticks"] for policy in status["policies"]) == status["drivers"]["policy"]


def test_bad_policies_and_requests_are_refused_and_the_run_goes_on(service, trained, connect):
    good = trained()
    service.run(good)
    sealed, weak = good.encoded, replace(good, weights=-good.weights)
    slow = policies.train("lqr", sim.load_rig("pendule-pi").changed({"loop.period": 0.01}))
    for policy, why in [
        (sealed[:-9], "truncated"),
        (sealed.replace(b"lqr", b"lqg"), "altered"),
        (sealed + bytes(32_000_000), "too large"),
        (replace(good, weights=np.full(4, np.inf)), "not all finite"),
        (slow, "period of 10 ms"),
    ]:
        with pytest.raises(BadRequest, match=why):
            service.client.deploy(policy, force=True)
    with pytest.raises(Refused, match="rehearsal on pendule-pi: 0 of 20"):
        service.client.deploy(weak)

    plain, pack = connect(zmq.REQ), msgpack.packb
    for frames, why in [
        ([b""], "msgpack map"),
        ([b"\xc1"], "msgpack map"),
        ([pack([1, 2])], "msgpack map"),
        ([pack({"op": 7})], "msgpack map"),
        ([pack({"op": "statsu"})], "did you mean status"),
        ([pack({"op": "deploy"})], "policy .* is missing"),
        ([pack({"op": "deploy", "policy": "text"})], "should be a valid bytes"),
        ([pack({"op": "deploy", "policy": bytes(40_000_000)})], "too large"),
        ([pack({"op": "start", "seconds": -1})], "seconds"),
        ([pack({"op": "push", "strength": float("nan")})], "strength"),
        ([pack({"op": "push", "expires": 0.0})], "too late"),
        ([pack({"op": "status"}), b"more"], "one frame"),
    ]:
        reply = ask(plain, *frames)
        assert not reply["ok"]
        assert re.search(why, reply["error"])
    status = ask(plain, pack({"op": "status"}))
    assert ask(plain, pack({"op": "tick"}))["tick"] >= status["tick"]
    assert (status["mode"], status["policy"], status["previous_policy"]) == (
        "running",
        good.id,
        None,
    )

    service.client.deploy(weak, force=True)
    assert service.wait_for("idle")["outcome"] == "the pole fell"


def test_rude_clients_neither_drop_the_pole_nor_hold_up_stop(service, trained, connect):
    service.run(trained())
    connect(zmq.SUB).subscribe(b"")  # and never reads
    vanishing = connect(zmq.REQ)
    vanishing.send(msgpack.packb({"op": "deploy", "policy": trained().encoded}))
    vanishing.close(linger=1000)
    flood = connect(zmq.DEALER)
    for request in [{"op": "status"}, {"op": "push", "strength": 0.0}, {"op": "start"}] * 1000:
        flood.send_multipart([b"", msgpack.packb(request)])
    assert service.client.status()["mode"] == "running"

    queued = connect(zmq.DEALER)
    for request in [{"op": "deploy", "policy": trained().encoded}] * 8 + [{"op": "stop"}]:
        queued.send_multipart([request["op"].encode(), b"", msgpack.packb(request)])
    answered = [queued.recv_multipart()[0] for _ in range(9)]
    assert answered.index(b"stop") < 2


def test_a_request_to_nobody_fails_and_is_never_carried_out(short_folder, trained):
    address = f"ipc://{short_folder}/service"
    assert "cartpole serve" in cartpole("start", "--address", address, code=1).stderr
    with Client(address) as early:
        with pytest.raises(Unreachable):
            early.request("deploy", policy=trained().encoded, force=True)
        with Service(short_folder) as service:
            eventually(lambda: service.client.status()["tick"] > 50)
            assert early.status()["policy"] is None


def test_a_second_service_is_refused_and_leaves_the_first_working(service):
    assert "already running" in cartpole("serve", "--address", service.address, code=1).stderr
    with Client(service.address, timeout=10) as client, client.ticks() as telemetry:
        assert telemetry.next()["mode"] == "idle"
    assert WINDOWS or stat.S_IMODE(Path(client.address.place).stat().st_mode) & 0o077 == 0


@pytest.mark.parametrize(
    ("ending", "code"),
    [
        pytest.param("Ctrl-C", 0, marks=pytest.mark.posix("Ctrl-C for one process")),
        ("asked", 0),
        ("killed", 1 if WINDOWS else -9),
        ("its loop killed", 1),
    ],
)
def test_the_end_of_either_process_ends_both(service, trained, ending, code):
    service.run(trained())
    loop = service.loop_process
    {
        "Ctrl-C": lambda: service.process.send_signal(signal.SIGINT),
        "asked": service.end,
        "killed": service.process.kill,
        "its loop killed": loop.kill,
    }[ending]()
    assert service.process.wait(30) == code
    eventually(lambda: gone(loop))
    assert "Traceback" not in service.log.read_text()


def test_a_frozen_service_stops_the_motor_and_drops_what_was_asked_meanwhile(service, trained):
    service.run(trained())
    (frozen := psutil.Process(service.process.pid)).suspend()
    threading.Timer(2.5, frozen.resume).start()
    with Client(service.address, timeout=0.2) as client, pytest.raises(Unreachable):
        client.push()
    service.wait_for("fault")
    status = eventually(lambda: (s := service.client.status())["u"] == 0 and s)
    assert status["fault"] == "the service stopped responding"
    assert not any("pushed" in event["text"] for event in status["events"])


def test_the_advice_tells_a_frozen_service_from_a_dead_one(service):
    with Client(service.address, timeout=0.2) as client:
        psutil.Process(service.process.pid).suspend()
        try:
            with pytest.raises(Unreachable, match=r"frozen; .* kill it .* cut its power"):
                client.stop()
        finally:
            service.process.kill()
        service.process.wait()
        assert WINDOWS or Path(client.address.place).is_socket()
        with pytest.raises(Unreachable, match=r"no service answers .* start one"):
            client.status()


def test_a_start_held_up_anywhere_is_not_carried_out_late(service, trained):
    service.client.deploy(trained())
    asked = service.client.request("ping")["clock"]
    service.client.stop()
    with pytest.raises(Refused, match="a `stop` came"):
        service.client.request("start", asked=asked)

    service.loop_process.suspend()
    threading.Timer(2, service.loop_process.resume).start()
    with pytest.raises(Refused, match="not carried out"):
        service.client.start()
    assert service.client.status()["flight"] == 0


def test_the_status_says_when_the_last_run_began(service, trained):
    client = service.client
    assert client.deploy(trained())["run_began"] is None
    for _ in range(2):
        before, status = client.stop()["clock"], client.start()
        assert before < status["run_began"] < status["clock"]
        with pytest.raises(Refused, match="already"):
            client.start()
        assert client.stop()["run_began"] == status["run_began"]


@pytest.mark.posix("modes of files")
def test_the_default_address_is_in_a_private_folder(monkeypatch, short_folder):
    monkeypatch.setattr("controller.host.SHARED", short_folder)
    (folder,) = parse_address(None) and short_folder.iterdir()
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    folder.chmod(0o777)
    with pytest.raises(OSError, match="not private"):
        parse_address(None)


TOO_LONG = pytest.param("ipc:///" + "a" * 200, marks=pytest.mark.posix("socket files"))


@pytest.mark.parametrize("text", ["localhost:5555", "ipc://@open", "tcp://a:0", TOO_LONG])
def test_an_unusable_address_is_refused(text):
    with pytest.raises(ValueError, match=text[:12]):
        parse_address(text)


@pytest.mark.posix("socket files")
def test_serve_never_deletes_a_file_at_its_address(short_folder):
    (file := short_folder / "notes").write_text("mine")
    assert "in the way" in cartpole("serve", "--address", f"ipc://{file}", code=2).stderr
    assert file.read_text() == "mine"


@pytest.mark.parametrize("command", ["stop", "status"])
def test_stop_and_status_load_neither_numba_nor_numpy(command, short_folder):
    arguments = [CARTPOLE[0], "-X", "importtime", *CARTPOLE[1:], command, "--address"]
    done = subprocess.run([*arguments, f"ipc://{short_folder}/a"], capture_output=True, text=True)
    assert "zmq" in done.stderr
    assert "numba" not in done.stderr and "numpy" not in done.stderr


def test_an_idle_service_adopts_a_model_and_its_recordings_still_replay(service, trained):
    other = rig_text("pendule-pi").replace("7.81", "8.5").replace("0.846", "2.0")
    service.run(trained())
    with pytest.raises(Refused, match="already running"):
        service.client.adopt(other)
    service.client.stop()
    service.client.adopt(other)
    rig = parse_rig(service.client.rig())
    assert (rig.motor.max_force, rig.cart.travel) == (8.5, 0.846)
    service.run(trained())
    service.end()
    recordings = [Recording(path) for path in service.recordings.glob("*.mcap")]
    assert sorted(each.rig.motor.max_force for each in recordings) == [7.81, 8.5]
    assert [replay(each)["mismatches"] for each in recordings] == [0, 0]
