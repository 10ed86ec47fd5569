"""The fault matrix: each mishap strikes a running cart."""

import pytest

from controller.errors import Fault, Refused
from controller.loop.modes import Mode
from firmware_bridge.emulator.bench import Mishap
from firmware_bridge.emulator.machine import SWITCH_INSET
from harness.driving import bench_of, cart_on, deployed, wired
from harness.mishaps import HOST_FROZEN, HOST_KILLED, suffer
from sim.guard import sway
from sim.world import Lifting

RIG = wired(board__driver="two-input")  # the type that coasts while its board resets
SILENT, SWITCH = 0.085, 0.002  # s


@pytest.fixture
def cart(tmp_path, trained):
    with bench_of(RIG, tmp_path) as bench, cart_on(bench, RIG) as cart:
        cart.skip_homing()
        cart.start(trained())
        cart.ticks(50)
        yield cart


@pytest.mark.parametrize(
    ("mishap", "within", "cause"),
    [
        (HOST_KILLED, SILENT, None),
        (HOST_FROZEN, SILENT, "no command in time"),
        (Mishap.UNPLUG, SILENT, "unplugged"),
        (Mishap.COMMANDS_LOST, SILENT, "no command in time"),
        (Mishap.REPORTS_LOST, SILENT, "gone silent"),
        (Mishap.LEFT_SWITCH, SWITCH, "left limit switch"),
        (Mishap.RIGHT_SWITCH, SWITCH, "right limit switch"),
        (Mishap.EMERGENCY_STOP, SWITCH, "emergency stop"),
        (Mishap.RESET, SWITCH, "gone silent|was reset"),
        (Mishap.HANG, 0.02, "was reset"),
        (Mishap.CART_ENCODER, 3.0, "cart's encoder|cart's count"),
        (Mishap.POLE_ENCODER, 3.0, "pole did not move"),
    ],
)
def test_the_motor_stops_in_time_and_stays_off_until_reset_and_home(cart, mishap, within, cause):
    outcome = suffer(cart, mishap)
    assert outcome.seconds <= within
    assert outcome.impact == 0
    assert outcome.furthest < RIG.cart.travel / 2 - SWITCH_INSET
    if mishap == HOST_KILLED:
        return
    assert any(words in cart.loop.fault.cause for words in cause.split("|"))

    if mishap != HOST_FROZEN:
        cart.bench.mend(mishap)
    seen = len(cart.truth)
    cart.ticks(25)
    assert cart.loop.mode is Mode.FAULT
    cart.orders.reset()
    cart.ticks(25)
    assert (cart.loop.mode, cart.plant.homed) == (Mode.IDLE, False)
    assert not any(truth.duty for truth in cart.truth[seen:])
    if mishap in (Mishap.UNPLUG, Mishap.HANG, Mishap.LEFT_SWITCH):  # the pole is swinging wildly
        assert cart.home() == "homed"
        assert abs(cart.machine.truth.x) < 0.02


def test_reset_fails_while_the_emergency_stop_is_held(cart):
    suffer(cart, Mishap.EMERGENCY_STOP)
    with pytest.raises(Fault, match="emergency stop"):
        cart.orders.reset()


def test_a_short_stall_of_the_host_is_no_fault(cart):
    cart.bench.run(0.07)
    assert cart.ticks(200)[-1].missed == 2
    assert cart.loop.mode is Mode.RUNNING


def test_a_fall_ends_the_run_still_homed_and_another_can_start(cart, trained):
    cart.machine.world.push(4.0)
    assert cart.finish(Mode.RUNNING, seconds=5) == "the pole fell"
    cart.ticks(50)
    cart.start(trained())
    assert cart.ticks(100)[-1].mode == "running"


@pytest.mark.parametrize(
    ("mishap", "within"),
    [
        (Mishap.COMMANDS_LOST, SILENT),
        (Mishap.EMERGENCY_STOP, SWITCH),
        (Mishap.CART_ENCODER, 0.5),
        (Mishap.POLE_ENCODER, 0.5),
    ],
)
def test_no_fault_ends_a_swing_up_in_a_blow(tmp_path, trained, mishap, within):
    rig = wired("quanser-ip02")
    for seconds in (0.3, 0.6, 0.9, 1.2):
        with bench_of(rig, tmp_path) as bench, cart_on(bench, rig) as cart:
            cart.skip_homing()
            cart.start(trained("lqr", "quanser-ip02", "swing-up"))
            cart.finish(Mode.RUNNING, seconds)
            outcome = suffer(cart, mishap)
        assert outcome.impact == 0
        assert outcome.seconds <= within


def test_a_cart_encoder_that_dies_on_the_way_to_the_centre_is_a_fault(tmp_path, trained):
    with bench_of(RIG, tmp_path, x=0.3) as bench, cart_on(bench, RIG) as cart:
        cart.skip_homing()
        cart.orders.deploy(deployed(trained()))
        cart.orders.start()
        cart.ticks(10)
        bench.inject(Mishap.CART_ENCODER)
        cart.finish(Mode.HOMING)
        assert "cart encoder" in cart.loop.fault.remedy
        bench.run(1.0)
        assert bench.machine.world.impact == 0


def flat_out(cart, u):
    assert "could not have stopped" in cart.flat_out(u).cause


@pytest.mark.parametrize("x", [-0.35, -0.2, 0.0, 0.15])
def test_the_boards_braking_allows_for_the_pull_of_the_pole(tmp_path, x):
    rig = wired("quanser-ip02", backward=["pole"])
    with bench_of(rig, tmp_path, x) as bench, cart_on(bench, rig) as cart:
        cart.skip_homing()
        flat_out(cart, 500 / 800)
    assert bench.machine.world.impact == 0


def test_a_model_that_is_adopted_reaches_the_board(tmp_path):
    true = wired(cart__drag=3.0)
    with bench_of(true, tmp_path, x=-0.35) as bench, cart_on(bench, wired()) as cart:
        cart.skip_homing()
        with pytest.raises(Refused, match="could not brake"):
            cart.orders.set_model(wired(cart__drag=0, cart__friction=0))
        cart.orders.set_model(true)
        flat_out(cart, 1.0)
    assert bench.machine.world.impact == 0


@pytest.mark.parametrize("name", ["pendule-pi", "quanser-ip02"])
def test_the_board_alone_stops_a_host_that_drives_flat_out_at_an_end(tmp_path, name):
    rig = wired(name, backward=["cart"])
    with bench_of(rig, tmp_path, x=-0.35) as bench, cart_on(bench, rig) as cart:
        cart.skip_homing()
        flat_out(cart, 1.0)
        assert rig.cart.travel / 2 - sway(rig) - 0.05 < max(truth.x for truth in cart.truth)
        assert cart.machine.world.impact == 0

        top_speed = (rig.motor.max_force - rig.cart.friction) / rig.cart.drag
        assert max(truth.x_dot for truth in cart.truth) > 0.95 * top_speed
        bench.machine.world.grip = Lifting()  # nothing moves while the counts are compared
        bench.machine.hand.lifts = False
        bench.run(0.1)
        moved = (cart.machine.truth.x + 0.35) * rig.encoders.counts_per_metre
        assert cart.plant.read().raw["cart"] == pytest.approx(-moved, abs=1)
        assert cart.plant.health()["cart_illegal"] == cart.plant.health()["pole_illegal"] == 0


def test_an_encoder_that_loses_counts_is_a_fault(cart):
    for _ in range(10):
        cart.bench.chip.pins.pole += 2  # both channels at once, as a spark from the motor does
        cart.bench.chip.run(5e-7)
        cart.ticks(2)
    assert "pole's encoder is losing counts" in cart.loop.fault.cause
