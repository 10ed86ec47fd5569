import math
import re

import pytest

import policies
from controller.errors import Fault
from controller.loop.modes import Mode
from controller.loop.pilots import shake
from controller.plants.serial.plant import SerialPlant
from firmware_bridge.build import GENERIC
from firmware_bridge.emulator.bench import Mishap
from firmware_bridge.wire import Flag
from harness.driving import bench_of, cart_on, wired
from harness.mishaps import suffer_while_homing
from sim.arithmetic import wrap
from sim.rig_file import SHIPPED, load_rig

SHORT = {"cart__travel": 0.4}  # less to simulate
WRONG_DRIVER = "two-input", "pwm-dir"  # what is fitted, and what the file says


@pytest.mark.parametrize(
    ("name", "switches", "start"),
    [("pendule-pi", "both", 1), ("quanser-ip02", "none", 0.3), ("pendule-pi", "left", -1)],
)
def test_it_homes_gently_within_30_s_from_an_end_with_the_pole_swinging(
    tmp_path, name, switches, start
):
    rig = wired(name, board__switches=switches)
    x = start * rig.cart.travel / 2  # at ±1, resting on the switch
    with bench_of(rig, tmp_path, x, swing=20) as bench, cart_on(bench, rig) as cart:
        connected = bench.time
        assert cart.home() == "homed"
        assert bench.time - connected < 30
        assert cart.machine.world.impact < 0.2
        reading = cart.plant.read().reading
        truth = min(cart.truth, key=lambda t: abs(t.time - (bench.time - 0.004)))
    assert abs(truth.x) < 0.02
    assert reading.x == pytest.approx(truth.x, abs=0.003)
    assert abs(wrap(reading.theta - truth.theta)) < math.radians(0.3)


def test_a_pole_that_throws_the_cart_back_does_not_prove_a_wrong_driver(tmp_path):
    true, filed = (wired("quanser-ip02", board__driver=kind) for kind in WRONG_DRIVER)
    with bench_of(true, tmp_path, x=-0.3, swing=85, flashed=filed) as bench:
        with cart_on(bench, filed) as cart:
            assert "only one way" in cart.home()
        assert bench.machine.world.impact < 0.2


def test_a_slow_swing_is_not_taken_for_a_calm_pole_at_its_turning_point(tmp_path):
    sizes = {"cart__mass": 0.4, "cart__travel": 1.2, "pole__com": 0.7, "pole__mass": 0.35}
    true, filed = (wired("quanser-ip02", board__driver=k, **sizes) for k in WRONG_DRIVER)
    bench = bench_of(true, tmp_path, x=-0.3, swing=25, flashed=filed)
    with bench, cart_on(bench, filed) as cart:
        for _ in range(8):
            cart.orders.tick()
        cart.loop.senses.history.clear()  # as if the service had only just begun
        assert "only one way" in cart.home()


def test_the_longest_track_is_homed_within_30_s_from_the_wrong_end(tmp_path):
    rig = wired("quanser-ip02", cart__travel=2.0, board__switches="none")
    with bench_of(rig, tmp_path, x=1.0) as bench, cart_on(bench, rig) as cart:
        connected = bench.time
        assert cart.home() == "homed"
        assert bench.time - connected < 30
        assert cart.machine.world.impact < 0.2


@pytest.mark.parametrize("name", ["quanser-ip02", "nema17"])
@pytest.mark.parametrize(
    ("mishap", "words"), [(Mishap.BELT_SLIP, "belt"), (Mishap.POLE_ENCODER, "angle sensor")]
)
def test_what_fails_after_both_ends_are_found_does_not_end_homed(tmp_path, name, mishap, words):
    rig = wired(name)
    with bench_of(rig, tmp_path, x=-0.35) as bench, cart_on(bench, rig) as cart:
        cart.orders.home()
        while cart.ticks(1)[0].note != "going to the middle":
            pass
        cart.ticks(25)
        bench.inject(mishap)
        cart.finish(Mode.HOMING)
        assert words in str(cart.loop.fault)


def test_homing_again_forgets_the_old_travel(tmp_path):
    rig = wired(**SHORT)
    with bench_of(rig, tmp_path) as bench, cart_on(bench, rig) as cart:
        cart.skip_homing()
        cart.orders.home()
        while not cart.loop.senses.sample.raw["flags"] & Flag.LEFT:
            cart.ticks(1)
        cart.orders.stop()
        assert (cart.ticks(10)[-1].mode, cart.plant.homed) == ("idle", False)
        assert cart.home() == "homed"


@pytest.mark.parametrize(
    ("true", "mishap", "words"),
    [
        (wired(backward=["motor"], **SHORT), None, "wrong way.*calibrate"),
        (wired(backward=["cart"], **SHORT), None, "wrong way.*calibrate"),
        (wired(backward=["pole"], **SHORT), None, "pole swings the wrong way.*calibrate"),
        (wired(backward=["motor", "cart"], **SHORT), None, "pole swings the wrong way.*calibrate"),
        (wired(backward=["motor", "cart", "pole"], **SHORT), None, "other end.*calibrate"),
        (wired(encoders__counts_per_metre=12_000, **SHORT), None, "goes 2.* as far.*calibrate"),
        (wired(encoders__counts_per_turn=1000, **SHORT), None, "swung 0.2.* times as far"),
        (wired(board__driver="two-input", **SHORT), None, "board.driver"),
        (wired(**SHORT), Mishap.CART_ENCODER, "cart encoder that is dead"),
        (wired(**SHORT), Mishap.POLE_ENCODER, "angle sensor that is dead"),
        (wired(**SHORT), Mishap.LEFT_SWITCH, "left switch is always open"),
        (wired(**SHORT), Mishap.COMMANDS_LOST, "no command in time"),
    ],
)
def test_a_board_that_does_not_match_the_rig_file_says_what_to_do(tmp_path, true, mishap, words):
    told = wired(**SHORT)
    with bench_of(true, tmp_path, flashed=told) as bench, cart_on(bench, told) as cart:
        if mishap:
            bench.inject(mishap)
        cart.home()
        cart.ticks(3)
        assert cart.machine.duty == 0
        with pytest.raises(Fault, match=words):
            raise cart.loop.fault


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ({"cart__travel": 4.0}, "cart.travel is 0.10 times"),
        ({"encoders__counts_per_metre": 44_000}, "stands still|times as far"),
        ({"encoders__counts_per_turn": 40_960}, "swung 0.1. times as far"),
        ({"motor__max_force": 1.7}, "max_force is|could not have stopped"),
        ({"cart__mass": 7.0}, "max_force is"),
        ({"cart__drag": 120.0}, "braking is|max_force is"),
    ],
)
def test_a_number_that_is_wrong_tenfold_does_not_speed_the_creep(tmp_path, mistake, words):
    coarse = SHORT | {"encoders__counts_per_metre": 4400}  # tenfold, the edge rate is still allowed
    true, told = wired("quanser-ip02", **coarse), wired("quanser-ip02", **coarse | mistake)
    with bench_of(true, tmp_path, x=-0.17) as bench, cart_on(bench, told) as cart:
        cart.home()
        assert re.search(words, str(cart.loop.fault or cart.loop.run.outcome))
    assert bench.machine.world.impact < 0.2


@pytest.mark.parametrize(
    ("machine", "changed"),
    [
        ({}, {}),
        ({"pole__inertia": 1.16 * 0.009035}, {"pole.length": 1.16}),
        ({"motor__max_force": 0.85 * 7.81}, {"motor.max_force": 0.85}),
    ],
)
def test_a_small_change_of_the_machine_is_told(tmp_path, machine, changed):
    true = wired(**SHORT, **machine)
    with bench_of(true, tmp_path) as bench, cart_on(bench, wired(**SHORT)) as cart:
        assert cart.home() == "homed"
        assert cart.ticks(1)[0].changed == pytest.approx(changed, abs=0.03)


@pytest.mark.parametrize("seconds", [1.0, 2.5, 4.0, 5.5, 7.0, 8.5])
def test_a_cart_encoder_that_dies_is_named_and_the_cart_gets_no_faster(tmp_path, seconds):
    rig = wired("quanser-ip02", board__switches="none", **SHORT)
    with bench_of(rig, tmp_path) as bench:
        outcome = suffer_while_homing(bench, rig, Mishap.CART_ENCODER, seconds)
    assert "cart encoder" in outcome.message
    assert outcome.impact < 0.2


def test_power_that_is_switched_on_late_does_not_speed_the_creep(tmp_path, monkeypatch):
    rig = wired("quanser-ip02", board__switches="none", cart__travel=0.5)
    with bench_of(rig, tmp_path, x=-0.2) as bench, cart_on(bench, rig) as cart:
        world, advance = bench.machine.world, bench.machine.world.advance
        monkeypatch.setattr(world, "advance", lambda u, dt: advance(u * (bench.time > 2.6), dt))
        assert cart.home() == "homed"
    assert world.impact < 0.2


def test_a_pole_that_keeps_spinning_times_out(tmp_path, monkeypatch):
    monkeypatch.setattr(shake, "PATIENCE", 6.0)
    rig = wired(**SHORT)
    with bench_of(rig, tmp_path) as bench, cart_on(bench, rig) as cart:
        cart.machine.world.push(10.0)
        cart.ticks(100)
        cart.orders.home()
        while cart.loop.mode is Mode.HOMING:
            cart.machine.world.push(1.0 if cart.machine.world.state.theta_dot < 12 else 0.0)
            cart.ticks(1)
    assert "timed out" in cart.loop.run.outcome
    assert not cart.plant.homed


@pytest.mark.parametrize("flashed_for_it", [False, True])
def test_the_wrong_driver_type_is_let_go_of_before_the_cart_gets_far(tmp_path, flashed_for_it):
    told = wired(board__driver="two-input")
    with bench_of(wired(), tmp_path, flashed=told if flashed_for_it else GENERIC) as bench:
        with cart_on(bench, told) as cart:
            cart.ticks(50)
            assert not any(truth.duty for truth in cart.truth)  # whenever its power comes on
            assert "board.driver of the wrong type" in f"{cart.home()}; {cart.loop.fault}"
            cart.ticks(25)
            assert bench.machine.duty == 0
        assert max(abs(truth.x_dot) for truth in cart.truth) < 0.2


def test_a_homing_that_is_stopped_leaves_no_unproven_brake_on(tmp_path):
    rig = wired(board__driver="two-input")
    with bench_of(rig, tmp_path) as bench, cart_on(bench, rig) as cart:
        cart.orders.home()
        while not bench.machine.duty:
            cart.ticks(1)
        cart.orders.stop()
        cart.ticks(5)
        assert bench.chip.pins.first == bench.chip.pins.second == 0


def test_with_the_board_unplugged_it_starts_in_fault_and_reset_connects(tmp_path):
    with bench_of(wired(), tmp_path) as bench:
        bench.inject(Mishap.UNPLUG)
        with cart_on(bench, wired()) as cart:
            assert "there is no port" in cart.ticks(1)[0].fault
            with pytest.raises(Fault, match="there is no port"):
                cart.orders.reset()
            bench.mend(Mishap.UNPLUG)
            cart.orders.reset()
            assert cart.ticks(50)[-1].mode == "idle"


def test_the_time_that_a_board_was_unplugged_does_not_count_as_watching_its_pole(tmp_path):
    rig = wired()
    with bench_of(rig, tmp_path) as bench:
        bench.inject(Mishap.UNPLUG)
        with cart_on(bench, rig) as cart:
            cart.ticks(200)
            bench.mend(Mishap.UNPLUG)
            cart.orders.reset()
            cart.orders.home()
            first_push = next(n for n, tick in enumerate(cart.ticks(200)) if tick.u)
    assert first_push * rig.loop.period == pytest.approx(shake.SWING / 5, abs=0.1)


@pytest.mark.parametrize(
    ("rig", "words"),
    [
        (load_rig("pendule-pi"), "not calibrated.*cartpole calibrate"),
        (load_rig("pendule-pi").changed({"board.driver": "pwm-dir"}), "not calibrated"),
        (wired(encoders__counts_per_metre=200_000), "edges a second"),
        (wired(loop__period=0.0125), "whole milliseconds"),
        (wired(loop__period=0.005), "from 10 to 50"),
        (wired(loop__delay=0), "loop.delay = 1"),
        (wired(cart__drag=0, cart__friction=0), "could not brake"),
        (
            wired(cart__travel=81.4),
            "cart.travel is in m.* of a rig with a board; if it is in centim",
        ),
        (wired(cart__travel=32), "board; if it is in inches, write 0.8128"),
        (wired(gravity=32.2), "ft/s², write 9.8"),
    ],
)
def test_a_rig_that_a_board_cannot_run_is_refused(tmp_path, rig, words):
    with pytest.raises(ValueError, match=words):
        SerialPlant(rig, str(tmp_path / "absent"))


def test_every_shipped_rig_with_encoders_is_accepted(tmp_path):
    rigs = [wired(name) for name in SHIPPED if load_rig(name).encoders]
    assert len(rigs) >= 2
    assert all(SerialPlant(rig, str(tmp_path / "absent")).read().fault for rig in rigs)


def test_a_cart_that_stops_too_soon_to_be_seen_rolling_is_judged_by_its_drag(tmp_path):
    told = wired(cart__mass=2.2, cart__drag=70.0, cart__friction=20.0, motor__max_force=70.0)
    told = told.changed({"loop.period": 0.03})
    true = told.changed({"cart.mass": 6.0, "cart.drag": 40.0, "motor.max_force": 140.0})
    with bench_of(true, tmp_path) as bench, cart_on(bench, told) as cart:
        assert "motor.braking is 0." in cart.home()


def test_a_zero_that_has_gone_stale_does_not_stand_in_the_way_of_homing(tmp_path):
    rig = wired(**SHORT)
    with bench_of(rig, tmp_path) as bench, cart_on(bench, rig) as cart:
        cart.skip_homing()
        upside_down = cart.plant.track.hanging + rig.encoders.counts_per_turn / 2
        cart.plant.track = cart.plant.track._replace(hanging=upside_down)
        assert cart.home() == "homed"
        assert abs(wrap(cart.loop.senses.sample.reading.theta - cart.truth[-1].theta)) < 0.02


def test_a_small_error_in_a_steppers_count_is_put_right_at_a_switch(tmp_path):
    rig = wired("nema17", **SHORT)
    with bench_of(rig, tmp_path) as bench, cart_on(bench, rig) as cart:
        cart.home()
        track, off = cart.plant.track, 0.005 * rig.counts_per_metre
        cart.plant.track = track._replace(low=track.low + off, high=track.high + off)
        cart.start(policies.train("lqr", rig))
        assert cart.plant.track.centre == pytest.approx(track.centre, abs=off / 3)
