"""examples/standalone on the emulated Uno, with no computer."""

import math
from functools import cache

import pytest

import sim
from firmware_bridge.wire import Flag
from harness.driving import wired
from harness.standalone import Standalone, image_with
from policies.exchange.c_header.header import header_of
from sim.dynamics import State
from sim.world import Lifting

RIG = sim.load_rig("pendule-pi")
image_of = cache(image_with)


@pytest.fixture
def image(trained):
    return image_of(header_of(trained("lspi"), RIG))


def balancing(image, rig=RIG):
    cart = Standalone(image, rig, State(0.2, 0.0, math.pi, 0.0))
    cart.show_the_track()
    assert not any(truth.duty for truth in cart.run(3))
    assert any(truth.duty for truth in cart.run(2.5))
    return cart


def test_it_balances_through_a_push_in_under_half_of_each_period(image):
    cart = balancing(image)
    cart.longest_lit = 0
    cart.world.push(0.6)
    run = cart.run(10)
    assert max(abs(truth.theta) for truth in run) < math.radians(12)
    assert abs(run[-1].theta) < math.radians(1) and abs(run[-1].x) < 0.03
    assert 0.05 < cart.load < 0.5


def test_it_goes_by_the_directions_that_were_calibrated(trained):
    rig = wired(backward=("motor", "cart", "pole"), board__max_duty=0.5)
    cart = balancing(image_of(header_of(trained("lspi"), rig)), rig)
    assert abs(cart.run(3)[-1].theta) < math.radians(1)


@pytest.mark.parametrize(
    ("mishap", "within", "words"),
    [
        (Flag.EMERGENCY, 0.008, "stopped: the stop button"),
        (Flag.LEFT, 0.008, "stopped: a limit switch"),
        (Flag.RIGHT, 0.008, "stopped: a limit switch"),
        ("fall", 0.2, "stopped: the pole fell"),
        ("hang", 0.035, "slide the cart to the left switch"),
    ],
)
def test_it_stops_and_does_not_restart_for_a_pole_that_is_held_up(image, mishap, within, words):
    cart = balancing(image)
    if mishap == "fall":
        cart.world.push(5)
    elif mishap == "hang":
        cart.chip.hang()
    else:
        cart.pressed = mishap
    cart.run(within)
    cart.pressed, cart.machine.hand.lifts, cart.world.grip = 0, False, Lifting()
    assert not any(truth.duty for truth in cart.run(4))
    assert cart.said.splitlines()[-1] == words


def test_a_cart_encoder_that_dies_ends_in_a_stop_and_no_blow(image):
    cart = balancing(image)
    cart.machine.cart_encoder_works = False
    assert cart.run(4)[-1].impact == 0 and "its encoder is dead" in cart.said


def test_a_cart_encoder_that_counts_backward_never_gets_the_motor(image):
    cart = Standalone(image, wired(backward=["cart"]))
    cart.show_the_track()
    assert "stopped: the track does not measure" in cart.said


def test_a_pole_that_is_held_upright_is_not_taken_for_a_hanging_one(image):
    cart = Standalone(image, RIG)
    cart.show_the_track()
    cart.machine.hand.lifts, cart.world.grip = False, Lifting()
    cart.run(5)
    assert "stopped: the pole must hang" in cart.said


@pytest.mark.parametrize("part", ["motor", "pole"])
def test_another_part_that_is_wired_backward_ends_in_a_stop_and_no_blow(image, part):
    cart = balancing(image, wired(backward=[part]))
    assert cart.run(2)[-1].impact == 0 and "stopped" in cart.said


def test_it_does_not_compile_for_a_rig_or_a_task_that_it_cannot_serve(trained):
    rig = wired(board__driver="two-input", encoders__angle="analog", loop__delay=2)
    with pytest.raises(RuntimeError) as refusal:
        image_with(header_of(trained(task="swing-up"), rig))
    for complaint in ("one period after", "a swing-up would", "only encoders", "another driver"):
        assert complaint in str(refusal.value)
