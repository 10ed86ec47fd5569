import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sim
from policies.features import tiles
from policies.features.base import greedy
from policies.features.bins import Bins
from policies.features.memo import act_in_lanes, empty_memo
from policies.features.swing import SwingTiles
from policies.features.tiles import TILINGS, Tiles
from sim import lanes
from sim.dynamics import State
from sim.jit import kernel
from sim.scales import lead, scales_of, swing_lead

RIG = sim.load_rig("pendule-pi")
SCALES = scales_of(RIG)
ACTIONS = (-1.0, 0.25, 1.0)
TILES = Tiles(scales=SCALES, counts=(3, 4, 5, 6), actions=ACTIONS)
SWING = SwingTiles(
    scales=SCALES, counts=(3, 6, 5, 2), actions=ACTIONS, speed=0.6, two_way=False, leads=(-2, 4.2)
)
LOW, HIGH = (Bins.for_rig(sim.load_rig("kim"), (-1.0, 1.0), detail) for detail in ("low", "high"))


@kernel
def encoded(rule, s):
    return rule.encode(s)


def random_rule(features):
    return features.rule(np.random.default_rng(0).normal(size=features.size))


@pytest.mark.parametrize("features", [TILES, SWING, HIGH])
@given(st.builds(State, *[st.floats() | st.floats(-4, 4)] * 4))
def test_no_state_leads_outside_the_weights(features, s):
    active = encoded(random_rule(features), s)
    assert len(set(active)) == len(active)
    assert 0 <= min(active) <= max(active) < features.size // len(features.actions)


@pytest.mark.parametrize("axis", range(4))
def test_each_step_along_an_axis_leaves_one_more_tile_behind(axis):
    step = 2 / (TILINGS * (TILES.counts[axis] - 1))

    def covering(steps):
        point = tuple(-0.99 + steps * step * (n == axis) for n in range(4))
        return set(tiles.covering(TILES.counts, tiles.cell_at(TILES.counts, point, table=0)))

    shared = [len(covering(0) & covering(steps)) for steps in range(TILINGS + 1)]
    assert shared == list(range(TILINGS, -1, -1))


def test_an_adjusted_action_gains_just_that_much_and_is_then_chosen():
    rule, s = TILES.rule(np.zeros(TILES.size)), State(0.1, 0.0, 0.02, 0.0)
    rule.gradient_step(rule.encode(s), 1, 3.0)
    assert greedy(rule, rule.encode(s)) == (1, 3.0)
    assert rule.act(s) == ACTIONS[1]


def test_lanes_act_as_the_table_does_though_their_cells_crowd_the_memo():
    rule, memo, seen = random_rule(SWING), empty_memo(), lanes.allocate(lanes.STATES)
    act, commands = kernel(act_in_lanes), np.zeros(lanes.LANES)
    batches = np.random.default_rng(0).uniform(-0.5, 0.5, (20, 4, lanes.LANES))
    for states in (*batches, *-batches):
        for name, row in zip(State._fields, states, strict=True):
            seen[name] = row
        act(rule, memo, seen, commands, lanes.LANES)
        assert commands.tolist() == [rule.act(State(*s)) for s in states.T.tolist()]


@given(st.builds(State, *[st.floats(-3, 3)] * 4))
def test_a_swing_is_its_own_mirror_image(s):
    rule = random_rule(SWING)
    assert rule.act(State(*(-value for value in s))) == -rule.act(s)


@given(st.floats(-math.pi, math.pi))
def test_a_pole_with_just_the_energy_to_reach_the_top_has_no_lead(theta):
    pole = RIG.pole
    climb = pole.mass * RIG.gravity * pole.com * (1 - math.cos(theta))
    rising = -math.copysign(math.sqrt(2 * climb / pole.inertia), theta)
    assert swing_lead(SCALES, State(0.0, 0.0, theta, rising)) == pytest.approx(0, abs=1e-7)


def test_near_upright_a_swing_has_the_lead_of_the_linear_model():
    s = State(0.1, 0.2, 0.001, -0.3)
    assert swing_lead(SCALES, s) == pytest.approx(lead(SCALES, s), abs=1e-7)


@pytest.mark.parametrize(("features", "angles"), [(LOW, 6), (HIGH, 12)])
def test_the_tables_have_the_boxes_of_kims_table_2(features, angles):
    rule = random_rule(features)
    boxes = {
        rule.encode(State(x, x_dot, math.radians(theta), math.radians(theta_dot)))[0]
        for x in (-0.81, 0.79, 0.81)
        for x_dot in (-0.51, -0.49, 0.51)
        for theta in np.arange(-11.5, 12)
        for theta_dot in (-51, 49, 51)
    }
    assert boxes == set(range(3 * 3 * angles * 3))
    assert features.size == 2 * len(boxes)
