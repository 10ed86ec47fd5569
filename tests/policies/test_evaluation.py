import math
from dataclasses import replace

import numpy as np
import pytest

import policies
import sim
from controller.loop.clock import InstantClock
from controller.loop.modes import Mode
from controller.plants.simulated import SimulatedPlant
from controller.recording import read_log
from controller.recording.episode import record_episode
from policies.rollout import Conditions, roll_out
from sim import lanes, tasks
from sim.dynamics import State
from sim.estimator import Estimator
from sim.guard import guard_of
from sim.rng import seeded
from sim.starts import Box
from sim.world import World


@pytest.mark.parametrize("rig", ["gym", "pendule-pi"])
def test_outcomes_ignore_the_number_of_threads(trained, rig):
    policy, rough = trained("lqr", rig), Conditions(spread=0.3, push=0.8)
    task = tasks.task_of("balance", policy.rig)._replace(steps=600)
    one, three = (
        roll_out(policy.rule, policy.rig, task, rough, 1500, 7, threads=n) for n in (1, 3)
    )
    assert one.tobytes() == three.tobytes()
    assert len(set(one["squares"])) == 1500


@pytest.mark.parametrize(
    ("name", "delay"), [("gym", 0), ("gym", 2), ("quanser-ip02", 0), ("quanser-ip02", 2)]
)
def test_a_lane_moves_as_the_live_chain_does(trained, name, delay):
    policy, rig = trained("lqr", name), sim.load_rig(name).changed({"loop.delay": delay})
    still = State(0.05, 0.0, 0.05, 0.0)  # the live estimator begins by assuming no speed
    task = tasks.task_of("balance", rig)._replace(steps=40, starts=Box(still))
    task = task._replace(up_by=40)  # for the short substeps that the live plant takes
    outcome = roll_out(policy.rule, rig, task, Conditions(), 1, 3)[0]

    world, estimator, u = World(rig, task.starts.draw(seeded(3))), Estimator(rig), 0.0
    plant = SimulatedPlant(world, InstantClock())
    for _ in range(task.steps):
        state = estimator.update(plant.read().reading, u, True)
        u, _ = guard_of(rig).limit(policy.act(state), state)
        plant.write(u, Mode.RUNNING)
    plant.read()
    assert outcome["x"] == pytest.approx(world.state.x, abs=1e-9)


@pytest.mark.parametrize("rig", ["pendule-pi", "quanser-ip02"])
@pytest.mark.parametrize("conditions", [Conditions(), Conditions(0.15, 0.8), Conditions(0.8)])
def test_the_long_substeps_of_balance_change_no_score_beyond_chance(
    trained, rig, conditions, monkeypatch
):
    policy = trained("lspi", rig)
    task = tasks.task_of("balance", policy.rig)._replace(steps=1000)
    long = roll_out(policy.rule, policy.rig, task, conditions, 512, 0)
    fine = lanes.chain_of(policy.rig)
    monkeypatch.setattr(lanes, "chain_of", lambda *_, **__: fine)
    short = roll_out(policy.rule, policy.rig, task, conditions, 512, 0)
    for score in (lambda o: o["ending"] == tasks.TIME, lambda o: o["squares"] / o["steps"]):
        standard_error = math.sqrt((score(long).var() + score(short).var()) / 512)  # of the gap
        assert score(long).mean() == pytest.approx(score(short).mean(), abs=2 * standard_error)


def test_with_no_motor_the_pole_falls_in_the_time_that_physics_gives(trained):
    rig = sim.load_rig("gym").changed({"loop.integrator": "rk4", "cart.mass": 200.0})
    limp = replace(trained(), weights=np.zeros(4))
    task = tasks.task_of("balance", rig)._replace(starts=Box(State(*[0.0] * 4), 0.01))
    outcome = roll_out(limp.rule, rig, task, Conditions(), 1, 0)[0]
    seconds = math.acosh(tasks.FALLEN / 0.01) / math.sqrt(rig.gravity / rig.pole.length)
    assert (outcome["steps"], outcome["ending"]) == (math.ceil(seconds / 0.02), tasks.POLE_DOWN)


@pytest.mark.parametrize("rig", ["gym", "quanser-ip02"])
def test_a_fall_after_the_guard_brakes_counts_as_out_of_track(trained, rig):
    policy = trained("lqr", rig)
    drifting = replace(policy, weights=policy.weights * [-0.2, 1, 1, 1])
    result = policies.evaluate(drifting, episodes=100)
    assert result.endings == {"time": 0, "pole_down": 0, "out_of_track": 100}


def test_enough_unknown_lag_or_push_brings_the_pole_down(trained):
    assert policies.evaluate(trained(), episodes=32).successes == 32
    assert policies.evaluate(trained(), episodes=32, lag=8).successes == 0
    assert policies.evaluate(trained(), episodes=32, push=3).successes == 0


@pytest.mark.parametrize(
    "wrong", [{"episodes": 0}, {"spread": 15}, {"spread": math.nan}, {"seed": -1}]
)
def test_impossible_conditions_are_named(trained, wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        policies.evaluate(trained(), **wrong)


EXACT = sim.load_rig("pendule-pi").changed({"encoders": None})


@pytest.mark.parametrize("name", ["gym", "kim", "pendule-pi", "nema17", "exact"])
@pytest.mark.parametrize(
    "option", [{"spread": 0.3}, {"push": 0.5}, {"lag": 1}, {"zero_error": 0.01}, {"seed": 1}]
)
def test_every_option_tells_on_every_kind_of_rig(trained, name, option):
    policy = trained("lqr", "pendule-pi" if name == "exact" else name)
    rig = EXACT if name == "exact" else None
    plain, changed = (policies.evaluate(policy, rig, episodes=4, **each) for each in ({}, option))
    assert plain.rms_angle_deg != changed.rms_angle_deg


def test_with_no_encoders_a_wrong_zero_moves_the_cart_until_the_gains_cancel(trained, tmp_path):
    policy, error = trained("lqr", "gym"), math.radians(1)
    offset = -error * policy.weights[2] / policy.weights[0]  # at rest and upright, u is 0
    result = policies.evaluate(policy, episodes=4, zero_error=error)
    assert result.rms_final_x == pytest.approx(abs(offset), rel=1e-3)
    assert policies.evaluate(policy, episodes=4, zero_error=30 * error).successes == 0
    assert policies.evaluate(policy, episodes=4, spread=0.1).rms_final_x < 1e-6
    record_episode(file := tmp_path / "a.mcap", policy, policy.rig, Conditions(0.1, 0, 0, error), 0)
    assert read_log(file).x[-1] == pytest.approx(offset, rel=1e-3)


def test_however_short_the_period_an_idle_pole_falls_and_a_push_lands():
    rig = sim.load_rig("gym").changed({"loop.period": 5e-5})
    assert policies.from_gains([0, 0, 0, 0], rig).evaluation.successes == 0
    policy = policies.from_gains([0.3, 0.5, 5, 1], rig)
    plain, pushed = (policies.evaluate(policy, episodes=16, push=push) for push in (0, 10))
    assert plain.successes == 16 > pushed.successes
