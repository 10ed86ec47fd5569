"""`serve --plant` and `serve --policy`, as real processes."""

import signal
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

import controller
import policies
import sim
from controller.recording.fetching import fetch
from controller.recording.reader import Recording
from controller.recording.replay import replay
from harness.running import WINDOWS, Service, cartpole, eventually, gone
from harness.scripted_plant import Script
from sim.rig_file import format_rig

MUJOCO = f"{Path(__file__).parents[3] / 'examples' / 'mujoco_plant.py'}:MujocoCart"
SLOW = {"loop.period": 0.1, "gravity": 0.5}  # under Wine, a script's files take most of 20 ms
KILL = signal.SIGTERM if WINDOWS else signal.SIGKILL  # Windows kills with either
SIGNALS = pytest.mark.posix("signals that another process can send")


@pytest.fixture
def script(short_folder):
    return Script(short_folder)


@pytest.fixture
def swing(trained, short_folder):
    trained("lqr", task="swing-up").save(file := short_folder / "swing.policy")
    return file


@contextmanager
def driven(script, folder):
    """A service of the scripted plant, whose motor is on."""
    rig = sim.load_rig("pendule-pi").changed(SLOW)
    (file := folder / "slow.toml").write_text(format_rig(rig), "utf-8")
    pusher = replace(policies.from_gains((0, 0, 0.1, 0), rig), task="swing-up")
    with Service(folder, "--rig", file, "--plant", script.spec) as service:
        service.client.deploy(pusher, force=True)
        service.client.start()
        service.wait_for("running")
        eventually(lambda: not script.is_off())
        yield service


@pytest.mark.trial
def test_a_policy_from_the_start_waits_to_be_asked_and_then_swings_mujoco_up(swing, short_folder):
    with Service(short_folder, "--plant", MUJOCO, "--policy", swing) as service:
        status = service.client.status()
        assert (status["mode"], status["flight"], status["plant"]) == ("idle", 0, "custom")
        assert (status["policy"], status["policy_name"]) == (policies.load(swing).id, swing.name)
        service.client.start()
        eventually(lambda: abs(service.client.status()["state"][2]) < 0.1)
        replayed = replay(Recording(fetch(service.client, output=short_folder)["file"]))
    assert replayed["commands_checked"] > 0 and replayed["mismatches"] == 0


def test_a_rig_without_encoders_gets_an_estimator_and_a_plant_may_print(script, capsys):
    script.cue("read print(100_000 * 'x'); self.reading = 0.5, 0.25")
    with controller.serving(sim.load_rig("gym").changed(SLOW), plant=script.spec) as client:
        status = eventually(lambda: (now := client.status())["tick"] > 5 and now)
    assert status["state"][0] == pytest.approx(0.5, abs=0.01) and not status["fault"]
    assert script.is_closed() and 1000 * "x" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("who", "number"),
    [
        ("service", KILL),
        ("loop", KILL),
        pytest.param("all", signal.SIGINT, marks=SIGNALS),  # as Ctrl-C does
        pytest.param("all", signal.SIGTERM, marks=SIGNALS),  # as systemd does
    ],
)
def test_the_plant_is_stopped_and_closed_however_the_service_ends(
    who, number, script, short_folder
):
    with driven(script, short_folder) as service:
        front, loop = psutil.Process(service.process.pid), service.loop_process
        family = [front, loop, *loop.children()]
        for process in {"service": [front], "loop": [loop], "all": family}[who]:
            process.send_signal(number)
        eventually(lambda: all(map(gone, family)))
    assert script.is_closed()
    assert "Traceback" not in service.log.read_text()


def test_asked_to_end_it_leaves_the_motor_off_and_the_recording_whole(script, short_folder):
    with driven(script, short_folder) as service:
        assert service.end() == 0
    assert script.is_closed()
    (file,) = service.recordings.iterdir()
    assert [*Recording(file).ticks()][-1].outcome == "stopped by the service's shutdown"


def test_stop_and_status_answer_during_a_stall_and_a_failed_close_is_told(script, short_folder):
    with driven(script, short_folder) as service:
        script.cue("read time.sleep(1000)")
        assert "Scripted.read() stalled" in service.wait_for("fault")["fault"]
        assert service.client.stop()["mode"] == "fault"
        eventually(script.is_off)
        script.cue("close raise OSError('busy')")
    assert script.is_closed()
    assert "Scripted.close() raised OSError: busy" in service.log.read_text()


def test_a_plant_that_fails_at_the_start_is_stopped_and_closed(script, short_folder):
    script.cue("read self.reading = 0.0")
    serve = "serve", "--address", f"ipc://{short_folder}/service", "--plant", script.spec
    assert "gave 0.0, not two finite numbers" in cartpole(*serve, code=1).stderr
    assert script.is_closed()


def test_a_constructor_is_interrupted_when_the_service_is_killed(script, short_folder):
    script.cue("init try: time.sleep(1000)\nfinally: self.close()")
    service = Service(short_folder, "--plant", script.spec)
    try:
        eventually(script.calls)
    finally:
        service.process.kill()
        service.__exit__()
    eventually(lambda: script.calls()[-1] == "close")


def test_a_bad_policy_is_refused_before_the_plant_is_opened(script, short_folder):
    policies.from_gains((0, 0, 0, 0), sim.load_rig("pendule-pi")).save(short_folder / "limp.policy")
    serve = "serve", "--address", f"ipc://{short_folder}/service", "--plant", script.spec
    failed = cartpole(*serve, "--policy", short_folder / "limp.policy", code=1)
    assert "failed its rehearsal" in failed.stderr
    assert "cannot use" in cartpole(*serve, "--policy", __file__, code=2).stderr
    assert not script.calls()
