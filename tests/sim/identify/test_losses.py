"""The driver's dead zone, the pivot's dry friction and the sensors' noise."""

import math

import pytest

from harness.flawed_logs import experiment_on, one_step
from harness.synthetic import ratios
from sim import load_rig
from sim.flaws import HOBBY, NO_FLAWS, Flaws
from sim.identify import fit

PERFECT = load_rig("pendule-pi").changed({"board.driver": "pwm-dir"})
LOSSES = {
    "motor.dead_zone": 0.2,
    "pole.friction": 6e-4,
    "encoders.angle_noise": 0.003,
    "encoders.position_noise": 3e-4,
}


def test_each_loss_is_measured():
    found = fit([experiment_on(PERFECT.changed(LOSSES), NO_FLAWS, PERFECT)], PERFECT)
    assert {key: found.changes[key] for key in LOSSES} == pytest.approx(LOSSES, rel=0.2)


def test_a_perfect_machine_is_given_none_and_loses_those_of_its_file():
    log = experiment_on(PERFECT, NO_FLAWS)
    assert not LOSSES.keys() & fit([log], PERFECT).changes.keys()
    changes = fit([log], PERFECT.changed(LOSSES)).changes
    assert [changes[key] for key in LOSSES] == [0, 0, 0, 0]


@pytest.mark.parametrize(("flaws", "duty"), [(HOBBY, 1.0), (Flaws(driver_drop=0.3), 0.5)])
def test_a_drivers_loss_is_not_taken_for_friction(flaws, duty):
    true = PERFECT.changed({"board.max_duty": duty})
    found = fit([experiment_on(true, flaws)], true).rig
    lost = (flaws.driver_drop + flaws.pulse_loss) / duty
    assert found.motor.dead_zone == pytest.approx(lost, abs=0.02)
    assert found.cart.friction == pytest.approx(true.cart.friction, rel=0.25)
    top_speed = (1 - lost) * ratios(true)["top_speed"]
    assert ratios(found)["top_speed"] == pytest.approx(top_speed, rel=0.05)
    assert math.degrees(found.encoders.angle_noise) == pytest.approx(flaws.angle_noise, rel=0.2)
    assert found.encoders.position_noise == 0


def test_one_step_cannot_tell_force_from_dead_zone_and_the_stated_error_allows_for_that():
    true = PERFECT.changed({"motor.dead_zone": 0.3})
    speed, error, _ = fit([one_step(true, NO_FLAWS)], PERFECT).derived["top_speed"]
    assert speed == pytest.approx(ratios(true)["top_speed"], abs=2 * error)


def test_noise_that_hides_in_a_potentiometers_rounding_is_not_taken_from_its_file():
    analog = PERFECT.changed({"encoders.angle": "analog"})  # a count is 0.35°
    noisy = analog.changed({"encoders.angle_noise": math.radians(0.1)})
    found = fit([log := experiment_on(noisy, NO_FLAWS)], noisy)
    assert math.degrees(found.rig.encoders.angle_noise) == pytest.approx(0.1, rel=0.3)
    overstated = analog.changed({"encoders.angle_noise": math.radians(0.5)})
    assert math.degrees(fit([log], overstated).rig.encoders.angle_noise) < 0.15
