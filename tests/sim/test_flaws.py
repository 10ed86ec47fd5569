"""The flawed machine against MuJoCo, which is given bodies and a spring, and none of our code."""

import math

import mujoco
import numpy as np
import pytest

import sim
from sim.dynamics import State
from sim.flaws import HOBBY, Flaws, parse_flaws
from sim.world import World

RIG = sim.load_rig("pendule-pi")
ROTOR, RAIL = 0.35, 0.2  # of the cart's mass and of its drag, as in docs/reference/firmware.md


def in_mujoco(rig, flaws, start, commands):
    """The cart, the rotor and the pole after each period."""
    cart, pole, tilt = rig.cart, rig.pole, math.radians(flaws.tilt)
    rotor, omega = ROTOR * cart.mass, math.tau * flaws.belt_hz
    reduced, own_inertia = rotor * (1 - ROTOR), pole.inertia - pole.mass * pole.com**2
    hard = 'solreffriction="1e-4 1" solimpfriction="0.9999 0.9999 0.001"'
    model = mujoco.MjModel.from_xml_string(f"""
    <mujoco>
      <compiler angle="radian"/>
      <option timestep="2e-5" gravity="0 0 -{rig.gravity}"/>
      <worldbody>
        <body gravcomp="1" euler="0 {tilt} 0">
          <joint name="rotor" type="slide" axis="1 0 0"/>
          <inertial pos="0 0 0" mass="{rotor}" diaginertia="1 1 1"/>
        </body>
        <body euler="0 {tilt} 0">
          <joint name="cart" type="slide" axis="1 0 0" damping="{RAIL * cart.drag}"
                 frictionloss="{cart.friction}" {hard}/>
          <inertial pos="0 0 0" mass="{cart.mass - rotor}" diaginertia="1 1 1"/>
          <body>
            <joint axis="0 1 0" damping="{pole.damping}" frictionloss="{pole.friction}" {hard}/>
            <inertial pos="0 0 {pole.com}" mass="{pole.mass}"
                      diaginertia="{own_inertia} {own_inertia} 1e-9"/>
          </body>
        </body>
      </worldbody>
      <tendon>
        <fixed stiffness="{reduced * omega**2}" springlength="{-flaws.play / 2} {flaws.play / 2}">
          <joint joint="rotor" coef="1"/><joint joint="cart" coef="-1"/>
        </fixed>
      </tendon>
    </mujoco>""")
    data, rows = mujoco.MjData(model), []
    data.qpos[:] = start.x, start.x, start.theta - tilt
    for u in commands:
        duty = math.copysign(max(abs(u) - flaws.pulse_loss, 0), u)
        for _ in range(round(rig.loop.period / model.opt.timestep)):
            volts = duty - (1 - RAIL) * cart.drag * data.qvel[0] / rig.motor.max_force
            current = math.copysign(max(abs(volts) - flaws.driver_drop, 0), volts)
            data.qfrc_applied[0] = rig.motor.max_force * current
            taut = abs(data.qpos[0] - data.qpos[1]) >= flaws.play / 2
            model.tendon_damping[0] = 0.2 * reduced * omega * taut
            mujoco.mj_step(model, data)
        rows.append((data.qpos[1], data.qpos[0], data.qpos[2] + tilt))
    return np.array(rows)


def in_ours(rig, flaws, start, commands):
    world, rows = World(rig, start, flaws), []
    for u in commands:
        world.advance(u, rig.loop.period)
        rows.append((world.state.x, world.sensed().x, world.state.theta))
    return np.array(rows)


def gaps(first, second):
    x, rotor, theta = (first - second).T
    return max(abs(x).max(), abs(rotor).max()), abs(np.sin(theta / 2)).max() * 2


@pytest.mark.parametrize(
    ("flaws", "changes"),
    [
        (Flaws(belt_hz=20), {}),
        (Flaws(play=0.002, belt_hz=40), {}),
        (Flaws(tilt=3), {"cart.friction": 0.0}),
        (Flaws(driver_drop=0.15, pulse_loss=0.04, play=5e-4, belt_hz=40, tilt=0.5), {}),
        (Flaws(belt_hz=60), {"pole.friction": 0.01}),
        (Flaws(), {"pole.friction": 0.01}),  # the model's own equations
    ],
)
def test_the_machine_moves_as_in_mujoco(flaws, changes):
    rig, start = (
        RIG.changed({"pole.mass": 0.15, "pole.inertia": 0.03} | changes),
        State(0.0, 0.0, 2.0, 0.0),
    )
    commands = np.repeat([0.8, -0.6, 0.0, 0.25, -0.9, 0.05], 8)
    theirs = in_mujoco(rig, flaws, start, commands)
    metres, radians = gaps(in_ours(rig, flaws, start, commands), theirs)
    assert metres < 1e-4 and radians < 5e-4
    perfect = rig.changed({"pole.friction": 0.0})
    metres, radians = gaps(in_ours(perfect, Flaws(), start, commands), theirs)
    assert metres > 5e-4 or radians > 3e-3  # so the flaw is what was compared


@pytest.mark.parametrize(("times", "moves"), [(1.45, False), (1.55, True)])
def test_stiction_holds_a_cart_up_to_its_multiple_of_the_friction(times, moves):
    world, u = (
        World(RIG, flaws=Flaws(stiction=1.5)),
        times * RIG.cart.friction / RIG.motor.max_force,
    )
    for share in np.minimum(np.arange(400) / 50, 1):  # slowly, or the belt would overshoot
        world.advance(share * u, 0.02)
    sliding = (times - 1) * RIG.cart.friction / RIG.cart.drag
    assert world.state.x_dot == pytest.approx(sliding * moves, abs=0.002)


def test_the_angle_has_the_noise_and_the_bend_that_were_asked_for():
    rig = RIG.changed({"encoders.angle_noise": math.radians(0.3), "encoders.position_noise": 1e-3})
    world = World(rig, State(0, 0, 0, 0), Flaws(angle_noise=0.4, angle_bend=2))
    x, _, theta, _ = np.transpose([world.sensed() for _ in range(4000)])
    assert np.degrees([theta.std(), theta.mean()]) == pytest.approx([0.5, 2], abs=0.03)
    assert x.std() == pytest.approx(1e-3, rel=0.05)


def test_a_dead_zone_takes_the_first_of_the_command_and_none_of_the_full_force():
    lossy, hanging = RIG.changed({"motor.dead_zone": 0.2}), (0, 0, math.pi, 0)
    for sent, effort in ((0.19, 0.0), (0.6, 0.5), (-1.0, -1.0)):
        assert sim.step(lossy, hanging, sent) == pytest.approx(sim.step(RIG, hanging, effort))


def test_a_flaw_that_is_named_outranks_hobby():
    flaws = parse_flaws([" Belt-Hz = 20", "HOBBY", "usb_latency=16"])
    assert flaws == HOBBY.model_copy(update={"belt_hz": 20, "usb_latency": 16})


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("backlash=1", "no flaw; choose from hobby, driver-drop"),
        ("tilt", "--flaw tilt=0.5"),
        ("play=0.5", r"--flaw play \(m\) should be less than"),
        ("driver-drop=15%", "driver-drop .* valid number"),
        ("tilt=nan", "finite"),
    ],
)
def test_a_bad_flaw_is_explained(spec, words):
    with pytest.raises(ValueError, match=words):
        parse_flaws([spec])


@pytest.mark.parametrize(
    ("spec", "rig", "words"),
    [
        ("driver-drop=0.15", "nema17", "has a stepper"),
        ("pulse-loss=0.1", "nema17", "has a stepper"),
        ("stiction=2", "gym", "cart.friction"),
        ("usb-latency=16", "pendule-pi", "only the emulator"),
    ],
)
def test_a_flaw_that_the_machine_cannot_have_is_refused_unless_hobby_brings_it(spec, rig, words):
    with pytest.raises(ValueError, match=words):
        parse_flaws([spec], sim.load_rig(rig), emulated=False)
    assert parse_flaws(["hobby"], sim.load_rig(rig), emulated=False) == HOBBY
