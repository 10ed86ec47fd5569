"""Imperfect machines, through the real firmware on the emulated chip."""

import random

import numpy as np
import pytest

import policies
from controller.calibration import procedure
from controller.errors import Fault
from controller.plants.serial.builds import build_for
from firmware_bridge.board import Board
from firmware_bridge.emulator.bench import Mishap
from firmware_bridge.emulator.lockstep import lockstep
from harness.driving import Builder, bench_of, calibrated, cart_on, sketch, wired
from harness.random_rigs import edge_rate, random_build
from sim.flaws import HOBBY, Flaws

SHORT = {"cart__travel": 0.5}  # less to simulate


def calibrate(true, folder, flaws):
    (path := folder / "rig.toml").write_text(sketch(true))
    with bench_of(true, folder, flaws=flaws) as bench:
        rig = calibrated(bench, path).rig
    assert bench.machine.world.impact < 0.2
    return rig, path.read_text()


def test_a_hobby_machine_is_measured_balances_calmly_and_stops_short(tmp_path):
    true = wired("quanser-ip02", board__switches="none")
    rig, _ = calibrate(true, tmp_path, HOBBY)
    assert rig.motor.dead_zone == pytest.approx(0.15 + 0.04, abs=0.03)
    assert rig.encoders.angle_noise == pytest.approx(np.radians(0.1), rel=0.4)
    assert 0.1 < rig.motor.braking < 0.4  # below 0.27 m/s only the rail's fifth of the drag acts

    with bench_of(true, tmp_path, swing=20, flaws=HOBBY) as bench, cart_on(bench, rig) as cart:
        assert cart.home() == "homed"
        cart.start(policies.train("lspi", rig))
        ticks = cart.ticks(750)
    assert ticks[-1].mode == "running"
    assert np.degrees(np.std([truth.theta for truth in cart.truth[-700:]])) < 1
    assert np.diff([tick.u for tick in ticks]).std() < 0.1

    for told, hits in ((rig, False), (rig.changed({"motor.braking": 1.0}), True)):
        with bench_of(true, tmp_path, flaws=HOBBY) as bench, cart_on(bench, told) as cart:
            cart.skip_homing()
            cart.flat_out(1.0)
        assert bool(bench.machine.world.impact) == hits


def test_a_cart_that_stops_too_soon_to_be_seen_coasting_is_not_trusted_to_brake(tmp_path):
    true = random_build(random.Random(15008))  # friction takes a sixth of its force, at half duty
    rig, _ = calibrate(true, tmp_path, HOBBY)
    for told, hits in ((rig, False), (rig.changed({"motor.braking": 1.0}), True)):
        blows = []
        for u in (-1.0, 1.0):
            with bench_of(true, tmp_path, flaws=HOBBY) as bench, cart_on(bench, told) as cart:
                cart.skip_homing()
                cart.flat_out(u)
            blows.append(bench.machine.world.impact)
        assert any(blows) == hits


@pytest.mark.trial
def test_a_cart_that_sticks_is_not_taken_for_a_dead_encoder(tmp_path):
    rig, _ = calibrate(true := wired(cart__friction=0.8, **SHORT), tmp_path, Flaws(stiction=3))
    with bench_of(true, tmp_path, flaws=Flaws(stiction=3)) as bench, cart_on(bench, rig) as cart:
        assert cart.home() == "homed"
        cart.start(policies.train("lspi", rig))
        assert cart.ticks(1000)[-1].mode == "running", cart.loop.run.outcome


def test_calibration_puts_right_a_fine_encoder_and_a_slow_adapter(tmp_path):
    true = wired("quanser-ip02", encoders__counts_per_metre=90_000, **SHORT)
    rig, text = calibrate(true, tmp_path, Flaws(usb_latency=16))
    assert 0.9 < edge_rate(rig) / build_for(rig).limits.edges <= 1
    assert rig.motor.max_force == pytest.approx(rig.max_duty * true.motor.max_force, rel=0.03)
    assert f"max_duty = {rig.max_duty}" in text and "period = 0.025" in text
    with (
        bench_of(true, tmp_path, flaws=Flaws(usb_latency=16)) as bench,
        cart_on(bench, rig) as cart,
    ):
        lost = [tick.link["lost_commands"] for tick in cart.ticks(400)]
    assert lost[-1] == lost[5]


def test_an_adapter_that_would_lose_commands_is_named_before_anything_moves(tmp_path):
    with (
        bench_of(wired(), tmp_path, flaws=Flaws(usb_latency=16)) as bench,
        pytest.raises(Fault, match=r"holds bytes for 1[56] ms.*latency timer to 1 ms"),
        cart_on(bench, wired()),
    ):
        pass
    assert bench.machine.truth.x == 0


def test_a_dead_zone_that_is_not_there_is_named_and_does_not_speed_the_creep(tmp_path):
    true = wired("quanser-ip02", **SHORT)
    told = true.changed({"motor.dead_zone": 0.2})
    with bench_of(true, tmp_path) as bench, cart_on(bench, told) as cart:
        assert "motor.dead_zone is 0." in cart.home()
    assert bench.machine.world.impact < 0.2


@pytest.mark.trial
def test_the_cheapest_kit_calibrates_and_homes_each_time(tmp_path):
    """Wheeltec's IP570: a TB6612, a potentiometer, and no switches."""
    true = wired(
        cart__mass=0.23, cart__travel=0.396, pole__mass=0.087, pole__com=0.1975,
        pole__inertia=0.087 * 0.395**2 / 3, encoders__counts_per_metre=4164 / 0.396,
        encoders__angle="analog", encoders__counts_per_turn=1024, encoders__dead_arc=0.26,
        board__driver="enable", board__switches="none",
    )  # fmt: skip
    rig, _ = calibrate(true, tmp_path, HOBBY)
    with bench_of(true, tmp_path, flaws=HOBBY) as bench, cart_on(bench, rig) as cart:
        assert [cart.home() for _ in range(3)] == 3 * ["homed"]
    assert bench.machine.world.impact < 0.2


def when_told(bench, note, do, told):
    """Calibrate, and do something as soon as this step begins."""
    builder = Builder(bench)
    builder.tell = lambda text: (told.append(text), text == note and do())
    (path := bench.cable.link.with_name("rig.toml")).write_text(sketch(bench.machine.world.rig))
    return procedure.calibrate(path, Board(str(bench.cable.link), lockstep(bench)), builder, False)


def test_an_encoder_that_dies_while_the_motor_is_measured_is_named(tmp_path):
    told = []
    with (
        bench_of(wired("quanser-ip02", board__switches="none", **SHORT), tmp_path) as bench,
        pytest.raises(RuntimeError, match="cart encoder that is dead"),
    ):
        when_told(bench, "measuring the motor", lambda: bench.inject(Mishap.CART_ENCODER), told)
    assert told[-1] == "measuring the motor"
    assert bench.machine.world.impact < 0.2


@pytest.mark.trial
def test_an_easy_cart_on_a_slope_homes_and_pumps_with_no_cut_by_the_board(tmp_path):
    true, told = wired("quanser-ip02"), []
    with bench_of(true, tmp_path, seed=1, flaws=HOBBY) as bench:
        rig = when_told(bench, None, None, told).rig
        with cart_on(bench, rig) as cart:
            assert cart.home() == "homed"  # after it has rolled onto a switch by itself
            cart.start(policies.train("lqr", rig, task="swing-up"))
            assert cart.ticks(500)[-1].mode == "running", cart.loop.run.outcome
    assert max(abs(truth.x_dot) for truth in cart.truth[-500:]) > 0.3


@pytest.mark.parametrize("x", [-0.2, 0.2])
def test_a_cart_that_sticks_hard_homes_without_a_lurch(tmp_path, x):
    true = wired(
        cart__mass=0.58, cart__drag=4.4, cart__friction=1.4, motor__max_force=9.4, pole__mass=0.24,
        pole__com=0.3, pole__inertia=0.026, pole__damping=0.0086, encoders__counts_per_metre=2330,
        loop__period=0.025, board__switches="none", **SHORT,
    )  # fmt: skip
    told = true.changed({"cart.stiction": 3 * true.cart.friction})
    with (
        bench_of(true, tmp_path, x, swing=20, flaws=Flaws(stiction=3)) as bench,
        cart_on(bench, told) as cart,
    ):
        assert cart.home() == "homed"
    assert bench.machine.world.impact < 0.2
