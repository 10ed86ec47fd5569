"""A user's Python controller, from the command line."""

import subprocess

import pytest

import sim
from controller.recording.reader import Recording
from harness.running import CARTPOLE, Service, cartpole, cartpole_json, eventually
from tests.controller.recording.taping import Tape

CONTROLLERS = """
import time
from pathlib import Path

print("loading")

def good(s):
    return 3.5 * s.x + 5 * s.x_dot + 14 * s.theta + 2.6 * s.theta_dot

def idle(s):
    return 0

def slow(s):
    time.sleep(0.03)
    return good(s)

def fickle(s):
    if Path("hangs").exists():
        time.sleep(1000)
    if Path("raises").exists():
        raise KeyError("gain")
    return None if Path("nonsense").exists() else good(s)
"""


@pytest.fixture
def folder(short_folder):
    (short_folder / "mine.py").write_text(CONTROLLERS)
    return short_folder


def test_eval_judges_it_and_records_an_episode(folder):
    options = "--episodes", 3, "--record", "run.mcap"
    assert cartpole_json("eval", "mine.py:good", *options, cwd=folder)["successes"] == 3
    assert {tick.driver for tick in Recording(folder / "run.mcap").ticks()} == {"agent", None}
    assert "did you mean good?" in cartpole("eval", "mine.py:god", code=2, cwd=folder).stderr


def test_drive_rehearses_first_and_stops_the_motor_whatever_goes_wrong(folder, trained):
    with Service(folder) as service:
        at, status = ("--address", service.address), service.client.status
        for name, cause in (("idle", "failed its rehearsal"), ("slow", "ms for each call")):
            assert cause in cartpole("drive", f"mine.py:{name}", *at, code=1, cwd=folder).stderr
        assert status()["flight"] == 0

        service.client.deploy(trained())  # it covers for a busy computer, and for the hang
        done = cartpole_json("drive", "mine.py:good", "--seconds", 1, *at, cwd=folder)
        assert (done["succeeded"], done["run_name"]) == (True, "mine.py:good")
        assert done["drivers"]["agent"] > 0

        for mishap, told in (
            ("raises", "raised KeyError: 'gain' (mine.py, line 21)"),
            ("nonsense", "returned None"),
            ("hangs", "gave no answer for 1 s (mine.py, line 19)"),
        ):
            command = [*CARTPOLE, "drive", "mine.py:fickle", "--force", *at]
            with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as drive:
                eventually(lambda: status()["driver"] == "agent")
                (folder / mishap).touch()
                assert told in drive.communicate(timeout=60)[1]
            assert (drive.returncode, status()["mode"], status()["u"]) == (1, "idle", 0)
            (folder / mishap).unlink()
        assert status()["drivers"]["fallback"] > 10


@pytest.mark.parametrize(("hold", "ticks"), [(0.0, 0), (0.1, 5)])
def test_with_no_fallback_a_late_command_stands_only_as_long_as_asked(hold, ticks):
    tape = Tape(sim.load_rig("pendule-pi"))
    tape.start_agent("swing-up", hold=hold)
    for _ in range(3):
        tape.act(0.2, tape.tick().tick)
    assert [tick.u for tick in tape.run(8)] == [0.2] * (1 + ticks) + [0.0] * (7 - ticks)
    assert "the agent was late" in tape.loop.run.outcome
