import math

import pytest

import sim
from sim.dynamics import State
from sim.world import Lifting, World

RIG = sim.load_rig("pendule-pi")


def test_an_end_stop_halts_a_cart_that_arrives_at_top_speed():
    world = World(RIG)
    for _ in range(100):
        world.advance(1.0, 0.02)
    assert world.state[:2] == (RIG.cart.travel / 2, 0)
    top_speed = (RIG.motor.max_force - RIG.cart.friction) / RIG.cart.drag
    assert world.impact == pytest.approx(top_speed, rel=0.02)


def test_a_point_mass_keeps_its_speed_when_the_cart_under_it_hits_a_stop():
    rig = sim.load_rig("gym").changed({"pole.inertia": 0.1 * 0.5**2})
    world = World(rig, State(2.4, 1.0, 0.0, 0.0))
    world.advance(0.0, 1e-6)
    assert world.state.theta_dot * rig.pole.com == pytest.approx(1.0, rel=1e-4)


def test_the_hand_raises_the_pole_and_holds_it_still():
    world = World(RIG)
    world.grip = Lifting()
    for _ in range(150):
        world.advance(0.0, 0.02)
    assert world.state == pytest.approx((0, 0, 0, 0), abs=math.radians(0.01))
