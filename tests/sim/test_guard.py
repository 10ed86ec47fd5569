import math

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import sim
from sim.dynamics import State
from sim.feasibility import hindrances
from sim.guard import guard_of, sway
from sim.world import World
from tests.strategies import commands, rigs, states

GUARD = guard_of(sim.load_rig("pendule-pi"))
ON_A_BOARD = guard_of(sim.load_rig("pendule-pi").changed({"board.driver": "pwm-dir"}))
SHORT = sim.load_rig("quanser-ip02").changed({"board.driver": "pwm-dir", "cart.travel": 0.5})
CENTRE = State(0.0, 0.0, 0.0, 0.0)


@given(st.floats(), st.tuples(*[st.floats()] * 4))
def test_whatever_comes_in_a_finite_command_within_one_goes_out(u, state):
    for guard in (GUARD, ON_A_BOARD):
        assert -1 <= guard.limit(u, State(*state))[0] <= 1


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
def test_a_command_or_state_that_is_not_finite_turns_the_motor_off(bad):
    assert GUARD.limit(bad, CENTRE)[0] == 0
    for name in State._fields:
        assert GUARD.limit(0.5, CENTRE._replace(**{name: bad}))[0] == 0


@given(commands)
def test_away_from_the_ends_a_command_passes_unchanged(u):
    assert GUARD.limit(u, CENTRE) == (u, False)


@given(st.floats(-2, 2), states)
def test_what_passes_the_quick_check_is_left_alone(u, state):
    assert not GUARD.passes(u, State(*state)) or GUARD.limit(u, State(*state)) == (u, False)


def test_a_cart_at_an_end_may_leave_it():
    assert GUARD.limit(-0.5, CENTRE._replace(x=0.423)) == (-0.5, False)
    assert GUARD.limit(0.5, CENTRE._replace(x=0.423)) == (0, True)


@given(rigs(heaviest_pole=0.3), st.sampled_from([-1.0, 1.0]))
def test_full_force_toward_an_end_never_reaches_it(rig, u):
    """A heavier pole can overpower the motor of a cart that has no drag."""
    world, guard = World(rig), guard_of(rig)
    slowest = 0.8 * rig.motor.max_force / max(rig.cart.drag, rig.motor.max_force)  # m/s
    for _ in range(300 + round(rig.cart.travel / 2 / slowest / rig.loop.period)):
        world.advance(guard.limit(u, world.state)[0], rig.loop.period)
    assert world.impact == 0
    assert u * world.state.x > 0.8 * rig.cart.travel / 2


@given(rigs(), st.floats(0.1, 4), st.sampled_from([-1.0, 0.0, 1.0]))
def test_on_a_board_the_motor_may_be_cut_at_any_point_of_a_swing_up(rig, seconds, bias):
    """The command pumps the pole's energy at full force, and leans toward an end as well."""
    mass = rig.cart.mass + rig.pole.mass
    rig = rig.changed({"board.driver": "pwm-dir", "cart.drag": max(rig.cart.drag, 3 * mass)})
    assume(sway(rig) < rig.cart.travel / 4)
    world, guard = World(rig), guard_of(rig)
    for _ in range(round(seconds / rig.loop.period)):
        _, _, theta, theta_dot = state = world.state
        too_much = rig.pole.length * theta_dot**2 / 2 > rig.gravity * (1 - math.cos(theta))
        pumping = math.copysign(1.0, theta_dot * math.cos(theta) * (1 if too_much else -1))
        world.advance(guard.limit(pumping + 0.7 * bias, state)[0], rig.loop.period)
    world.advance(0.0, 5.0)
    assert world.impact == 0


@given(rigs())
def test_on_a_board_the_cart_could_always_coast_to_a_stop_on_the_track(rig):
    mass = rig.cart.mass + rig.pole.mass
    rig = rig.changed({"board.driver": "pwm-dir", "cart.drag": max(rig.cart.drag, 5 * mass)})
    world, guard = World(rig), guard_of(rig)
    for _ in range(300):
        world.advance(guard.limit(1.0, world.state)[0], rig.loop.period)
        x, speed = world.state[:2]
        resistance = rig.cart.drag * abs(speed) + 2 * rig.cart.friction
        assert mass * speed * abs(speed) <= (rig.cart.travel / 2 - x) * resistance


def hardest_blow_after_a_cut(told, braking):
    """Full force is asked for. At any tick a cut may leave only this share of the drag."""
    driven, guard, blows = World(told), guard_of(told), []
    unpowered = told.changed({"cart.drag": braking * told.cart.drag})
    for _ in range(40):
        driven.advance(guard.limit(1.0, driven.state)[0], told.loop.period)
        (coasting := World(unpowered, driven.state)).advance(0.0, 5.0)
        blows.append(coasting.impact)
    assert driven.state.x > 0.1 * told.cart.travel
    return max(blows)


def test_a_cart_that_brakes_weakly_stops_short_only_if_its_guard_is_told():
    assert hardest_blow_after_a_cut(SHORT.changed({"motor.braking": 0.3}), braking=0.3) == 0
    assert hardest_blow_after_a_cut(SHORT, braking=0.3) > 0


def test_weak_braking_is_named_where_the_track_is_too_short_for_it():
    assert not hindrances(SHORT.changed({"motor.braking": 0.9}))
    assert "brakes too weakly" in hindrances(SHORT.changed({"motor.braking": 0.1}))[0]
