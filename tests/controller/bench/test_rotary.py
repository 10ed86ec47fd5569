"""An arm behind our firmware, judged by where it truly goes."""

import itertools
import math
import random
import re

import pytest

import policies
from controller.calibration.scale import StepFailed
from controller.loop.modes import Mode
from firmware_bridge.emulator.bench import Mishap
from harness.driving import bench_of, calibrated, cart_on, sketch, wired
from harness.mishaps import suffer
from harness.random_rigs import random_build
from sim.drivetrain import RAIL_SHARE
from sim.flaws import HOBBY
from sim.guard import CREEP
from sim.rig import FALLEN
from sim.rig_file import load_rig

GEARED = wired(
    "qube", ["cart"], arm__stops=False, arm__drag=0.004, arm__friction=0.003, motor__max_torque=0.1
)
LIGHT = GEARED.changed(
    {"pole.mass": 20 * GEARED.pole.mass, "pole.inertia": 20 * GEARED.pole.inertia}
    | {"arm.stops": True, "arm.friction": 0.0, "arm.travel": 9.0}
)
STEPPER = wired("edukit", ["pole"])


def furthest(truths, rig, middle=0.0):
    """As a share of half the travel."""
    return max(abs(truth.x - middle) for truth in truths) / (rig.cart.travel / 2)


@pytest.mark.parametrize(
    "true",
    [GEARED, STEPPER, pytest.param(GEARED.changed({"arm.stops": True}), marks=pytest.mark.trial)],
    ids=["dc", "stepper", "with stops"],
)
def test_from_a_sketch_it_is_calibrated_homed_and_swung_up(tmp_path, true):
    (path := tmp_path / "rig.toml").write_text(sketch(true))
    with bench_of(true, tmp_path, flaws=HOBBY, seed=1) as bench:
        bench.record = (truths := []).append
        calibrated(bench, path)
        rig = load_rig(path)
        assert rig.counts_per_metre == pytest.approx(true.counts_per_metre, rel=0.04)
        assert rig.pole.length == pytest.approx(true.pole.length, rel=0.02)
        with cart_on(bench, rig) as cart:
            assert cart.home() == "homed"
            assert furthest(cart.truth[-1:], true) < 0.25
            cart.start(policies.train("q-learning", rig, task="swing-up"))
            cart.finish(Mode.RUNNING, seconds=8)
            assert cart.loop.mode is Mode.RUNNING
    assert max(abs(truth.theta) for truth in cart.truth[-50:]) < FALLEN
    assert furthest(truths + cart.truth, true) <= 1 and bench.machine.world.impact < 0.2


def test_an_interview_describes_an_arm_whose_inertia_is_then_felt(tmp_path):
    answers = {
        "What carries": ["wheel", "Rotary"],
        "From the motor's axis": ["85", "0.085"],
        "Motor driver": ["pwm-dir"],
        "Counts a turn": ["2048"],
        "Mass of the arm": ["0.06"],  # as if its motor and its encoder had none
        "Degrees that the arm": ["270"],
        "Counts in a turn of the arm": ["2048"],
        "Mass of the pole": ["0.024"],
    }
    with bench_of(GEARED, tmp_path) as bench:
        calibrated(bench, tmp_path / "rig.toml", answers)
    rig = load_rig(tmp_path / "rig.toml")
    assert (rig.arm.travel, rig.arm.stops) == (pytest.approx(math.radians(270), 1e-3), False)
    assert rig.encoders.arm_counts_per_turn == 2048
    assert rig.arm.inertia == pytest.approx(GEARED.arm.inertia, rel=0.1)
    assert rig.motor.max_torque == pytest.approx(GEARED.motor.max_torque, rel=0.1)


def test_counts_that_the_pole_disputes_are_refused_with_the_motor_off(tmp_path):
    text = sketch(GEARED).replace("[encoders]", "[encoders]\narm_counts_per_turn = 512")
    (path := tmp_path / "rig.toml").write_text(text)
    with bench_of(GEARED, tmp_path) as bench:
        bench.record = (truths := []).append
        with pytest.raises(StepFailed, match=r"arm_counts_per_turn is about 20\d\d and not 512"):
            calibrated(bench, path)
    assert not any(truth.duty for truth in truths)


@pytest.mark.parametrize(("true", "u"), [(GEARED, 1), (STEPPER, -1)], ids=["dc", "stepper"])
def test_the_board_keeps_the_travel_about_where_it_stood_when_homed(tmp_path, true, u):
    middle = -u * true.arm.length  # a radian
    with bench_of(true, tmp_path, x=middle) as bench, cart_on(bench, true) as cart:
        assert cart.home() == "homed"
        assert cart.machine.truth.x - cart.loop.senses.x == pytest.approx(middle, abs=0.002)
        assert "travel" in str(cart.flat_out(u))
    assert 0.5 < furthest(cart.truth, true, middle) < 1


def test_other_microsteps_are_refused_though_no_end_shows_them(tmp_path):
    true = STEPPER.changed({"motor.steps_per_turn": 1600})
    with bench_of(true, tmp_path) as bench, cart_on(bench, STEPPER) as cart:
        assert re.search(r"the arm goes (1\.9|2\.0)", cart.home())
        assert not cart.plant.homed and furthest(cart.truth, true) < 1


def test_a_dead_encoder_is_noticed_within_the_travel_though_the_arm_only_drifts(tmp_path):
    true = GEARED.changed({"arm.friction": 0.0})
    with bench_of(true, tmp_path) as bench, cart_on(bench, true) as cart:
        cart.skip_homing()
        cart.start(policies.train("lspi", true))
        cart.ticks(25)
        outcome = suffer(cart, Mishap.CART_ENCODER)
    assert outcome.furthest < true.cart.travel / 2 and "encoder" in outcome.message


@pytest.mark.parametrize("true", [GEARED, STEPPER], ids=["dc", "stepper"])
def test_homing_keeps_to_a_small_travel_and_leaves_the_middle_where_it_was(tmp_path, true):
    true = true.changed({"arm.travel": math.pi / 2})
    with bench_of(true, tmp_path, seed=1) as bench, cart_on(bench, true) as cart:
        for _ in range(6):
            assert cart.home() == "homed"
    assert furthest(cart.truth, true) < 1 and furthest(cart.truth[-1:], true) < 0.1


def test_homing_waits_with_the_motor_off_for_a_pole_that_throws_the_arm_about(tmp_path):
    true = GEARED.changed({"arm.travel": math.pi / 2})
    with bench_of(true, tmp_path, swing=60) as bench, cart_on(bench, true) as cart:
        cart.orders.home()
        assert any("checking" in (cart.ticks(1)[0].note or "") for _ in range(3000))
        assert max(math.pi - abs(truth.theta) for truth in cart.truth[-50:]) < math.radians(15)
        assert cart.finish(Mode.HOMING) == "homed"


def test_a_hand_may_steady_the_pole_that_homing_waits_for(tmp_path):
    true = GEARED.changed({"arm.travel": math.pi / 2})
    with bench_of(true, tmp_path, swing=60) as bench, cart_on(bench, true) as cart:
        cart.orders.home()
        for words in ("rocking", "steady it"):
            assert any(words in (cart.ticks(1)[0].note or "") for _ in range(500))
        cart.lower_the_pole()
        assert cart.finish(Mode.HOMING) == "homed" and not cart.plant.changed


def test_an_encoder_that_dies_in_homing_does_not_wind_up_the_cable(tmp_path):
    true = GEARED.changed({"arm.friction": 0.0})
    with bench_of(true, tmp_path, seed=1) as bench, cart_on(bench, true) as cart:
        cart.orders.home()
        assert any("rocking" in (cart.ticks(1)[0].note or "") for _ in range(500))
        cart.ticks(10)
        bench.inject(Mishap.CART_ENCODER)
        assert "count stands still" in cart.finish(Mode.HOMING)
        cart.ticks(150)
    assert furthest(cart.truth, true) < 0.5


def striking_when(cart, mishap, is_time):
    cart.orders.home()
    assert any(is_time(cart.ticks(1)[0]) for _ in range(3000))
    cart.bench.inject(mishap)
    outcome = cart.finish(Mode.HOMING)
    cart.ticks(150)
    return outcome


def test_wires_that_are_swapped_before_the_dashes_end_them(tmp_path):
    with bench_of(GEARED, tmp_path, seed=1) as bench, cart_on(bench, GEARED) as cart:
        told = striking_when(cart, Mishap.MOTOR_SWAPPED, lambda t: "checking" in (t.note or ""))
    assert "as its motor drove it" in told and furthest(cart.truth, GEARED) < 0.5


def test_an_encoder_that_dies_on_the_way_back_to_the_middle_is_not_pushed_against(tmp_path):
    true = GEARED.changed({"arm.friction": 0.0, "arm.drag": 0.001, "arm.length": 0.25})
    with bench_of(true, tmp_path, seed=1) as bench, cart_on(bench, true) as cart:
        usual = cart.plant.errors  # until the motor has been compared with its file
        told = striking_when(cart, Mishap.CART_ENCODER, lambda _: cart.plant.errors is not usual)
    assert told != "homed" and furthest(cart.truth, true) < 0.5


def test_a_shake_that_finds_the_encoder_dead_leaves_the_arm_no_speed(tmp_path):
    true = GEARED.changed({"arm.friction": 0.0, "arm.drag": 0.0003, "motor.max_torque": 0.03})
    (path := tmp_path / "rig.toml").write_text(sketch(true))
    with bench_of(true, tmp_path) as bench:
        truths = []

        def kill_once_driven(truth):
            if truth.duty:
                bench.inject(Mishap.CART_ENCODER)
            truths.append(truth)

        bench.record = kill_once_driven
        with pytest.raises(RuntimeError, match="count stands still"):
            calibrated(bench, path)
        bench.run(3.0)
    assert furthest(truths, true) < 1


@pytest.mark.parametrize(
    ("build", "seed"), [(27302, 27303), (27315, 27317)], ids=["at once", "after more dashes"]
)
@pytest.mark.trial
def test_a_slight_drag_is_measured_and_not_taken_for_none(tmp_path, build, seed):
    true = random_build(random.Random(build), rotary=True)
    (path := tmp_path / "rig.toml").write_text(sketch(true))
    with bench_of(true, tmp_path, flaws=HOBBY, seed=seed) as bench:
        assert calibrated(bench, path).rig.arm.drag == pytest.approx(true.arm.drag, rel=0.25)


def test_an_arm_that_could_not_be_stopped_is_refused_within_its_travel(tmp_path):
    true = GEARED.changed({"arm.friction": 0.0, "arm.drag": 1e-5})
    (path := tmp_path / "rig.toml").write_text(sketch(true))
    with bench_of(true, tmp_path, seed=1) as bench:
        bench.record = (truths := []).append
        with pytest.raises(RuntimeError, match="hardly slows"):
            calibrated(bench, path)
    assert furthest(truths, true) < 1


def test_an_arm_that_its_pole_outweighs_creeps_evenly(tmp_path):
    true = LIGHT
    with bench_of(true, tmp_path, seed=1) as bench, cart_on(bench, true) as cart:
        assert cart.home() == "homed"
    before_the_end = (t for t in cart.truth if -0.45 < t.x / true.cart.travel < -0.3)
    speeds = [-t.x_dot for t in itertools.takewhile(lambda t: t.x_dot < 0, before_the_end)]
    assert speeds == pytest.approx([CREEP] * max(len(speeds), 10), rel=0.15)


def test_homing_does_not_shake_an_arm_while_its_pole_throws_it(tmp_path):
    true = LIGHT.changed({"arm.stops": False})
    with bench_of(true, tmp_path, swing=45, seed=1) as bench, cart_on(bench, true) as cart:
        assert cart.home() == "homed"
    unpowered = list(itertools.takewhile(lambda truth: not truth.duty, cart.truth))
    speeds = [abs(truth.x_dot) for truth in unpowered]
    assert max(speeds) > CREEP > 1.5 * max(speeds[-20:])


def test_an_arm_that_was_thrown_after_its_first_end_still_creeps_to_the_other(tmp_path):
    true = random_build(random.Random(27510), rotary=True)  # 6 g at the pivot, with a 17 g pole
    (path := tmp_path / "rig.toml").write_text(sketch(true))
    with bench_of(true, tmp_path, flaws=HOBBY, seed=127510) as bench:
        with cart_on(bench, calibrated(bench, path).rig) as cart:
            assert cart.home() == "homed"
        assert bench.machine.world.impact < 0.2


@pytest.mark.parametrize("seed", [127411, 327411], ids=["one rough coast", "a push turned round"])
@pytest.mark.trial
def test_a_pole_that_throws_its_arm_misleads_no_dash(tmp_path, seed):
    true = random_build(random.Random(27411), rotary=True)
    (path := tmp_path / "rig.toml").write_text(sketch(true))
    with bench_of(true, tmp_path, flaws=HOBBY, seed=seed) as bench:
        # With no friction, and a driver that drops more than the back-EMF, only the bearing brakes.
        assert calibrated(bench, path).rig.motor.braking == pytest.approx(RAIL_SHARE, abs=0.1)


@pytest.mark.trial
def test_a_belt_that_a_heavy_pole_stretches_is_no_fault(tmp_path):
    true = random_build(random.Random(27408), rotary=True)
    (path := tmp_path / "rig.toml").write_text(sketch(true))
    with bench_of(true, tmp_path, flaws=HOBBY, seed=27408) as bench:
        rig = calibrated(bench, path).rig
        policy = policies.train("q-learning", rig, task="swing-up")
        with cart_on(bench, rig) as cart:
            assert cart.home() == "homed"
            for _ in range(8):
                cart.start(policy)
                cart.finish(Mode.RUNNING, seconds=5)
                assert cart.loop.mode is Mode.RUNNING
                cart.orders.stop()
                cart.lower_the_pole()


def test_a_stepper_that_leaves_a_stop_does_not_take_its_start_for_another(tmp_path):
    true = random_build(random.Random(27200), rotary=True)  # a short pole, and coarse full steps
    x = -0.2 * true.cart.travel
    with bench_of(true, tmp_path, x, flaws=HOBBY, seed=1) as bench, cart_on(bench, true) as cart:
        assert cart.home() == "homed"


def test_a_wrong_length_is_shown_by_the_turn_of_the_hand(tmp_path):
    (path := tmp_path / "rig.toml").write_text(sketch(GEARED).replace("0.085", "0.17"))
    refusal = r"arm.length is about 0\.0[89]\d* m and not 0.17 m"
    with bench_of(GEARED, tmp_path) as bench, pytest.raises(StepFailed, match=refusal):
        calibrated(bench, path)
