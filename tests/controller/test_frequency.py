"""`move --sine`, and the frequency response."""

import math

import control
import numpy as np
import pytest

import controller
import policies
import sim
from controller import BadRequest
from controller.experiments import frequency
from controller.experiments.sine_sweep import FrequencyResponse
from controller.loop import orders
from harness.running import cartpole, cartpole_json
from tests.controller.recording.taping import Tape


def swept(policy):
    tape, rig = Tape(policy.rig), policy.rig
    tape.give(policy)
    tape.start()
    tape.until("running")
    tape.run(150)

    def move(**sine):
        tape.obey(orders.Move(x=0.0, **sine))

    model, ticks = frequency.LinearLoop.of(policy, rig), (t.values() for t in iter(tape.tick, None))
    points = [
        frequency.measure(hz, rig, model, move, ticks) for hz in frequency.usual_frequencies(rig)
    ]
    return FrequencyResponse("test", rig, model, points).values()


@pytest.mark.parametrize(
    ("algorithm", "rig", "task"),
    [("lspi", "quanser-ip02", "balance"), ("lqr", "nema17", "balance"), ("lqr", "nema17", "crane")],
)
def test_a_smooth_rig_agrees_with_python_control(trained, algorithm, rig, task):
    found = swept(policy := trained(algorithm, rig, task))
    plant = control.c2d(control.ss(*sim.linearise(rig, True, task), np.eye(4), 0), 0.02)
    k = np.array([policy.rule.gains])
    loop = control.feedback(plant, -k)[0, 0] * -k[0, 0] * control.tf([1], [1, 0], 0.02)
    theirs = loop(np.exp(1j * math.tau * 0.02 * np.array(found["hz"])))
    for whose, decibels, degrees in (("", 1.0, 5.0), ("model_", 0.01, 0.05)):
        ratio = found[f"{whose}gain"] * np.exp(1j * np.radians(found[f"{whose}phase_deg"])) / theirs
        assert abs(20 * np.log10(abs(ratio))).max() < decibels
        assert abs(np.angle(ratio, deg=True)).max() < degrees
    assert not any(found["friction"]) and max(found["hz"]) > 2


def test_on_a_sticky_rig_it_says_where_friction_has_taken_over():
    found = swept(
        policies.train("lspi", sim.load_rig("quanser-ip02").changed({"cart.friction": 1.0}))
    )
    assert found["friction"][-1]
    for n in np.flatnonzero(np.logical_not(found["friction"])):
        assert found["gain"][n] == pytest.approx(found["model_gain"][n], rel=0.12)


@pytest.mark.parametrize(("x", "amplitude", "hz"), [(0.2, 0.2, 1), (0, 0.1, 0), (0, 0.1, 25)])
def test_a_sine_that_cannot_be_followed_is_refused(x, amplitude, hz):
    with pytest.raises(BadRequest):
        Tape(sim.load_rig("pendule-pi")).obey(orders.Move(x=x, amplitude=amplitude, hz=hz))


def test_a_sine_ends_by_itself_and_its_run_is_simulated_as_it_was(trained, tmp_path):
    tape = Tape((policy := trained("lqr", "quanser-ip02")).rig)
    tape.give(policy)
    tape.start()
    tape.until("running")
    tape.obey(orders.Move(x=0.0, amplitude=0.1, hz=2.0, paced=False, seconds=2.0))
    ticks = tape.run(200)
    assert max(tick.reference for tick in ticks[:100]) > 0.099
    assert {tick.target for tick in ticks[102:]} == {0.0}
    (run,) = controller.compare({"": tape.save(tmp_path / "a.mcap")}).values()["recordings"]
    assert run["rms_u"] < 0.03


@pytest.mark.trial
def test_the_commands(service, trained, short_folder):
    at = "--address", service.address
    service.client.deploy(trained())
    found = cartpole_json("bode", "--hz", "2", "-o", short_folder / "bode.png", *at)
    assert (found["hz"], service.client.status()["mode"]) == ([2], "idle")
    service.run(trained())
    assert "triangle" in cartpole("move", "--sine", "0.1,2", *at).stdout
    cartpole("bode", "--hz", "2", "-o", short_folder / "bode.png", *at)
    assert (service.client.status()["mode"], service.client.status()["target"]) == ("running", 0)
