"""Policies from `train`, through pyserial and the real firmware."""

import math

import pytest

import policies
from controller.loop.clock import InstantClock
from controller.loop.loop import Loop
from controller.loop.modes import Mode
from controller.plants.simulated import SimulatedPlant
from firmware_bridge.emulator.cable import DAMAGES
from harness.driving import bench_of, cart_on, deployed, wired
from harness.operating import Operator
from sim.world import World

RIG = wired()


def perturbed(rig, heavy, light):
    """Every parameter off, in the way that makes the motor weakest or strongest."""
    cart, pole = rig.cart, rig.pole
    return rig.changed(
        {
            "cart.mass": cart.mass * heavy,
            "cart.drag": cart.drag * heavy,
            "cart.friction": cart.friction * heavy,
            "motor.max_force": rig.motor.max_force * light,
            "pole.mass": pole.mass * heavy,
            "pole.com": pole.com * light,
            "pole.inertia": pole.inertia * heavy * light**2,
            "pole.damping": pole.damping * heavy,
        }
    )


@pytest.mark.parametrize(
    ("algorithm", "true"),
    [("lspi", perturbed(RIG, 0.85, 1.15)), ("q-learning", perturbed(RIG, 1.15, 0.85))],
)
@pytest.mark.trial
def test_one_policy_file_balances_both_plants_with_every_parameter_15_percent_off(
    tmp_path, trained, algorithm, true
):
    trained(algorithm).save(tmp_path / "policy")
    policy = policies.load(tmp_path / "policy")
    with bench_of(true, tmp_path) as bench, cart_on(bench, RIG) as cart:
        assert cart.home() == "homed"
        cart.start(policy)
        seen = len(cart.truth)
        assert cart.ticks(6000)[-1].mode == "running"
    assert max(abs(truth.theta) for truth in cart.truth[seen:]) < math.radians(12)

    clock = InstantClock()
    simulated = Operator(Loop(SimulatedPlant(World(true), clock), RIG, clock))
    simulated.deploy(deployed(policy))
    simulated.start()
    assert [simulated.tick().mode for _ in range(600)][-1] == "running"


@pytest.mark.trial
def test_a_noisy_link_homes_and_balances_on_fresh_commands_only(tmp_path, trained):
    with bench_of(RIG, tmp_path) as bench:
        bench.set_noise(0.01)
        with cart_on(bench, RIG) as cart:
            assert cart.home() == "homed"
            cart.start(trained("lspi"))
            ticks = cart.ticks(1500)
    assert cart.loop.mode is Mode.RUNNING

    # Each duty is the answer to the report just before, or else the duty is held, or zero.
    raws = [tick.sample.raw for tick in ticks]
    for tick, raw, following in zip(ticks, raws, raws[1:], strict=False):
        asked = round(800 * tick.u)
        assert following["duty"] in ((raw["duty"], asked, 0) if following["silence"] else (asked,))

    link, up, down = ticks[-1].link, bench.to_board.damaged, bench.to_host.damaged
    assert min(line[damage] for line in (up, down) for damage in DAMAGES) >= 10
    for counted, injected in (
        ("bad_commands", up["corrupted"]),
        ("stale_commands", up["duplicated"]),
        ("lost_commands", up["corrupted"] + up["dropped"]),
        ("bad_reports", down["corrupted"]),
        ("stale_reports", down["duplicated"]),
        ("lost_reports", down["corrupted"] + down["dropped"]),
    ):
        assert link[counted] == pytest.approx(injected, abs=3), counted


@pytest.mark.trial
def test_a_coarse_encoder_on_a_long_pole_is_not_taken_for_frozen(tmp_path):
    """One count in one period is 0.36 m/s along this pole's arc, and it lingers after a push."""
    rig = wired(
        cart__mass=0.296, cart__drag=3.6, cart__friction=0.377, cart__travel=1.01,
        pole__mass=0.0163, pole__com=0.565, pole__inertia=0.00542, pole__damping=0.0018,
        encoders__counts_per_metre=4740, encoders__counts_per_turn=1024, loop__period=0.01,
    )  # fmt: skip
    with bench_of(rig, tmp_path) as bench, cart_on(bench, rig) as cart:
        cart.skip_homing()
        cart.start(policies.train("lspi", rig))
        for strength in (0.5, -0.4, 0.3, -0.5, 0.4):
            cart.machine.world.push(strength)
            assert cart.ticks(400)[-1].mode == "running", cart.loop.run.outcome
