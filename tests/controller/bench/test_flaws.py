"""Imperfect machines, through the real firmware on the emulated chip."""

import math

import numpy as np
import pytest
from controller.calibration.braking import braking_of
from controller.plants.serial.dc_creeping import DcCreeper
from controller.plants.serial.encoder_watch import EncoderWatch
from controller.plants.serial.plumb import Pose
from controller.plants.serial.ruler import fit_swing

import policies
from controller.calibration import procedure
from controller.errors import Fault
from controller.plants.serial.builds import build_for
from controller.plants.serial.limits import edge_rate
from controller.plants.simulated import instant_loop
from firmware_bridge.board import Board
from firmware_bridge.emulator.bench import Mishap
from firmware_bridge.emulator.lockstep import lockstep
from harness.driving import Builder, bench_of, calibrated, cart_on, sketch, wired
from sim.dynamics import State
from sim.estimator import Reading
from sim.flaws import HOBBY, Flaws
from sim.world import World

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
    assert rig.motor.dead_zone == pytest.approx(0.15 + 0.04, abs=0.02)
    assert rig.encoders.angle_noise == pytest.approx(np.radians(0.1), rel=0.25)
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


def test_a_cart_that_sticks_is_not_taken_for_a_dead_encoder(tmp_path):
    rig, _ = calibrate(true := wired(cart__friction=0.8, **SHORT), tmp_path, Flaws(stiction=3))
    assert rig.cart.stiction == pytest.approx(3 * true.cart.friction, rel=0.2)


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
        assert "inside motor.dead_zone" in cart.home()
    assert max(abs(truth.x_dot) for truth in cart.truth) < 0.2


def when_told(bench, note, do, told):
    """Calibrate, and do something as soon as this step begins."""
    builder = Builder(bench)
    builder.tell = lambda text: (told.append(text), text == note and do())
    (path := bench.cable.link.with_name("rig.toml")).write_text(sketch(bench.machine.world.rig))
    return procedure.calibrate(path, Board(str(bench.cable.link), lockstep(bench)), builder, False)


def test_an_encoder_that_dies_while_stiction_is_measured_is_named(tmp_path):
    told = []
    with (
        bench_of(wired("quanser-ip02", board__switches="none", **SHORT), tmp_path) as bench,
        pytest.raises(RuntimeError, match="cart's encoder does not count"),
    ):
        when_told(bench, "measuring stiction", lambda: bench.inject(Mishap.CART_ENCODER), told)
    assert told[-1] == "measuring stiction"
    assert bench.machine.world.impact < 0.2


def test_an_easy_cart_on_a_slope_homes_and_pumps_with_no_cut_by_the_board(tmp_path):
    true, told = wired("quanser-ip02"), []
    with bench_of(true, tmp_path, seed=1, flaws=HOBBY) as bench:
        rig = when_told(bench, None, None, told).rig
        with cart_on(bench, rig) as cart:
            assert cart.home() == "homed"  # after it has rolled onto a switch by itself
            cart.start(policies.train("lqr", rig, task="swing-up"))
            assert cart.ticks(500)[-1].mode == "running", cart.loop.run.outcome
    assert max(abs(truth.x_dot) for truth in cart.truth[-500:]) > 0.3


def test_braking_that_was_never_seen_is_not_taken_for_perfect():
    loop = instant_loop(rig := wired())
    with pytest.raises(RuntimeError, match="never rolled freely"):
        braking_of([loop.tick() for _ in range(50)], rig)


def test_the_ruler_does_not_take_a_belts_stretch_for_motion():
    rig = wired(cart__friction=0.3 * wired().motor.max_force)
    world, poses, period = World(rig, flaws=Flaws(belt_hz=20)), [], rig.loop.period
    for n in range(500):
        u, (x, _, theta, _) = 0.35 * (n % 20 < 5), world.sensed()
        poses.append(Pose(n * period, x, theta % math.tau, 0, u))
        world.advance(u, period)
    assert fit_swing(poses, math.pi, rig).scale == pytest.approx(1, rel=0.1)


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


def test_a_pole_that_pauses_while_the_belt_rings_is_not_taken_for_frozen():
    """Read from a cart on a 20 Hz belt, which is turned round at 0.75 m/s."""
    rig = wired(
        cart__mass=0.4, pole__mass=0.18, pole__com=0.584, pole__inertia=0.0863, loop__period=0.025,
        encoders__counts_per_metre=74_700, encoders__counts_per_turn=2400,
    )  # fmt: skip
    xs = (-0.0313, -0.0124, 0.0067, 0.0042, 0.0068, -0.0016, -0.0069, -0.0119)
    thetas = (3.0002, 3.0290, 3.0552, 3.0762, 3.0683, 3.0683, 3.0683, 3.0683)
    watch = EncoderWatch(rig)
    for x, theta in zip(xs, thetas, strict=True):
        watch.update(Reading(x, theta, 0.0))
        assert not watch.pole_is_frozen


def test_lspi_does_not_hurry_a_cart_that_hardly_brakes():
    rig = wired(
        cart__mass=0.75, cart__drag=3.7, cart__friction=0, cart__travel=0.42, motor__max_force=7.2,
        motor__braking=0.2, pole__mass=0.033, pole__com=0.19, pole__inertia=0.0013,
        pole__damping=0.0005, loop__period=0.01,
    )  # fmt: skip
    assert policies.train("lspi", rig).evaluation.success_rate > 0.93


def test_an_encoder_that_dies_as_a_stuck_cart_is_leaned_on_is_named_in_time(tmp_path, monkeypatch):
    """In the belt's play the count moves and the cart does not, so it is soon leaned on hard."""
    rig = wired("quanser-ip02", cart__friction=2, cart__drag=6, encoders__counts_per_metre=10_000)
    told, lean = rig.changed({"cart.stiction": 4.0, "motor.dead_zone": 0.19}), DcCreeper._lean

    def lean_blind(creeper, side, stopped, most, seconds):
        if seconds > 1:
            bench.inject(Mishap.CART_ENCODER)
        return lean(creeper, side, stopped, most, seconds)

    monkeypatch.setattr(DcCreeper, "_lean", lean_blind)
    with bench_of(rig, tmp_path, flaws=HOBBY) as bench, cart_on(bench, told) as cart:
        assert "cart's encoder does not count" in cart.home()
    assert not bench.machine.world.impact


def test_friction_that_was_taken_for_a_dead_zone_may_hold_a_cart_against_its_pole():
    told = wired(
        cart__mass=1.6, cart__drag=59, cart__friction=0, cart__travel=0.66, pole__mass=0.67,
        pole__com=0.14, pole__inertia=0.017, motor__max_force=54, motor__dead_zone=0.27,
    )  # fmt: skip
    true = told.changed({"cart.friction": 50.0})
    world, watch = World(true, State(0.0, 0.0, math.pi, 18.0)), EncoderWatch(told)
    for _ in range(100):
        watch.update(Reading(0.0, world.state.theta, 0.0))
        assert not watch.cart_is_dead
        world.advance(0.0, true.loop.period)
