import itertools

import pytest

import policies
from controller.calibration.procedure import calibrate
from controller.calibration.verdict import verdict
from firmware_bridge.board import Board
from firmware_bridge.emulator.bench import Mishap
from firmware_bridge.emulator.lockstep import lockstep
from firmware_bridge.inputs import watch_inputs
from firmware_bridge.wire import Ask
from harness.driving import Builder, bench_of, calibrated, cart_on, sketch, wired
from harness.mishaps import suffer_while_calibrating
from sim.rig_file import format_rig, load_rig

PARTS = ("motor", "cart", "pole")
WIRINGS = [parts for n in range(4) for parts in itertools.combinations(PARTS, n)]
# No shipped rig has these constants, and no rig file is told them.
UNTOLD = {"cart__drag": 7.0, "cart__friction": 1.1, "motor__max_force": 11.0, "cart__travel": 0.5}
VARIANTS = [
    {"board__driver": "two-input"},
    {"board__switches": "left"},
    {"board__max_duty": 0.6, "encoders__counts_per_metre": 6000},
    {"board__switches": "none", "board__driver": "two-input"},
]


def assert_measured(rig, true):
    assert rig.encoders.counts_per_metre == pytest.approx(true.encoders.counts_per_metre, rel=0.01)
    assert rig.pole.length == pytest.approx(true.pole.length, rel=0.01)
    assert rig.motor.max_force == pytest.approx(true.motor.max_force, rel=0.03)
    assert rig.cart.drag == pytest.approx(true.cart.drag, rel=0.05)
    assert rig.cart.friction == pytest.approx(true.cart.friction, rel=0.1)
    assert (rig.cart.mass, rig.pole.mass) == (true.cart.mass, true.pole.mass)
    for key in (f"{part}_direction" for part in PARTS):
        assert getattr(rig.board, key) == getattr(true.board, key)


@pytest.mark.parametrize(
    "n",
    [pytest.param(n, marks=pytest.mark.trial) if len(WIRINGS[n]) == 2 else n for n in range(8)],
    ids=["+".join(parts) or "straight" for parts in WIRINGS],
)
def test_each_wiring_calibrates_homes_and_balances(tmp_path, n):
    true = wired(backward=WIRINGS[n], **UNTOLD, **VARIANTS[n % 4])
    path = tmp_path / "rig.toml"
    path.write_text(before := sketch(true) + "\n[motor]\nmax_force = 99  # a guess\n" * (n % 2))
    with bench_of(true, tmp_path, x=(n % 3 - 1) * true.cart.travel / 2) as bench:
        backup = calibrated(bench, path).backup
        assert bench.machine.world.impact < 0.2
        assert_measured(rig := load_rig(path), true)
        with cart_on(bench, rig) as cart:
            assert cart.home() == "homed"
            cart.start(policies.train("lqr", rig, seed=0))
            assert cart.ticks(200)[-1].mode == "running"
    assert backup.read_text() == before
    assert "# weighed on the kitchen scale" in path.read_text()
    assert "# by tape" in path.read_text()


def test_an_interview_makes_a_rig_file_from_nothing(tmp_path):
    true = wired(backward=["pole"], **UNTOLD)
    answers = {
        "Motor driver": ["H-bridge", " PWM-Dir "],
        "Mass of the cart": ["451", "0,451", "0.451"],
        "How far": ["nan", "0.5"],
        "Mass of the pole": ["-1", "0.05"],
        "Counts a turn": ["1000"],  # its lines, where the swing shows four times as many
    }
    with bench_of(true, tmp_path) as bench:
        done = calibrated(bench, tmp_path / "mine.toml", answers)
    rig = load_rig(tmp_path / "mine.toml")
    assert (rig.name, rig.encoders.counts_per_turn, done.backup) == ("mine", 4000, None)
    assert_measured(rig, true)
    assert rig.pole.com == pytest.approx(0.75 * true.pole.length, rel=0.01)  # taken for a rod


def test_a_kit_is_asked_only_what_differs_and_a_geared_motor_s_inertia_is_felt(tmp_path):
    true = wired(
        "wheeltec", board__pins__pwm=6, cart__mass=0.45, motor__max_force=6.0, cart__drag=7.0
    )
    with bench_of(true, tmp_path) as bench:
        builder, board = (
            Builder(bench, {"PWM": ["6"]}),
            Board(str(bench.cable.link), lockstep(bench)),
        )
        rig = calibrate(tmp_path / "kit.toml", board, builder, kit="wheeltec").rig
    assert len(builder.asked) == 1
    assert rig.cart.mass == pytest.approx(0.45, rel=0.1)
    assert rig.motor.max_force == pytest.approx(6.0, rel=0.1)


@pytest.mark.parametrize(
    ("driver", "mishap", "words"),
    [
        ("pwm-dir", Mishap.CART_ENCODER, "encoder does not count"),
        ("pwm-dir", Mishap.POLE_ENCODER, "angle sensor showed no wide"),
        ("pwm-dir", Mishap.EMERGENCY_STOP, "emergency stop"),
        ("two-input", None, "wrong type"),
    ],
)
def test_a_failure_is_named_and_leaves_the_file_and_the_motor_alone(
    tmp_path, driver, mishap, words
):
    path = tmp_path / "rig.toml"
    path.write_text(before := sketch(wired()))
    with bench_of(wired(board__driver=driver), tmp_path, flashed=wired()) as bench:
        if mishap:
            bench.inject(mishap)
        with pytest.raises(RuntimeError, match=words):
            calibrated(bench, path)
        bench.run(0.01)
        assert (bench.machine.duty, bench.machine.world.impact) == (0, 0)
    assert path.read_text() == before
    assert [file.name for file in tmp_path.iterdir()] == ["rig.toml"]


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ({"cart__travel": 1.5}, r"cart went 0\.(49|5).* cart.travel says 1.5"),
        ({"encoders__counts_per_turn": 3000}, "about 4... counts a turn"),
    ],
)
def test_the_pole_shows_up_a_wrong_number_before_the_motor_is_on(tmp_path, mistake, words):
    true = wired("quanser-ip02", cart__travel=0.5)
    (path := tmp_path / "rig.toml").write_text(
        before := sketch(wired("quanser-ip02", **{"cart__travel": 0.5} | mistake))
    )
    with bench_of(true, tmp_path, x=-0.2) as bench, pytest.raises(RuntimeError, match=words):
        bench.record = (truths := []).append
        calibrated(bench, path)
    assert not any(truth.duty for truth in truths)
    assert path.read_text() == before


def test_a_brake_that_is_full_power_to_the_true_driver_is_let_go_of(tmp_path):
    (path := tmp_path / "rig.toml").write_text(sketch(told := wired(board__driver="two-input")))
    with bench_of(wired(), tmp_path, flashed=told) as bench:
        with pytest.raises(RuntimeError, match="wrong type"):
            calibrated(bench, path)
        bench.run(0.5)
        assert (bench.machine.duty, bench.machine.world.impact) == (0, 0)


def test_a_rig_that_was_calibrated_needs_no_hand_and_has_its_swapped_motor_put_right(tmp_path):
    (path := tmp_path / "rig.toml").write_text(format_rig(wired(cart__travel=0.5)))
    with bench_of(true := wired(backward=["motor"], **UNTOLD), tmp_path, x=0.1) as bench:
        builder = Builder(bench)
        rig = calibrate(path, Board(str(bench.cable.link), lockstep(bench)), builder, ask=False).rig
    assert_measured(rig, true)
    assert not any("Step" in text for text in builder.told)
    assert "It should balance, and swing up.\nNext:\n  cartpole up" in verdict(rig, path, "COM3")


def test_a_step_that_is_done_badly_is_asked_for_again(tmp_path):
    (path := tmp_path / "rig.toml").write_text(sketch(true := wired(**UNTOLD)))
    with bench_of(true, tmp_path) as bench:
        builder, hand = Builder(bench), bench.machine.hand
        hear = hand.hear
        hand.hear = lambda ask: hear(None if ask is Ask.DROP and len(builder.told) < 6 else ask)
        rig = calibrate(path, Board(str(bench.cable.link), lockstep(bench)), builder, ask=False).rig
    assert sum(text.startswith("Step 4 of 5") for text in builder.told) == 2
    assert_measured(rig, true)


def test_a_pole_of_the_wrong_length_is_measured(tmp_path):
    (path := tmp_path / "rig.toml").write_text(sketch(true := wired(**UNTOLD)))
    path.write_text(path.read_text().replace("com = 0.401", "com = 0.0401"))
    with bench_of(true, tmp_path) as bench:
        assert_measured(calibrated(bench, path).rig, true)
    assert bench.machine.world.impact < 0.2


@pytest.mark.parametrize("seconds", [6, 22, pytest.param(24, marks=pytest.mark.trial), 25.5])
def test_a_cart_encoder_that_dies_at_any_stage_is_named(tmp_path, seconds):
    (path := tmp_path / "rig.toml").write_text(sketch(true := wired(**UNTOLD)))
    with bench_of(true, tmp_path) as bench:
        outcome = suffer_while_calibrating(bench, path, Mishap.CART_ENCODER, seconds)
    assert "encoder" in outcome.message
    assert outcome.impact < 0.2


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "lacks board.driver, cart.mass"),
        (sketch(wired()).replace('driver = "pwm-dir"', ""), "lacks board.driver;"),
        (sketch(wired()).replace("travel", "travle"), "did you mean cart.travel"),
        (sketch(wired(loop__period=0.2)), "whole milliseconds"),
        (sketch(wired(cart__travel=81.4)), "centimetres, write 0.814"),
        (sketch(wired()).replace("0.846", "846"), "millimetres, write 0.846"),
        (sketch(wired()).replace("0.451", "451"), "cart.mass is in kg.* grams, write 0.451"),
        ("cart = 3", "cart should be a table of keys"),
    ],
)
def test_a_file_that_yes_cannot_use_is_refused_before_the_port_is_opened(tmp_path, text, words):
    (tmp_path / "rig.toml").write_text(text)
    with bench_of(wired(), tmp_path) as bench, pytest.raises(ValueError, match=words):
        calibrated(bench, tmp_path / "rig.toml")
    assert bench.time == 0


def test_watching_shows_counts_and_switches_with_the_motor_off(tmp_path):
    with bench_of(wired(board__driver="two-input"), tmp_path, x=-0.423, swing=10) as bench:
        seen = list(watch_inputs(Board(str(bench.cable.link), lockstep(bench)), seconds=1))
        assert (bench.chip.pins.first, bench.chip.pins.second) == (0, 0)  # the driver is unproven
    assert (seen[0].left, seen[0].right, seen[0].emergency_stop) == ("open", "closed", "closed")
    poles = [inputs.pole for inputs in seen]
    assert max(poles) - min(poles) == pytest.approx(20 / 360 * 4000, rel=0.1)


def test_a_board_that_is_reset_as_the_power_comes_on_does_not_go_by_the_hands_counts(tmp_path):
    class Unlucky(Builder):
        def wait(self, request):
            if "power on" in request:
                bench.inject(Mishap.RESET)
                bench.run(2.0)

    (path := tmp_path / "rig.toml").write_text(sketch(wired()))
    with bench_of(wired(), tmp_path, x=0.4) as bench, pytest.raises(OSError, match="reset"):
        calibrate(path, Board(str(bench.cable.link), lockstep(bench)), Unlucky(bench))
    assert not bench.machine.world.impact
