"""Judging controllers that are written in Python."""

import math
import threading
from pathlib import Path

import numpy as np
import pytest

import policies
import sim
from controller.user_code import load
from policies import python_controller

RIG = sim.load_rig("pendule-pi")
EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize("rig", ["pendule-pi", "gym"])
def test_a_function_meets_the_same_episodes_as_a_policy(trained, rig):
    policy, hard = trained("lqr", rig), {"episodes": 40, "spread": 0.3, "push": 0.9, "seed": 3}
    row = policy.weights[None]
    ours = policies.evaluate(lambda state: row @ state, rig=policy.rig, **hard)
    theirs = policies.evaluate(policy, **hard)
    assert ours.successes == theirs.successes
    assert ours.mean_steps == pytest.approx(theirs.mean_steps, rel=0.01)
    assert ours.rms_angle_deg == pytest.approx(theirs.rms_angle_deg, rel=0.02)
    assert rig == "gym" or 0 < ours.successes < 40


def test_a_class_is_built_for_each_episode_and_sees_it_whole_and_in_order():
    built = []

    class Idle:
        def __init__(self, rig):
            assert rig == RIG
            built.append(self)
            self.angles = []

        def act(self, state):
            self.angles.append(state.theta)
            return 0

    result = policies.evaluate(Idle, rig=RIG, episodes=5)
    assert result.endings["pole_down"] == len(built) == 5
    assert np.mean([len(each.angles) for each in built]) == result.mean_steps
    assert all(abs(np.diff(each.angles)).max() < 0.05 for each in built)


@pytest.mark.parametrize("answer", [None, math.nan, math.inf, "1", [0.1, 0.2], 1j, {}])
def test_nonsense_is_named(answer):
    with pytest.raises(ValueError, match=r"returned .* must return one finite number"):
        policies.evaluate(lambda state: answer, rig=RIG)


@pytest.mark.parametrize("error", [KeyError("gain"), SystemExit(0)])
def test_an_exception_is_named_with_its_line(error):
    def faulty(state):
        raise error

    where = rf"faulty raised {type(error).__name__}.*test_python_controller.py, line \d+"
    with pytest.raises(ValueError, match=where):
        policies.evaluate(faulty, rig=RIG)


def test_a_hang_is_named_with_its_line(monkeypatch):
    monkeypatch.setattr(python_controller, "PATIENCE", 0.1)
    released = threading.Event()
    with pytest.raises(ValueError, match=r"gave no answer.*test_python_controller.py, line \d+"):
        policies.evaluate(lambda state: released.wait(), rig=RIG)
    released.set()


def test_what_cannot_be_a_controller_is_refused():
    class NoAct:
        pass

    for code, rig, cause in (
        (NoAct, RIG, "needs a method act"),
        (NoAct(), RIG, "give the class itself"),
        (lambda state: 0.0, None, "needs a rig"),
    ):
        with pytest.raises(ValueError, match=cause):
            policies.evaluate(code, rig=rig)


@pytest.mark.parametrize("example", ["cascade_pid.py:CascadePid", "mpc.py:Mpc"])
@pytest.mark.parametrize("rig", ["pendule-pi", "quanser-ip02", "nema17"])
def test_the_examples_balance(example, rig):
    controller = load(f"{EXAMPLES}/{example}")
    result = policies.evaluate(controller, sim.load_rig(rig), episodes=4, spread=0.15, push=0.3)
    assert result.successes == 4


def test_the_mpc_example_is_the_lqr_until_a_limit_binds():
    mpc, lqr = (
        load(f"{EXAMPLES}/mpc.py:Mpc")(RIG),
        policies.train("lqr", RIG, settings={"effort": 0.2}),
    )
    assert mpc.act((0.01, -0.02, 0.01, 0.03)) == pytest.approx(lqr.act((0.01, -0.02, 0.01, 0.03)))
    assert mpc.act((0.0, 0.0, 0.2, 0.0)) == 1
