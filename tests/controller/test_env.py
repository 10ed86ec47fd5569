import time

import gymnasium
import pytest

import policies
from controller import Refused
from harness.running import Service, eventually
from sim.rig_file import format_rig, load_rig

LIVE = "controller.env:CartPoleHIL/Live-v0"
# A slow world, so that a busy computer does not make the agent late by itself.
SLOW = load_rig("pendule-pi").changed({"loop.period": 0.1, "gravity": 0.5})


@pytest.fixture
def slow_service(short_folder):
    (short_folder / "slow.toml").write_text(format_rig(SLOW))
    with Service(short_folder, "--rig", short_folder / "slow.toml") as service:
        yield service


def test_an_agent_drives_until_it_is_late(slow_service):
    client, policy = slow_service.client, policies.train("lqr", SLOW)
    with gymnasium.make(LIVE, address=slow_service.address, task="swing-up") as env:
        env.reset()
        time.sleep(0.5)
        _, _, fell, cut_short, info = env.step([0.0])
        assert (fell, cut_short, info["mode"], info["ending"]) == (False, True, "idle", "stopped")
        assert "the agent was late" in info["outcome"]

    client.deploy(policy, force=True)
    with gymnasium.make(
        LIVE, address=slow_service.address, name="mine", max_episode_steps=16
    ) as env:
        (seen, first), obeyed = env.reset(), 0
        for _ in range(15):
            seen, reward, fell, cut_short, info = env.step([policy.act(seen)])
            assert not (fell or cut_short)
            assert 0.8 < reward <= 1
            obeyed += info["acting"] == "agent"
        assert obeyed

        time.sleep(0.8)
        _, _, fell, cut_short, info = env.step([1.0])
        assert (info["late"], info["acting"], info["mode"]) == (True, "policy", "running")
        assert (fell, cut_short, info["ending"], info["is_success"]) == (False, True, "time", False)
        ticks, drivers = info["tick"] - first["tick"], info["drivers"]
        assert drivers["agent"] + drivers["fallback"] == ticks
        assert obeyed / ticks <= info["agent_share"] <= 15 / ticks
        assert client.status()["run_name"] == "mine"
        with pytest.raises(ValueError, match="not 'state'"):
            env.reset(options={"state": (0, 0, 0, 0)})
    assert eventually(lambda: client.status()["mode"] == "idle")

    client.start()
    with gymnasium.make(LIVE, address=slow_service.address) as env, pytest.raises(Refused):
        env.reset()
    assert client.status()["mode"] != "idle"  # a run that is not its own is left alone

    client.stop()
    with (
        gymnasium.make(LIVE, address=slow_service.address, max_episode_steps=1) as training,
        gymnasium.make(LIVE, address=slow_service.address, name="judging") as judging,
    ):
        training.reset()
        judging.reset()  # as a callback that evaluates the agent does
        _, reward, fell, cut_short, info = training.unwrapped.step([0.0])
        assert (reward, fell, cut_short, info["ending"]) == (0, False, True, "stopped")
        assert client.status()["run_name"] == "judging"
        training.reset()
        judging.close()
        assert client.status()["mode"] == "running"
