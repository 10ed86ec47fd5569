"""Steppers, potentiometers and AS5600s, from the interview to a swing-up, on the emulated rig."""

import math

import pytest

import policies
from controller.calibration import flashing, procedure
from controller.loop.modes import Mode
from controller.plants.serial.builds import build_for, build_in
from controller.plants.serial.limits import check_rig
from firmware_bridge.board import Board
from firmware_bridge.emulator.bench import Mishap
from firmware_bridge.emulator.lockstep import lockstep
from firmware_bridge.port import WrongFirmware
from harness.driving import Builder, bench_of, calibrated, cart_on, sketch, wired
from harness.mishaps import HOST_FROZEN, suffer, suffer_while_calibrating
from policies import training
from policies.algorithms.learner import make_job
from sim.arithmetic import wrap
from sim.flaws import HOBBY
from sim.rig import FALLEN
from sim.rig_file import format_rig, load_rig

STEPPER = wired("nema17", cart__travel=0.5)
POTENTIOMETER = {
    "encoders__angle": "analog",
    "encoders__counts_per_turn": 1024,
    "encoders__dead_arc": math.radians(22),
}


def swings_up(cart, rig):
    job = make_job("q-learning", rig, task="swing-up")
    cart.start(training.run(job, enough=0.98))
    cart.machine.world.impact = 0.0  # a stepper has touched an end, to check its count
    cart.ticks(round(17 / rig.loop.period))
    assert cart.loop.mode is Mode.RUNNING, cart.loop.run.outcome
    return max(abs(truth.theta) for truth in cart.truth[-100:]) < FALLEN


@pytest.mark.trial
def test_a_stepper_that_is_described_at_the_prompt_is_given_limits_that_it_keeps(tmp_path):
    pins = {"step": 2, "dir": 5, "enable": 8, "left": 9, "stop": "none"}
    true = wired(
        "nema17", ["motor"], cart__travel=0.6, motor__max_force=22.0, motor__no_load_speed=1.8,
        motor__steps_per_metre=25_000, board__pins=pins, board__switches="left",
        board__normally_open=True,
    )  # fmt: skip
    answers = {
        "Motor driver": ["step-dir"], "sensor": ["AS5600"], "Limit switches": ["left"],
        "normally open": ["maybe", "Y"],
        "driver's step": ["13", "2"], "direction": ["d5"], "enable": ["8"],
        "left limit": ["9"], "emergency": ["None"], "Mass of the cart": ["0.4"], "How far": ["0.6"],
        "Mass of the pole": ["0.07"],
    }  # fmt: skip
    with bench_of(true, tmp_path, x=0.2, flaws=HOBBY) as bench:
        calibrated(bench, tmp_path / "mine.toml", answers)
        rig, world = load_rig(tmp_path / "mine.toml"), bench.machine.world
        with cart_on(bench, rig) as cart:
            assert cart.home() == "homed"
            assert world.impact < 0.2
            assert swings_up(cart, rig)
            cart.orders.stop()
            cart.ticks(20)
            assert cart.loop.senses.x == pytest.approx(world.state.x, abs=0.005)
    assert not world.impact
    assert rig.motor.steps_per_metre == pytest.approx(25_000, rel=0.015)
    assert rig.board.motor_direction == -1
    assert rig.pole.length == pytest.approx(true.pole.length, rel=0.01)
    at_top_speed = 22.0 * (1 - rig.motor.max_speed / 1.8) / 0.47  # m/s², all that the motor has
    assert rig.motor.max_acceleration < at_top_speed / 2  # twice is in hand
    assert rig.encoders.angle_noise == pytest.approx(math.radians(0.1), rel=0.25)
    assert rig.encoders.bend_at(math.pi) == pytest.approx(HOBBY.bend_at(0.0), abs=math.radians(0.3))


@pytest.mark.trial
def test_an_l298_and_a_potentiometer_on_a_mega_swing_up_through_the_dead_arc(tmp_path):
    true = wired(
        "pendule-pi", ["pole"], board__chip="mega", board__driver="enable",
        board__pins={"in1": 22, "in2": 24, "angle": "A9"}, **POTENTIOMETER,
    )  # fmt: skip
    text = sketch(true.changed({"encoders.dead_arc": 0.0}))  # which nobody looked up
    (path := tmp_path / "rig.toml").write_text(text)
    with bench_of(true, tmp_path, seed=1, flaws=HOBBY) as bench:
        rig = calibrated(bench, path).rig
        with cart_on(bench, rig) as cart:
            assert cart.home() == "homed"
            assert swings_up(cart, rig)
            errors = [wrap(cart.ticks(1)[0].sample.theta - cart.truth[-1].theta) for _ in range(50)]
    assert abs(sum(errors) / 50) < math.radians(1)  # upright, where the missing arc would be 10°
    assert rig.encoders.dead_arc == pytest.approx(true.encoders.dead_arc, abs=math.radians(2))


@pytest.mark.parametrize(
    ("rig", "mishap", "words", "seconds"),
    [
        (STEPPER, HOST_FROZEN, "no command in time", 0.085),
        (STEPPER, Mishap.EMERGENCY_STOP, "emergency stop", 0.01),
        (STEPPER, Mishap.LOST_STEPS, "lost steps", 1.5),
        (STEPPER, Mishap.STUCK_BUS, "AS5600 did not answer", 0.1),
        (STEPPER, Mishap.NO_MAGNET, "no magnet", 0.1),
        (wired(**POTENTIOMETER), Mishap.ANGLE_WIRE, "potentiometer read one end", 0.05),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_in_a_swing_is_named_and_the_cart_stops_short(
    tmp_path, rig, mishap, words, seconds
):
    with bench_of(rig, tmp_path) as bench, cart_on(bench, rig) as cart:
        cart.skip_homing()
        cart.start(policies.train("lqr", rig, task="swing-up"))
        cart.ticks(12)
        outcome = suffer(cart, mishap)
    assert words in outcome.message
    assert outcome.seconds < seconds
    assert not outcome.impact


def test_a_stepper_homes_over_a_link_that_loses_reports(tmp_path):
    with bench_of(STEPPER, tmp_path, swing=40) as bench, cart_on(bench, STEPPER) as cart:
        bench.set_noise(0.01)
        assert cart.home() == "homed"
        assert cart.ticks(1)[0].sample.x == pytest.approx(bench.machine.truth.x, abs=0.005)
        assert cart.plant.health()["lost_reports"] > 5


@pytest.mark.parametrize("u", [1, -1])
def test_a_stepper_that_is_driven_flat_out_stops_short(tmp_path, u):
    with bench_of(STEPPER, tmp_path, flaws=HOBBY) as bench, cart_on(bench, STEPPER) as cart:
        cart.skip_homing()
        assert "could not have stopped" in cart.flat_out(u).cause
        assert 0.22 < u * bench.machine.truth.x < 0.245


@pytest.mark.parametrize("mishap", [Mishap.POLE_ENCODER, Mishap.LOST_STEPS])
def test_steps_that_the_pole_does_not_feel_are_never_sped_up_past_a_creep(tmp_path, mishap):
    true = STEPPER.changed({"motor.steps_per_metre": 5000})
    (path := tmp_path / "rig.toml").write_text(sketch(true))
    with bench_of(true, tmp_path, x=-0.24) as bench:
        bench.record_every, step, speeds = 1, bench.step, []
        bench.step = lambda: (speeds.append(abs(bench.machine.duty)), step())[1]
        outcome = suffer_while_calibrating(bench, path, mishap, 12.5)
    assert "does not feel" in outcome.message
    assert max(speeds) * true.motor.max_speed < 0.21


@pytest.mark.parametrize("seconds", [1.5, 4.0])
def test_power_that_comes_on_late_finds_a_stepper_still_creeping(tmp_path, seconds):
    true = STEPPER.changed({"motor.steps_per_metre": 5000})
    told = STEPPER.changed({"motor.steps_per_metre": 25_000})  # the jumpers have been moved since
    with bench_of(true, tmp_path, x=0.2) as bench, cart_on(bench, told) as cart:
        bench.inject(Mishap.LOST_STEPS)
        cart.orders.home()
        cart.finish(Mode.HOMING, seconds)
        bench.mend(Mishap.LOST_STEPS)
        cart.finish(Mode.HOMING)
        assert "times as far" in cart.loop.fault.cause
    assert max(abs(truth.x_dot) for truth in cart.truth) < 0.25


@pytest.mark.parametrize("powered", [True, False])
def test_a_stepper_that_has_no_power_is_not_taken_to_have_centred(tmp_path, powered):
    with bench_of(STEPPER, tmp_path, x=0.2, flaws=HOBBY) as bench, cart_on(bench, STEPPER) as cart:
        cart.skip_homing()
        cart.ticks(50)
        bench.machine.stalled = not powered
        cart.orders.experiment()
        cart.finish(Mode.HOMING)
        assert cart.plant.homed == powered


def test_an_interview_can_exchange_every_part_and_spoils_no_calibration(tmp_path):
    old = wired(
        board__driver="enable", board__pins={"pwm": 6}, motor__dead_zone=0.1, **POTENTIOMETER
    )
    (path := tmp_path / "rig.toml").write_text(before := format_rig(old))
    answers = {"Motor driver": ["A4988"], "sensor": ["as5600"]}
    with bench_of(STEPPER, tmp_path) as bench:
        builder = Builder(bench, answers)
        ask = builder.ask
        builder.ask = lambda *asked: ask(*asked) if any(builder.answers.values()) else 1 / 0
        with pytest.raises(ZeroDivisionError):  # as for Ctrl-C
            procedure.calibrate(path, Board(str(bench.cable.link), lockstep(bench)), builder)
    assert path.read_text() == before
    assert build_in(str(tmp_path / "rig-unfinished.toml")) == build_for(STEPPER)


def test_a_dead_arc_at_the_top_is_named(tmp_path):
    with bench_of(rig := wired(**POTENTIOMETER), tmp_path) as bench:
        bench.machine.mounting = math.pi - rig.encoders.dead_arc / 2
        with cart_on(bench, rig) as cart:
            assert "dead arc is where the pole stands" in cart.home()


def test_a_board_that_was_built_for_other_pins_is_refused_before_anything_moves(tmp_path):
    with (
        bench_of(wired(board__pins={"pwm": 6}), tmp_path) as bench,
        pytest.raises(WrongFirmware, match=r"it has pwm 6, not 9.*flash"),
        cart_on(bench, wired()),
    ):
        pass
    assert bench.machine.truth.x == 0


def test_an_interview_flashes_the_board_and_keeps_the_answers_if_that_fails(tmp_path, monkeypatch):
    def upload(port, build):
        raise RuntimeError(f"no upload of {build.description}")

    monkeypatch.setattr(flashing, "upload", upload)
    answers = {
        "Motor driver": ["enable"], "sensor": ["analog"], "Degrees": ["340"], "held high": ["4, 6"],
        "Mass of": ["0.4", "0.1"], "How far": ["0.6"],
    }  # fmt: skip
    with bench_of(wired(), tmp_path) as bench, pytest.raises(RuntimeError, match="high=4,6"):
        calibrated(bench, path := tmp_path / "mine.toml", answers)
    assert "dead_arc = 0.3491" in path.read_text()
    assert "travel = 0.6" in path.read_text()


@pytest.mark.parametrize(
    ("rig", "words"),
    [
        (wired("nema17", motor__steps_per_metre=80_000), "40,000; lower motor.max_speed to 0.5"),
        (wired("nema17", motor__steps_per_metre=400_000), "can make 40,000; set fewer microsteps"),
        (wired("nema17", board__chip="arduino", board__max_rate=8000), "can make 8,000"),
        (wired("quanser-ip02", board__chip="arduino", board__max_rate=30_000), "keep up with 3"),
    ],
    ids=["avr steps", "too fine to lower", "arduino steps", "arduino edges"],
)
def test_a_rig_is_held_to_its_boards_rates(rig, words):
    with pytest.raises(ValueError, match=words):
        check_rig(rig)


@pytest.mark.parametrize("steps", [5000, pytest.param(25_000, marks=pytest.mark.trial)])
def test_a_stepper_that_stands_against_an_end_stop_finds_its_scale_gently(tmp_path, steps):
    true = STEPPER.changed({"motor.steps_per_metre": steps})
    (path := tmp_path / "rig.toml").write_text(sketch(true))
    with bench_of(true, tmp_path, x=-true.cart.travel / 2, flaws=HOBBY) as bench:
        rig = calibrated(bench, path).rig
    assert rig.motor.steps_per_metre == pytest.approx(steps, rel=0.02)
    assert bench.machine.world.impact < 0.2
