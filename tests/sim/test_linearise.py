import control
import numpy as np
import pytest
from scipy.io import loadmat, savemat

import sim
from harness.running import cartpole, cartpole_json


def test_the_continuous_model_is_lagrange_s():
    rig = sim.load_rig("pendule-pi")
    cart, pole = rig.cart, rig.pole
    h = pole.mass * pole.com
    inertia = np.array([[cart.mass + pole.mass, h], [h, pole.inertia]])
    forces = [[0, -cart.drag, 0, 0, rig.motor.max_force], [0, 0, h * 9.81, -pole.damping, 0]]
    model = np.hstack(sim.linearise(rig, continuous=True))
    assert model[[1, 3]] == pytest.approx(np.linalg.solve(inertia, forces), rel=1e-9)
    assert model[[0, 2]].tolist() == [[0, 1, 0, 0, 0], [0, 0, 0, 1, 0]]


def test_a_stepper_s_command_is_its_acceleration():
    rig = sim.load_rig("nema17")
    a, b = sim.linearise(rig, continuous=True)
    assert not a[1].any()
    assert b.ravel() == pytest.approx([0, 8, 0, -8 / rig.pole.length])


@pytest.mark.parametrize(
    ("name", "method"), [("pendule-pi", "zoh"), ("nema17", "zoh"), ("gym", "euler")]
)
def test_one_period_is_as_python_control_samples_it(name, method):
    rig = sim.load_rig(name)
    continuous = control.ss(*sim.linearise(rig, continuous=True), np.eye(4), 0)
    sampled = continuous.sample(rig.loop.period, method)
    a, b = sim.linearise(rig)
    assert a == pytest.approx(sampled.A, abs=1e-6)
    assert b == pytest.approx(sampled.B, abs=1e-6)


def test_the_command_writes_a_mat_file_and_replaces_no_other(tmp_path):
    model, other = tmp_path / "model.mat", tmp_path / "other.mat"
    cartpole("linearise", "--rig", "gym", "-o", model)
    told = cartpole_json("linearise", "-o", model)
    a, b = sim.linearise(sim.load_rig("pendule-pi"))
    assert (told["A"], told["B"]) == (a.tolist(), b.tolist())
    for name in ("A", "B", "A_continuous", "B_continuous"):
        assert loadmat(model)[name].tolist() == told[name]
    savemat(other, {"A": a})
    assert "left alone" in cartpole("linearise", "-o", other, code=2).stderr
