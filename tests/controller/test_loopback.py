"""The service where ZeroMQ has no ipc://, as on Windows. Elsewhere, ZeroMQ is made to say so."""

import os
import socket

import msgpack
import pytest
import zmq

from controller import Client, Unreachable, loopback
from harness.running import Service, cartpole, cartpole_json, eventually

WITHOUT_IPC = """
import pathlib, zmq, controller.host
zmq.has = lambda feature: feature != "ipc"
controller.host.SHARED = pathlib.Path(__file__).parent
"""


@pytest.fixture(autouse=True)
def without_ipc(short_folder, monkeypatch):
    """In this process, and in each that it starts."""
    (short_folder / "sitecustomize.py").write_text(WITHOUT_IPC)
    monkeypatch.setenv("PYTHONPATH", str(short_folder), prepend=os.pathsep)
    monkeypatch.setattr("zmq.has", lambda feature: feature != "ipc")
    monkeypatch.setattr("controller.host.SHARED", short_folder)


def test_it_needs_no_option_and_admits_only_whoever_can_read_the_invitation(short_folder, trained):
    with Service(short_folder, "--local") as service, Client(timeout=10) as client:
        assert "already running" in cartpole("serve", code=1).stderr
        client.deploy(trained())
        client.start(tethered=True)
        with client.ticks() as telemetry:
            assert telemetry.next()["owner"] == "the service's computer"
        assert not any(path.is_socket() for path in short_folder.rglob("*"))

        invitation = loopback.read_invitation(client.address.place)
        assert client.status()["telemetry"] == f"tcp://127.0.0.1:{invitation.telemetry_port}"
        anothers = loopback.read_invitation(service.client.address.place).key
        context = zmq.Context()
        invited = callers(context, invitation, invitation.key)
        strangers = callers(context, invitation, None)
        strangers += callers(context, invitation, anothers._replace(service=invitation.key.service))
        assert all(each.poll(30_000) for each in invited)
        assert zmq.select(strangers, [], [], 0.5)[0] == []
        context.destroy(linger=0)

        assert cartpole_json("stop")["outcome"] == "stopped by the service's computer"
    assert loopback.read_invitation(client.address.place) is None


def callers(context, invitation, key):
    """A plain socket that has asked for the status, and one that has subscribed."""
    asker, subscriber = sockets = [context.socket(zmq.REQ), context.socket(zmq.SUB)]
    for each, port in zip(sockets, (invitation.port, invitation.telemetry_port), strict=True):
        if key:
            each.curve_publickey, each.curve_secretkey, each.curve_serverkey = map(str.encode, key)
        each.connect(f"tcp://127.0.0.1:{port}")
    asker.send(msgpack.packb({"op": "status"}))
    subscriber.subscribe(b"")
    return sockets


def test_a_client_and_its_subscription_outlive_a_crash_and_a_restart(short_folder, trained):
    with Client(f"ipc://{short_folder}/service", timeout=2) as client:
        with pytest.raises(Unreachable, match="start one"):
            client.status()
        with Service(short_folder) as first:
            telemetry = client.ticks(every=True)
            assert telemetry.next()["mode"] == "idle"
            first.process.kill()
        with pytest.raises(Unreachable, match="start one"):
            client.status()

        stale = loopback.read_invitation(client.address.place)
        with socket.create_server(("127.0.0.1", stale.port)), Service(short_folder):  # port taken
            client.deploy(trained())
            eventually(lambda: telemetry.next()["policy"] == trained().id)
