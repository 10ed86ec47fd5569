"""The crane: carrying the hanging pole, and leaving it still."""

import math

import control
import numpy as np
import pytest

import policies
import sim
from policies.margins import analyse
from policies.rules.crane import crane_ranges
from sim.dynamics import State
from sim.sensors import sensors_of
from sim.world import World


@pytest.mark.parametrize("algorithm", ["lqr", "lspi"])
@pytest.mark.parametrize("name", ["pendule-pi", "quanser-ip02", "nema17", "wheeltec"])
def test_a_swing_of_90_degrees_is_down_to_3_within_10_s(trained, algorithm, name):
    policy = trained(algorithm, name, "crane")
    runner, sensors = policies.Runner(policy), sensors_of(policy.rig)
    world, sent, sways = World(policy.rig, State(0.0, 0.0, math.pi / 2, 0.0)), 0.0, []
    for _ in range(750):
        u = runner.step(*sensors.measure(world.state.x, world.state.theta))
        world.advance(sent, 0.02)
        sent = u
        sways.append(180 - abs(math.degrees(world.state.theta)))
    assert max(sways[500:]) < 3
    assert (runner.stopped, world.impact, policy.evaluation.success_rate) == (None, 0, 1)


def test_lspi_learns_the_gains_that_riccati_s_equation_gives(trained):
    lspi, root = trained("lspi", "quanser-ip02", "crane"), math.sqrt(0.998)  # of its discount
    a, b = sim.linearise(lspi.rig, task="crane")
    k, *_ = control.dlqr(root * a, root * b, np.diag(np.power(crane_ranges(lspi.rig), -2)), 1.0)
    assert lspi.weights == pytest.approx(-k[0], rel=0.05, abs=0.01)
    assert analyse(lspi)["stability"] == "stable"


def test_the_model_about_hanging_swings_at_the_pendulum_s_frequency():
    """Under a stepper the pivot stands still, so the frequency is √(g / L)."""
    rig = sim.load_rig("nema17").changed({"pole.damping": 0.0})
    a, b = sim.linearise(rig, continuous=True, task="crane")
    assert np.linalg.eigvals(a).imag.max() == pytest.approx(math.sqrt(9.81 / rig.pole.length))
    start, (a, b) = np.array([0.0, 0.01, -0.002, 0.003]), sim.linearise(rig, task="crane")
    hanging = np.array([0.0, 0.0, math.pi, 0.0])
    after = sim.step(rig, start + hanging, 0.01) - hanging
    assert after == pytest.approx(a @ start + 0.01 * b.ravel(), abs=1e-7)


def test_a_controller_must_both_arrive_and_calm_the_pole():
    def endings(law):
        return policies.evaluate(law, "nema17", task="crane", episodes=4).endings

    def hasty(s):
        return -10 * s.x - 2 * s.x_dot

    assert endings(lambda s: -s.x_dot)["unsettled"] == endings(hasty)["unsettled"] == 4
    assert endings(lambda s: hasty(s) - 2 * s.sway)["time"] == 4
