"""What other systems do differently, brought about on this one."""

import asyncio
import os
import socket
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

import policies
import sim
from controller import host
from controller.address import parse_address
from controller.loop.channel import Channel, News, first_message
from controller.loop.orders import Stop
from controller.plants.choice import PlantChoice
from controller.plants.simulated import instant_loop
from controller.service.loop_link import LoopLink
from firmware_bridge.port import device_name
from harness.running import WINDOWS, cartpole
from sim.files.storage import write_whole
from sim.flaws import Flaws

MACOS_BUFFER = 8192  # bytes


def test_output_is_utf8_whatever_the_locale():
    western = {**os.environ, "PYTHONIOENCODING": "cp1252"}
    assert not cartpole("study", "--help", env=western).stdout.isascii()
    assert "θ.toml" in cartpole("rigs", "θ.toml", env=western, code=2).stderr


@pytest.mark.posix("socket pair with a small buffer")
@pytest.mark.parametrize("grows", [True, False], ids=["as on macOS", "and it cannot grow"])
def test_with_small_socket_buffers_stop_takes_the_next_tick_of_a_deploy(grows, monkeypatch):
    ours, theirs = pair = socket.socketpair()
    for end in pair:
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, MACOS_BUFFER // 2)  # Linux doubles it
    if grows:
        with monkeypatch.context() as patch:
            patch.setattr("socket.socketpair", lambda: pair)
            host.socket_pair()
    monkeypatch.setattr("controller.host.spawn", lambda _: (None, ours))
    link = LoopLink(rig := sim.load_rig("pendule-pi"), PlantChoice())
    first_message(theirs)
    channel, loop, arrived = Channel(theirs), instant_loop(rig, Flaws()), bytearray()
    large = replace(policies.from_gains((0, 0, 0, 0), rig), weights=np.arange(100_000.0))

    async def settle():
        """Let the service do all that it can."""
        for _ in range(20):
            await asyncio.sleep(0)

    async def tick():
        await settle()
        taken = [sent for sent in channel.receive() if sent]
        arrived.extend(b"".join(sent.order.weights for sent in taken if sent.order.op == "piece"))
        channel.send(News(tick=loop.tick(), answers=[(sent.number, None) for sent in taken]))
        return [sent.order.op for sent in taken]

    async def deploy_and_stop():
        tasks = [asyncio.create_task(link.run(lambda _: None))]
        await tick()
        tasks.append(deploying := asyncio.create_task(link.deploy(large, "large", "me", "deploy")))
        await tick()
        await settle()  # so that the next piece is ahead of the stop
        tasks.append(asyncio.create_task(link.ask(Stop())))
        assert "stop" in await tick()
        assert not deploying.done()
        ticks = 0
        while not deploying.done():
            await tick()
            ticks += 1
        return ticks

    with closing(theirs):
        ticks = asyncio.run(deploy_and_stop())
    assert arrived == large.weights.tobytes()
    assert (ticks * MACOS_BUFFER < large.weights.nbytes / 4) == grows


@pytest.mark.skipif(not WINDOWS, reason="elsewhere an open file can be replaced")
def test_an_open_file_is_left_whole_and_the_error_says_to_close_it(tmp_path):
    (file := tmp_path / "run.csv").write_bytes(b"old")
    with file.open(), pytest.raises(OSError, match="close any program that has it open"):
        write_whole(file, b"new")
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]


def test_an_address_may_have_a_slash_before_its_drive():
    assert parse_address("ipc:///C:/rig") == parse_address("ipc://C:/rig")


def test_a_com_port_is_not_made_into_a_path(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("pathlib.Path.exists", lambda _: True)  # as Windows says of COM3
        patch.setattr("sys.platform", "win32")
        name = device_name("COM3")
    assert name == "COM3"
