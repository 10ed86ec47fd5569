import math
import re
from dataclasses import replace
from functools import cache

import gymnasium
import numpy as np
import pytest

from harness.flawed_logs import swung_up
from harness.synthetic import random_rig, ratios, stepped, taking
from sim import load_rig
from sim.flaws import HOBBY, Flaws
from sim.identify import fit
from sim.log import Log

TRUE, START = load_rig("pendule-pi"), load_rig("quanser-ip02")


@cache
def clean():
    return stepped(TRUE, delay=0.04)


def assert_near(found, rig, share=1.0):
    for name, tolerance in {
        "effective_length": 0.01,
        "top_speed": 0.03,
        "time_constant": 0.08,
    }.items():
        assert found.derived[name].value == pytest.approx(ratios(rig)[name], rel=share * tolerance)
    assert found.derived["dead_band"].value == pytest.approx(ratios(rig)["dead_band"], abs=0.01)


@pytest.mark.parametrize(
    ("seed", "interval", "delay", "noise"),
    [(0, 0.001, 0.013, 0), (1, 0.01, 0, 5e-4), (2, 0.02, 0.06, 1e-4), (3, 0.04, 0.02, 0)],
)
def test_a_random_rig_is_found_with_its_delay_and_its_signs(seed, interval, delay, noise):
    rig = random_rig(np.random.default_rng(seed))
    log = stepped(rig, interval=interval, delay=delay, noise=noise, seed=seed)
    angle_sign, command_sign, zero = (-1) ** seed, (-1) ** (seed // 2), math.pi * (seed % 3 == 0)
    theta = (angle_sign * log.theta + zero + 0.02) % math.tau
    found = fit([replace(log, theta=theta, u=command_sign * log.u, angle_zero=None)], START)
    assert_near(found, rig)
    assert found.derived["delay"].value == pytest.approx(delay, abs=0.002)
    assert found.rig.loop.delay == round(delay / 0.02)
    (signs,) = found.conventions
    assert (signs.angle_sign, signs.command_sign) == (angle_sign, command_sign)
    assert signs.angle_zero == ("down" if zero else "up")
    assert abs(signs.angle_offset) == pytest.approx(0.02, abs=0.003)


def test_the_stated_errors_cover_the_true_ones_and_are_still_of_use():
    scores = []
    for seed in range(4):
        found = fit([stepped(TRUE, noise=1e-3, seed=seed)], START)
        for name, true in ratios(TRUE).items():
            scores.append((found.derived[name].value - true) / found.derived[name].uncertainty)
        assert found.derived["top_speed"].uncertainty < 0.02 * ratios(TRUE)["top_speed"]
        assert found.held_out["position"].rms == pytest.approx(1e-3, rel=0.2)
    assert np.mean(np.abs(scores) < 2) >= 0.9


def test_the_scale_of_mass_comes_from_the_starting_rig():
    heavy = TRUE.changed({"cart.mass": 10 * TRUE.cart.mass, "motor.max_force": 1.0})
    found = fit([clean()], heavy)
    assert found.rig.cart.mass == heavy.cart.mass
    assert found.rig.motor.max_force == pytest.approx(10 * TRUE.motor.max_force, rel=0.02)
    assert found.rig.pole.mass == pytest.approx(10 * TRUE.pole.mass, rel=0.05)


def test_a_rig_keeps_its_board_and_its_delay_and_a_reversed_encoder_is_pointed_out():
    start = START.changed({"board.driver": "pwm-dir", "board.motor_direction": -1})
    found = fit([replace(clean(), theta=-clean().theta, command=clean().u)], start)
    assert (found.rig.board, found.rig.loop) == (start.board, start.loop)
    assert (found.rig.encoders, found.rig.cart.travel) == (start.encoders, start.cart.travel)
    assert any("loop.delay stays 1" in note for note in found.notes)
    assert any("reversed" in note for note in found.notes)


def test_gymnasiums_own_episodes_give_its_own_constants():
    env, rng, rows = gymnasium.make("CartPole-v1"), np.random.default_rng(0), []
    state, _ = env.reset(seed=0)
    for step in range(1500):
        action = int(rng.integers(2))
        rows.append((0.02 * step, state[0], state[2], 2 * action - 1))
        state, _, fell, _, _ = env.step(action)
        if fell:
            state, _ = env.reset()
    found = fit([Log("gym", *np.transpose(rows).astype(float))], load_rig("kim"))
    rig, scale = found.rig, found.rig.cart.mass / env.unwrapped.masscart
    assert rig.loop.delay == 0
    assert rig.pole.com == pytest.approx(env.unwrapped.length, rel=0.01)
    assert rig.motor.max_force == pytest.approx(scale * env.unwrapped.force_mag, rel=0.02)


def _glitched(log, rng):
    x, theta = log.x.copy(), log.theta.copy()
    x[rng.integers(len(x), size=3)], theta[rng.integers(len(x), size=3)] = 0.0, np.nan
    theta[300:330] += 0.3 * np.hanning(30)  # a hand
    return replace(log, x=x, theta=theta)


def _swapped(log, rng):
    rows = np.arange(len(log.time))
    for row in rng.integers(len(rows) - 1, size=8):
        rows[[row, row + 1]] = rows[[row + 1, row]]
    return taking(log, rows)


@pytest.mark.parametrize(
    "damage",
    [
        _glitched,
        _swapped,
        lambda log, rng: taking(log, rng.random(len(log.time)) > 0.03),
        lambda log, rng: taking(log, log.time % 3 > 0.6),
        lambda log, rng: taking(log, np.repeat(np.arange(750), rng.integers(1, 4, 750))),
        lambda log, rng: replace(log, time=log.time % 4),
    ],
    ids=["glitches", "swapped rows", "lost rows", "gaps", "repeated rows", "restarting clock"],
)
def test_a_damaged_log_gives_the_same_rig(damage):
    found = fit([damage(clean(), np.random.default_rng(0))], START)
    assert_near(found, TRUE)
    assert found.rig.loop.delay == 2


@pytest.mark.parametrize(
    ("missing", "kept", "name"),
    [("u", "motor.max_force", "effective_length"), ("theta", "pole.com", "top_speed")],
)
def test_what_a_log_cannot_show_keeps_its_value(missing, kept, name):
    found = fit([replace(clean(), **{missing: None})], START)
    table, key = kept.split(".")
    assert kept in found.undetermined
    assert found.rig.values()[table][key] == START.values()[table][key]
    assert found.derived[name].value == pytest.approx(ratios(TRUE)[name], rel=0.04)


@pytest.mark.parametrize("mass", [0.002, 0.2])
def test_a_pole_too_light_to_be_felt_keeps_its_mass_and_bends_no_other_value(mass):
    true = TRUE.changed({"pole.mass": 1e-4, "pole.inertia": 1.8e-5, "pole.damping": 1.6e-6})
    start = START.changed({"pole.mass": mass, "pole.inertia": mass / 7, "pole.damping": mass / 70})
    found = fit([stepped(true, noise=5e-4)], start)
    assert found.rig.pole.mass == mass and "pole.mass" in found.undetermined
    assert ratios(found.rig) == pytest.approx(ratios(true), rel=0.15)


@pytest.mark.parametrize("key", ["cart.friction", "pole.damping"])
def test_a_value_lost_in_the_noise_is_kept_unless_the_logs_contradict_it(key):
    table, name = key.split(".")
    log, usual = stepped(TRUE.changed({key: 0.0}), noise=1e-3), TRUE.values()[table][name]
    found = fit([log], TRUE.changed({key: usual / 1000}))
    assert key in found.undetermined and found.rig.values()[table][name] == usual / 1000
    assert fit([log], TRUE).rig.values()[table][name] < usual / 10


def test_a_pole_that_goes_round_is_not_given_up_because_the_file_has_its_length():
    rng = np.random.default_rng(5)
    rig = random_rig(rng)
    friction = rig.pole.mass * rig.pole.com * rig.gravity * rng.uniform(0, 0.01)
    rig = rig.changed({"cart.travel": 3.0, "pole.friction": friction})
    log = swung_up(rig, HOBBY.model_copy(update={"driver_drop": 0.0, "angle_bend": 3.0}), seed=5)
    theta = (rng.choice([-1, 1]) * log.theta + rng.uniform(0, math.tau)) % math.tau
    found = fit([replace(log, theta=theta, angle_zero=None)], START)
    assert found.derived["effective_length"].value == pytest.approx(rig.pole.length, rel=0.02)


def test_a_length_too_rough_to_replace_the_files_is_still_told():
    time = np.arange(80) * 0.02
    swing = 0.02 * np.cos(time * math.sqrt(9.81 / TRUE.pole.length))
    theta = np.random.default_rng(0).normal(math.pi + swing, 3e-4)
    with pytest.raises(RuntimeError, match=r"length shows only as 0\.4.* rig's 0\.451 m"):
        fit([Log("slight", time, None, theta, None)], TRUE)


def _wander(seed, size):
    bump = np.hanning(25)
    noise = np.convolve(np.random.default_rng(seed).normal(size=750), bump, "same")
    return size * noise / noise.std()


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda log: {"time": 1e3 * log.time}, "time's unit"),
        (lambda log: {"time": log.time / 1e3}, "time's unit"),
        (lambda log: {"time": log.time[::-1]}, "does not go forward"),
        (lambda log: {"x": 100 * log.x}, "position's unit"),
        (lambda log: {"x": log.x / 2}, "2 times as far"),
        (lambda log: {"x": log.x / 1.3, "command": log.u}, "1.3 times as far.*encoders' counts"),
        (lambda log: {"x": log.x / 1e3}, r"(999|1e\+03) times as far"),
        (lambda log: {"x": log.x / 100}, "check the units"),
        (lambda log: {"theta": np.degrees(log.theta)}, "units given with --angle"),
        (lambda log: {"theta": log.theta / 4}, "units given with .*--angle"),
        (lambda log: {"theta": 0.7 * log.theta, "u": None}, "bent or out of scale"),
        (lambda log: {"angle_zero": "down"}, "give --angle-zero up"),
        (lambda log: {"theta": math.pi + _wander(0, 0.3), "u": None}, "poor(?!.*unit)"),
        (lambda log: {"u": np.abs(log.u), "theta": None}, "never changes sign"),
        (lambda log: {"x": None}, "determine nothing"),
        (lambda log: {"x": 0 * log.x, "theta": 0 * log.x}, "determine nothing"),
    ],
)
def test_a_misread_or_senseless_log_is_refused(change, why):
    with pytest.raises((ValueError, RuntimeError), match=why):
        fit([replace(clean(), **change(clean()))], START)


def test_the_angle_may_have_any_zero_and_a_bend():
    log = swung_up(TRUE.changed({"cart.travel": 3.0}), Flaws(angle_bend=4), seconds=20)
    assert np.abs(log.theta[-500:]).max() < 0.2
    found = fit([replace(log, theta=(2.0 - log.theta) % math.tau, angle_zero=None)], START)
    assert_near(found, TRUE)
    upright = -2.0 + math.radians(4)  # as read, once it is counted the right way
    assert found.conventions[0].angle_offset == pytest.approx(upright + math.pi, abs=0.01)
    bend = re.search(r"out of scale, by (\S+)°", " ".join(found.notes))
    assert float(bend[1]) == pytest.approx(2 * 4, rel=0.1)


@pytest.mark.parametrize(
    ("change", "part", "kept", "name"),
    [
        ({"u": np.roll(clean().u, 300)}, "motor", "motor.max_force", "effective_length"),
        ({"theta": math.pi + _wander(0, 0.3)}, "pole", "pole.com", "top_speed"),
    ],
)
def test_a_poor_part_is_left_out_and_the_other_stands(change, part, kept, name):
    found = fit([replace(clean(), **change)], START)
    assert found.left_out[0].startswith(f"the {part} is left out: the fit is poor")
    assert kept in found.undetermined
    assert found.derived[name].value == pytest.approx(ratios(TRUE)[name], rel=0.04)


def test_a_command_that_rests_at_half_scale_is_not_taken_for_a_dead_zone():
    log = stepped(random_rig(np.random.default_rng(0)), seconds=8)
    with pytest.raises(ValueError, match="never changes sign"):
        fit([replace(log, theta=None, u=(log.u + 1) / 2)], START)


def test_logs_that_are_misread_or_of_another_pole_do_not_sink_the_rest():
    other = stepped(TRUE.changed({"pole.inertia": 1.3 * TRUE.pole.inertia}), seconds=5)
    logs = [
        replace(other, name="longer", u=None),
        replace(clean(), name="in ms", time=1e3 * clean().time),
        *(replace(taking(clean(), rows), u=None) for rows in (slice(300), slice(300, None))),
    ]
    found = fit(logs, START)
    assert found.rig.pole.length == pytest.approx(TRUE.pole.length, rel=0.01)
    assert re.search("longer shows a pole of 0.58.*in ms.*time's unit", " ".join(found.left_out))


def test_a_sign_that_the_motion_does_not_settle_is_refused():
    """Swayed at one frequency, a pole below resonance moves as a longer one above it, mirrored."""
    time, length, rate = np.arange(1500) * 0.02, 0.3, 4.5
    x = 0.01 * np.sin(rate * time)
    hanging = rate**2 * x / (9.81 - length * rate**2)
    noise = np.random.default_rng(0).normal(0, 1e-3, len(time))
    with pytest.raises(ValueError, match="sway"):
        fit([Log("sway", time, x, math.pi - hanging + noise, None)], START)
