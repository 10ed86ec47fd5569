"""Poles and margins, against python-control and against the simulator itself."""

import math
import random
from collections import deque
from dataclasses import replace
from pathlib import Path

import control
import numpy as np
import pytest

import policies
import sim
from harness.random_rigs import random_rig
from harness.running import cartpole, cartpole_json
from policies.algorithms.lqr import regulator
from policies.margins import analyse
from policies.policy import Policy
from policies.rules.gains import Gains
from sim.dynamics import FINE
from sim.estimator import Estimator, Reading

SAMPLES = Path(__file__).parent / "samples"
SMOOTH = {"cart.friction": 0.0, "pole.friction": 0.0}
RIGS = {
    **{name: sim.load_rig(name) for name in ("pendule-pi", "nema17", "gym")},
    "no delay": sim.load_rig("quanser-ip02").changed({"loop.delay": 0}),
    "long delay": sim.load_rig("quanser-ip02").changed({"loop.delay": 3}),
    "exact, delayed": sim.load_rig("kim").changed({"loop.delay": 2}),
    **{f"random {seed}": random_rig(random.Random(seed)) for seed in range(3)},
}


def lqr(rig):
    return Policy("lqr", "balance", rig, Gains(), regulator(rig, effort=1.0))


def loop_in_python_control(policy):
    """L(z), from python-control's own linearisation of the estimator that the service runs."""
    rig = policy.rig.changed(SMOOTH)
    estimator, period, delay = Estimator(rig), rig.loop.period, rig.loop.delay

    def tick(memory, s):
        *remembered, last_u = memory
        estimator.recall(remembered)
        in_force = [*remembered[5:], last_u][min(delay, 1)]
        reading = Reading(s[0], s[2], in_force, None if rig.encoders else (s[1], s[3]))
        u = policy.weights @ estimator.update(reading, last_u, free=True)
        *now, zero = estimator.memory()[:5]
        return np.array([*now, zero if rig.encoders else 0.0, *estimator.memory()[5:], u])

    update, output = (lambda t, m, s, p: tick(m, s)), (lambda t, m, s, p: tick(m, s)[-1:])
    ours = control.nlsys(update, output, inputs=4, outputs=1, states=6 + delay, dt=period)
    plant = control.ss(*sim.linearise(rig), np.eye(4), 0, period)
    lag = control.ss(control.tf(1, [1] + [0] * delay, period))
    return -control.series(lag, plant, ours.linearize(np.zeros(6 + delay), np.zeros(4), eps=1e-8))


@pytest.mark.parametrize("name", RIGS)
def test_the_poles_are_python_control_s(name, monkeypatch):
    # The estimator integrates its model coarsely, which moves the quickest poles by up to 0.002.
    monkeypatch.setattr("sim.estimator.COARSE", FINE)
    policy = lqr(RIGS[name])
    ours, loop = analyse(policy), loop_in_python_control(policy)
    poles = [complex(*pair) for group in ours["poles"].values() for pair in group]
    theirs = control.feedback(loop).poles()
    for one, other in ((poles, theirs), (theirs, poles)):  # theirs has spare poles at 0
        assert all(min(abs(z - np.array(other))) < 1e-3 for z in one if abs(z) > 0.05)


@pytest.mark.parametrize("name", RIGS)
def test_the_margins_are_python_control_s(name):
    policy = lqr(RIGS[name])
    ours, loop = analyse(policy), loop_in_python_control(policy)
    frequencies = np.geomspace(0.01, 0.9999 * math.pi / loop.dt, 1000)
    response = control.frd(loop, frequencies, smooth=True)
    gains, phases, _, _, crossovers, _ = control.stability_margins(response, returnall=True)
    gains = [*gains, *([-1 / loop(-1).real] if loop(-1).real < 0 else [])]  # at half the rate
    assert ours["margins"] == pytest.approx(
        {
            "gain_down": max(gain for gain in gains if gain < 1),
            "gain_up": min(gain for gain in gains if gain > 1),
            "phase_deg": min(abs(phases)),
            "crossover_rad_s": crossovers[np.argmin(abs(phases))],
            "delay_s": min(np.radians(phases % 360) / crossovers),
        },
        rel=2e-3,
    )


def holds(policy, gain=1.0, lag=0, seconds=40):
    """Whether a tiny lean dies away, when the motor is stronger or later than the rig says."""
    rig = policy.rig.changed(SMOOTH)
    estimator, delay, s = Estimator(rig), rig.loop.delay, np.array([0, 0, 1e-7, 0])
    commands, leans = deque([0.0] * (delay + lag + 1), maxlen=delay + lag + 1), []
    for _ in range(round(seconds / rig.loop.period)):
        reading = Reading(s[0], s[2], commands[-delay], None if rig.encoders else (s[1], s[3]))
        commands.append(policy.act(estimator.update(reading, commands[-1], free=True)))
        s = sim.step(rig, s, gain * commands[0])
        leans.append(abs(s[2]))
        if leans[-1] > 1e-3:
            return False
    *_, earlier, later = np.array_split(leans, 4)
    return later.max() < earlier.max()


@pytest.mark.parametrize("name", ["pendule-pi", "nema17", "gym"])
def test_the_simulator_holds_just_inside_the_gain_margins_and_not_outside(name):
    margins = analyse(policy := lqr(RIGS[name]))["margins"]
    down, up = margins["gain_down"], margins["gain_up"]
    assert holds(policy, gain=1.02 * down) and not holds(policy, gain=0.98 * down)
    assert holds(policy, gain=0.98 * up) and not holds(policy, gain=1.02 * up)


@pytest.mark.parametrize(
    ("name", "period"), [("pendule-pi", 0.005), ("nema17", 0.02), ("gym", 0.01)]
)
def test_the_simulator_holds_with_a_lag_just_inside_the_delay_margin_and_not_outside(name, period):
    policy = lqr(RIGS[name].changed({"loop.period": period}))
    ticks = math.floor(analyse(policy)["margins"]["delay_s"] / period)
    assert holds(policy, lag=ticks, seconds=20) and not holds(policy, lag=ticks + 1, seconds=20)


def test_each_linear_kind_gives_the_gains_that_it_acts_by():
    for kind in ("gains", "quadratic", "pump"):
        policy = policies.load(SAMPLES / f"format-1-{kind}.policy")
        acted = [policy.act(1e-4 * axis) / 1e-4 for axis in np.eye(4)]
        assert analyse(policy)["gains"] == pytest.approx(acted)
    assert analyse(policies.load(SAMPLES / "format-1-tiles.policy")) is None


def test_a_loop_that_is_not_stable_is_said_to_be_so(tmp_path):
    good = lqr(rig := RIGS["nema17"])
    adrift = replace(good, weights=good.weights * [0, 1, 1, 1])
    assert analyse(adrift)["stability"] == "marginal"
    replace(good, weights=np.zeros(4)).save(file := tmp_path / "limp.policy")
    linear = cartpole_json("show", file)["linear"]
    assert (linear["stability"], linear["margins"]) == ("unstable", None)
    assert linear["growth_per_s"] == pytest.approx(math.sqrt(9.81 / rig.pole.length), rel=0.01)
    assert "unstable" in cartpole("show", file).stdout
    good.save(file)
    assert f"{analyse(good)['margins']['phase_deg']:.1f}°" in cartpole("show", file).stdout
