import math

import numpy as np
import pytest

import policies
import sim
from controller.loop.modes import Mode
from harness.driving import bench_of, cart_on, wired
from policies.algorithms.rounds import ROUNDS
from sim import feasibility
from sim.rig import FALLEN

pytestmark = pytest.mark.parametrize("rig", ["pendule-pi", "quanser-ip02"])
both = pytest.mark.parametrize("algorithm", ["q-learning", "lqr"])


@pytest.mark.trial
def test_the_learned_swing_is_sure_still_and_no_slower_than_a_good_baseline(trained, rig):
    learned, baseline = (
        policies.evaluate(trained(algorithm, rig, "swing-up"), episodes=256, spread=0.15)
        for algorithm in ("q-learning", "lqr")
    )
    assert learned.success_rate >= 0.98
    assert baseline.success_rate >= 0.95
    assert learned.endings["out_of_track"] == baseline.endings["out_of_track"] == 0
    assert learned.rms_angle_deg < 0.5
    assert learned.median_rise_s <= baseline.median_rise_s


def test_an_easy_rig_takes_one_round_and_rises_early_but_no_sooner_than_its_motor_can(trained, rig):
    """Against a drag b, a force F gives at most F² / 4b watts, and those must lift the pole."""
    policy = trained("q-learning", rig, "swing-up")
    assert policy.curve["episodes"][-1] == pytest.approx(ROUNDS[0], rel=0.01)
    rig = policy.rig
    most_power = rig.motor.max_force**2 / (4 * rig.cart.drag)
    lift = rig.pole.mass * rig.gravity * rig.pole.com * (1 + math.cos(FALLEN))
    assert lift / most_power < policy.evaluation.median_rise_s < feasibility.rise_allowed(rig) / 2


def test_the_curve_begins_before_the_pole_can_be_raised(trained, rig):
    curve = trained("q-learning", rig, "swing-up").curve
    assert {len(column) for column in curve.values()} == {len(curve["episodes"])}
    assert curve["trial_success"][0] < 0.5 < curve["trial_success"][-1]
    assert curve["return"][0] < 2 * curve["return"][-1] < 0


def test_the_expected_rise_scales_as_a_pendulums_time_does(rig):
    """Froude's law: at four times the size and the same masses, each motion takes twice as long."""
    small = sim.load_rig(rig).changed({"pole.friction": 0.002})
    cart, pole = small.cart, small.pole
    large = small.changed(
        {
            "cart.travel": 4 * cart.travel,  # m
            "cart.drag": cart.drag / 2,  # kg/s
            "pole.com": 4 * pole.com,  # m
            "pole.inertia": 16 * pole.inertia,  # kg·m²
            "pole.damping": 8 * pole.damping,  # kg·m²/s
            "pole.friction": 4 * pole.friction,  # kg·m²/s²
        }
    )
    assert feasibility.rise_time(small) < math.inf
    assert feasibility.rise_time(large) == pytest.approx(2 * feasibility.rise_time(small))


@both
def test_act_alone_stays_on_the_track_and_recovers_from_knocks(trained, tmp_path, algorithm, rig):
    trained(algorithm, rig, "swing-up").save(tmp_path / "policy")
    policy = policies.load(tmp_path / "policy")
    state = np.array([0, 0, math.pi, 0])
    for knock in (0, 3, -9):  # rad/s
        state[3] += knock
        states = [state := sim.step(policy.rig, state, policy.act(state)) for _ in range(750)]
        x, _, theta, _ = abs(np.transpose(states))
        assert x.max() < policy.rig.cart.travel / 2
        assert theta.max() > math.pi / 2
        assert theta[-100:].max() < FALLEN


@both
def test_it_swings_up_and_recovers_through_the_firmware(trained, tmp_path, algorithm, rig):
    board = wired(rig)
    with bench_of(board, tmp_path) as bench, cart_on(bench, board) as cart:
        world = bench.machine.world
        cart.skip_homing()
        cart.start(trained(algorithm, rig, "swing-up"))
        for strength in (0, 6):
            world.push(strength)
            leans = [abs(tick.state[2]) for tick in cart.ticks(600)]
            assert cart.loop.mode is Mode.RUNNING, cart.loop.run.outcome
            assert max(leans) > math.pi / 2
            assert abs(world.state.theta) < FALLEN
        assert not world.impact
