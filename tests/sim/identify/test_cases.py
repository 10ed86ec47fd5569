"""Logs in the shapes that people really bring, against the values that they were made with."""

import math
from dataclasses import replace

import numpy as np
import pytest

from harness.flawed_logs import let_go, one_step
from harness.synthetic import ratios, stepped, taking
from sim import load_rig
from sim.flaws import NO_FLAWS
from sim.identify import fit
from sim.identify.report import describe
from sim.logs import read_logs

START = load_rig("quanser-ip02")
TRUE = load_rig("pendule-pi").changed(
    {"pole.com": 0.15, "pole.inertia": 0.05 * 0.15 * 0.2, "pole.mass": 0.05, "pole.damping": 1e-4}
)
LENGTH = pytest.approx(0.2, rel=0.02)


def saved(folder, **columns):
    table, header = np.transpose([*columns.values()]), ",".join(columns)
    np.savetxt(folder / "log.csv", table, "%.5f", ",", header=header, comments="")
    return [folder / "log.csv"]


def test_a_hand_on_the_pole_and_readings_that_repeat_do_not_lengthen_it():
    log = taking(let_go(TRUE, NO_FLAWS), slice(700))
    theta = log.theta.copy()
    theta[5::6] = theta[4::6][: len(theta[5::6])]
    found = fit([replace(log, theta=theta, angle_zero=None)], START)
    assert found.rig.pole.length == LENGTH
    assert "the pole is 53% shorter: 0.2 m, where it was 0.427" in describe(found)
    assert not any("bent" in note for note in found.notes)


def test_rows_from_before_the_encoder_was_zeroed_are_no_wrong_unit():
    log = stepped(TRUE, seconds=6)
    found = fit([replace(log, x=np.where(log.time < 0.5, 40.0, log.x))], START)
    assert found.rig.pole.length == LENGTH and not found.left_out


def test_angles_alone_fit_at_a_given_rate(tmp_path):
    paths = saved(tmp_path, theta=let_go(TRUE, NO_FLAWS).theta[::2])
    assert fit(read_logs(paths, {}, rate=50), START).rig.pole.length == LENGTH


@pytest.mark.parametrize(
    "rows",
    [slice(None), slice(100, 150), np.r_[100:135, 137:150]],
    ids=["with rest", "step alone", "lost rows"],
)
def test_a_step_that_no_column_holds_is_found_in_the_motion(tmp_path, rows):
    true = TRUE.changed({"cart.friction": 0.0, "pole.mass": 0.005, "pole.inertia": 1.5e-4})
    log = taking(one_step(true, NO_FLAWS), rows)
    paths = saved(tmp_path, time=log.time, x=log.x)
    found = fit(read_logs(paths, {}, step=log.u.max()), START)
    assert found.derived["top_speed"].value == pytest.approx(ratios(true)["top_speed"], rel=0.05)
    assert "loop.delay" in found.undetermined
    with pytest.raises(RuntimeError, match="--step"):
        fit(read_logs(paths, {}), START)


def test_a_pivot_that_sticks_more_in_one_log_does_not_make_it_another_pole():
    weight = TRUE.pole.mass * TRUE.pole.com * TRUE.gravity
    rigs = [TRUE.changed({"pole.friction": share * weight}) for share in (0.01, 0.02, 0.04)]
    found = fit([one_step(rig, NO_FLAWS, seed) for seed, rig in enumerate(rigs)], START)
    assert found.rig.pole.length == LENGTH and not found.left_out


@pytest.mark.parametrize("times", [1.5, 4])
def test_segments_that_show_two_poles_are_refused_and_not_averaged(times):
    longer = TRUE.changed({"pole.inertia": times * TRUE.pole.inertia})
    first, second = (taking(let_go(rig, NO_FLAWS), slice(300, 1100)) for rig in (TRUE, longer))
    both = replace(first, time=0.01 * np.arange(1600), theta=np.r_[first.theta, second.theta])
    with pytest.raises(RuntimeError, match=r"segments.* disagree"):
        fit([both], START)


def test_a_hand_that_waves_steadily_for_longer_than_the_pole_swings_is_not_taken_for_it():
    free = taking(let_go(TRUE, NO_FLAWS), slice(300, 800))
    waved = math.pi + 0.5 * np.sin(4 * 0.01 * np.arange(1000))
    log = replace(free, time=0.01 * np.arange(1500), theta=np.r_[waved, free.theta])
    with pytest.raises(RuntimeError, match=r"disagree.* 0\.2 m"):
        fit([log], START)


def test_a_potentiometer_may_stick_at_zero_in_a_dead_arc_that_the_pole_swings_through():
    log, live = taking(let_go(TRUE, NO_FLAWS, seed=4), slice(300, None)), math.radians(340)
    turned = (log.theta - math.pi - 1.0) % math.tau
    read = np.where(turned < live, np.round(turned / live * 1023), 0) * math.tau / 1024
    assert fit([replace(log, theta=read, angle_zero=None)], START).rig.pole.length == LENGTH


def test_a_moment_of_motion_determines_no_motor():
    with pytest.raises(RuntimeError, match="determine nothing"):
        fit([replace(taking(stepped(TRUE, 2), slice(30, 43)), theta=None)], START)


def test_a_log_that_needs_an_absurd_sensor_is_refused():
    log = taking(let_go(TRUE, NO_FLAWS, seed=4), slice(300, None))
    bent = log.theta + math.radians(25) * np.sin(2 * log.theta)
    with pytest.raises((ValueError, RuntimeError), match="sensor"):
        fit([replace(log, theta=bent)], START)


def test_a_cart_that_shakes_is_not_taken_for_a_noisy_sensor():
    log = stepped(TRUE, seconds=10, steady=0.02, sizes=(0.9, 1.0))
    encoders = fit([log], TRUE).rig.encoders
    assert encoders.position_noise < 1 / encoders.counts_per_metre
