"""`move`, and `push` through the motor."""

import csv
import math
import random

import numpy as np
import pytest

import policies
import sim
from controller.errors import Refused
from controller.loop.pilots import target
from controller.recording.export import export
from controller.recording.reader import Recording
from controller.recording.replay import replay
from harness.driving import bench_of, cart_on, wired
from harness.random_rigs import random_rig
from harness.running import cartpole, cartpole_json
from tests.controller.recording.taping import Tape, rewritten


def running(policy, loop=None):
    tape = Tape(policy.rig, loop)
    tape.give(policy)
    tape.start()
    tape.until("running")
    tape.run(100)
    return tape


@pytest.mark.parametrize("rig", ["pendule-pi", "quanser-ip02", "nema17"])
def test_a_quarter_of_the_track_settles_within_2_cm_in_5_s(trained, rig):
    tape = running(trained("lspi", rig))
    for x in (tape.rig.cart.travel / 4, 0.0):
        tape.move(x)
        settled = tape.run(1000)[250:]
        assert {(tick.mode, tick.target) for tick in settled} == {("running", x)}
        assert max(abs(tick.sample.x - x) for tick in settled) < 0.02


def test_the_pace_keeps_up_a_pole_that_the_whole_step_would_drop(monkeypatch):
    hasty = policies.from_gains((12, 10, 30, 5), sim.load_rig("pendule-pi"))

    def across():
        tape = running(hasty)
        for x in (0.29, -0.29):
            if tape.loop.mode.busy:
                tape.move(x)
                tape.run(400)
        return tape.ticks[-1]

    assert across().sample.x == pytest.approx(-0.29, abs=0.02)
    monkeypatch.setattr(target, "PACE", 1000)
    monkeypatch.setattr(target, "LEASH", 1)
    assert across().outcome == "the pole fell"


def test_a_swing_uses_the_whole_track_and_then_returns_to_the_target(trained):
    tape = Tape(sim.load_rig("pendule-pi"))
    tape.give(trained("lqr", task="swing-up"))
    tape.start()
    tape.move(0.29)
    for _ in range(2):
        ticks = tape.run(1000)
        assert {tick.reference for tick in ticks if abs(tick.state[2]) > 1} == {0.0}
        assert ticks[-1].sample.x == pytest.approx(0.29, abs=0.04)
        tape.push(-3.0)
    assert not tape.loop.plant.world.impact


def test_a_target_belongs_to_one_run_and_keeps_clear_of_the_ends(trained):
    tape = running(trained())
    tape.move(0.2)
    for x in (0.4, -0.4, 20):
        with pytest.raises(Refused, match=r"too near an end.*within ±0\.293"):
            tape.move(x)
    with pytest.raises(Refused, match="belongs to the service's computer"):
        tape.move(0.1, by="someone else")
    assert tape.run(1)[0].target == 0.2
    tape.stop()
    assert tape.run(1)[0].target == 0
    for begin in (lambda: None, tape.experiment):
        begin()
        with pytest.raises(Refused, match="no run is under way"):
            tape.move(0.1)


def test_an_agent_sees_x_from_the_target(trained):
    policy, tape = trained("lspi", "quanser-ip02"), Tape(sim.load_rig("quanser-ip02"))
    tape.start_agent("balance")
    tape.move(-0.2)
    for _ in range(600):
        tick = tape.tick()
        tape.act(policy.act(tick.agent_state), tick.tick)
    assert tick.sample.x == pytest.approx(-0.2, abs=0.01)
    assert tick.agent_state[0] == pytest.approx(0, abs=0.01)


def test_a_physical_pole_is_pushed_through_the_motor_and_all_replays(tmp_path):
    rig = wired("quanser-ip02")
    with bench_of(rig, tmp_path) as bench, cart_on(bench, rig) as cart:
        cart.skip_homing()
        with pytest.raises(Refused, match="through the motor, so only while"):
            cart.orders.push(0.3)
        tape = running(policies.train("lspi", rig), cart.loop)
        for side in (1, -1):
            tape.push(0.3 * side)
            ticks = tape.run(150)
            assert side * ticks[8].sample.theta > math.radians(1)
            assert abs(ticks[-1].sample.theta) < math.radians(0.5)
        tape.move(0.1)
        tape.run(50)
        tape.push(1.0)
        tape.run(2)
        tape.stop()
        assert {(tick.u, tick.pulse) for tick in tape.run(10)} == {(0.0, None)}
    file = tape.save(tmp_path / "run.mcap", "serial")
    assert replay(Recording(file))["mismatches"] == 0
    for key in ("pulse", "reference"):
        altered = rewritten(file, tmp_path / "altered.mcap", lambda t, key=key: t | {key: 0.0})
        assert replay(Recording(altered))["mismatches"] > 10

    export(Recording(file), tmp_path / "run.csv")
    with (tmp_path / "run.csv").open() as table:
        rows = list(csv.DictReader(table))
    for key in ("target", "reference", "pulse"):
        expected = [getattr(tick, key) or 0.0 for tick in tape.ticks]
        assert np.array_equal([float(row[key]) for row in rows], expected)


def test_a_long_move_is_not_taken_for_a_frozen_pole_encoder(tmp_path):
    """At a steady speed, the pole keeps one count."""
    rig = random_rig(random.Random(2))
    with bench_of(rig, tmp_path) as bench, cart_on(bench, rig) as cart:
        cart.skip_homing()
        tape = running(policies.train("lspi", rig), cart.loop)
        for x in (0.6, -0.6, 0.6):
            tape.move(x)
            assert tape.run(round(10 / rig.loop.period))[-1].sample.x == pytest.approx(
                x, abs=0.06
            ), cart.loop.run.outcome


def test_the_command_takes_a_negative_target_and_calls_a_far_one_bad_input(service, trained):
    at = "--address", service.address
    service.run(trained())
    assert cartpole_json("move", -0.2, *at)["target"] == -0.2
    assert "too near an end" in cartpole("move", 0.41, *at, code=2).stderr
    assert "x -0.200 m" in cartpole("status", *at).stdout
