"""Franco Fusco's logs of his pendule_pi, against the values that he published for it."""

from pathlib import Path

import numpy as np
import pytest

import policies
from sim import load_rig
from sim.identify import fit
from sim.logs import read_logs

FOLDER = Path(__file__).parents[4] / "shared" / "recordings" / "pendule-pi"
CART = {"position": "position", "command": "pwm:255"}
LENGTH, TOP_SPEED, DEAD_BAND = 0.451, 0.633, 0.063

pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason=f"the logs are not in {FOLDER}")


def fitted(name, **columns):
    logs = read_logs([FOLDER / name], {"time": "time_us:us", **columns})
    return fit(logs, load_rig("quanser-ip02"))


def test_steps_give_a_rig_whose_policy_balances_the_published_one():
    found = fitted("steps_with_angle.csv", angle="angle", **CART)
    assert found.derived["effective_length"].value == pytest.approx(LENGTH, rel=0.02)
    assert found.derived["top_speed"].value == pytest.approx(TOP_SPEED, rel=0.05)
    assert found.derived["dead_band"].value == pytest.approx(DEAD_BAND, rel=0.2)
    (signs,) = found.conventions
    assert (signs.angle_zero, signs.angle_sign, signs.command_sign) == ("down", -1, 1)
    policy = policies.train("lspi", found.rig, seed=0)
    assert policies.evaluate(policy, load_rig("pendule-pi"), episodes=200).success_rate >= 0.99


@pytest.mark.trial
def test_the_steps_do_not_show_the_poles_mass_so_it_is_kept():
    logs = read_logs([FOLDER / "steps_with_angle.csv"], {"time": "time_us", "command": "pwm:255"})
    found = fit(logs, published := load_rig("pendule-pi"))
    assert found.rig.pole.mass == published.pole.mass and "pole.mass" in found.undetermined
    # His pivot has viscous friction alone. Dry friction takes as much from a swing as this would:
    fastest = np.sqrt(2) * np.std(np.diff(logs[0].theta) / np.diff(logs[0].time))
    damping = found.rig.pole.damping + 4 / np.pi * found.rig.pole.friction / fastest
    assert damping == pytest.approx(published.pole.damping, rel=0.3)
    assert found.rig.motor.max_force == pytest.approx(published.motor.max_force, rel=0.1)


def test_a_free_swing_gives_the_pole():
    found = fitted("free_swing.csv", angle="angle:4000")
    assert found.derived["effective_length"].value == pytest.approx(LENGTH, rel=0.02)
    assert found.conventions[0].angle_sign is None


def test_with_no_command_logged_only_the_pole_is_fitted():
    found = fitted("joystick.csv", angle="angle", **CART)
    assert found.derived["effective_length"].value == pytest.approx(LENGTH, rel=0.02)
    assert found.rig.motor == load_rig("quanser-ip02").motor
    assert "the motor cannot be fitted, since the command is zero" in found.notes[0]
