"""Measuring a rig in steps, each of which makes the next one safe.

Creeping to both ends gives the scale and the wiring. For a DC motor, rocking at the centre gives a
rough model, and letting go of the cart shows how it brakes. Then, with the board guarding the
travel, an experiment gives the log to fit. A stepper is tried ever harder instead. A wide swing
measures a stepper's pole, and the bend of an analog or magnetic sensor.
"""

import math
from operator import attrgetter
from typing import Any

from controller.calibration.braking import SPEEDS, TRIES, braking_of, has_coast, let_go, slope_of
from controller.calibration.experiment import log_run
from controller.calibration.rocking import (
    break_away,
    log_rocking,
    rock_briskly,
    with_motor,
    with_stiction,
)
from controller.calibration.stage import Stage, Tell
from controller.calibration.stepper import find_limits
from controller.calibration.swinging import Swing, fit_wide_swing, swing_widely, with_sensor
from controller.calibration.wiring import Wiring, wiring_of
from controller.loop.modes import Trigger
from controller.loop.pilots.experiment import experiment
from controller.loop.tick import Tick
from controller.plants.serial.builds import build_for
from controller.plants.serial.dc_creeping import DcCreeper
from controller.plants.serial.faults import WEAK_BRAKING
from controller.plants.serial.homing import TrackSurvey, check_survey
from controller.plants.serial.limits import check_rig, countable, hardware_of, settings_of
from controller.plants.serial.ruler import Ruler
from firmware_bridge import wire
from firmware_bridge.board import Board
from sim.estimator import Estimator
from sim.feasibility import hindrances
from sim.log import Log
from sim.rig import Rig

ROUGHLY = 1.1  # times the rough motor's edge rate that the board must keep up with
ROD = 0.75  # a uniform rod's com, over its effective length
LOOSE = (
    "see that the belt is tight, that no pulley or encoder slips on its shaft, that the pole "
    "swings freely and that nothing touches either, and calibrate again"
)
GUESSED_SCALE = 10_000  # counts a metre

# What the first step assumes of each key that will be measured. Nothing rests on these values.
_GUESSES: dict[str, Any] = {
    "pole.damping": 0.0,
    "pole.friction": 0.0,
    "encoders.angle_noise": 0.0,
    "encoders.position_noise": 0.0,
    "encoders.bend_sin": 0.0,
    "encoders.bend_cos": 0.0,
    "loop.delay": 1,
    "loop.integrator": "rk4",
    "board.motor_direction": 1,
    "board.cart_direction": 1,
    "board.pole_direction": 1,
}
GUESSES: dict[str, dict[str, Any]] = {
    "dc": {
        "cart.drag": 0.0,
        "cart.friction": 0.0,
        "cart.stiction": 0.0,
        "motor.max_force": 1.0,
        "motor.dead_zone": 0.0,
        "motor.braking": 1.0,
        "encoders.counts_per_metre": GUESSED_SCALE,
        **_GUESSES,
    },
    "stepper": {
        "motor.kind": "stepper",
        "motor.max_acceleration": 1.0,
        "motor.max_speed": 0.1,
        "motor.steps_per_metre": GUESSED_SCALE,
        **_GUESSES,
    },
}


def measured_keys(rig: Rig) -> tuple[str, ...]:
    return (*GUESSES[rig.motor.kind], "pole.com", "pole.inertia", "encoders.dead_arc")


def measure(board: Board, guess: Rig, ruler: Ruler, tell: Tell) -> Rig:
    """`guess` has the masses, travel, sensor and `[board]` choices, and GUESSES besides."""
    if guess.motor.kind == "stepper":  # creeping may need all of the board's step rate
        top = min(build_for(guess).limits.steps / guess.counts_per_metre, 20.0)
        guess = guess.changed({"motor.max_speed": top, "motor.max_acceleration": 10 * top})
    Estimator(guess)  # compiles its model now, and not while the board waits
    settings = settings_of(guess)
    settings = settings._replace(homing_duty=wire.FULL_DUTY, homing_speed=settings.max_speed)
    stage = Stage(board, guess, tell, settings._replace(rightward=0))
    creeper = stage.plant.creeper(stage.senses, ruler)
    found = stage.run(Trigger.HOME, stage.plant.survey(creeper, calibrated=False))
    wiring = wiring_of(found, guess)
    rig, found = _with_length(wiring.rig(guess), found.swing.length), wiring.survey(found)
    check_survey(found, rig)
    rig = rig.changed({"encoders.angle_noise": ruler.noise})

    if isinstance(creeper, DcCreeper):
        rig = _with_dc_motor(stage, creeper, wiring, rig, found)
    else:
        rig = _with_stepper(stage, rig, found)
    check_rig(rig)
    for hindrance in hindrances(rig):
        tell(f"It may be hard to balance: {hindrance}")
    return rig


def _with_stepper(first: Stage, rig: Rig, found: TrackSurvey) -> Rig:
    rig, found = find_limits(first.board, rig, found, first.tell)
    swing = _wide_swing(Stage.homed(first.board, rig, first.tell, found))
    rig = _with_length(with_sensor(rig, swing), rig.gravity / swing.stiffness)
    losses = {"pole.damping": swing.damping, "pole.friction": swing.friction}
    return _rounded(rig.changed({k: round(v, 4) * rig.pole.inertia for k, v in losses.items()}))


def _with_dc_motor(
    first: Stage, creeper: DcCreeper, wiring: Wiring, rig: Rig, found: TrackSurvey
) -> Rig:
    board, tell, most_duty, hanging = first.board, first.tell, rig.max_duty, found.hanging
    breakaway = first.run(Trigger.HOME, break_away(creeper, abs(wiring.cart)))
    rocked = first.run(Trigger.HOME, rock_briskly(creeper, abs(wiring.cart), breakaway))
    rocked = [wiring.pose(pose) for pose in rocked]
    rig = countable(with_stiction(with_motor(rig, rocked, hanging), breakaway), most_duty, ROUGHLY)

    stage = Stage.homed(board, rig, tell, found)
    rig, coasts = _with_braking(stage, rig)
    if build_for(rig).angle != "quadrature":
        rig, found = _with_true_sensor(stage, rig, found)
        stage = Stage.homed(board, rig, tell, found)

    stage.run(Trigger.DRIVE, experiment(stage.senses))
    stage.plant.close()
    tell("fitting")
    lowered = most_duty / rig.max_duty  # what a command of the first steps is worth now
    logs = [log_run(stage.ticks, rig)]
    if rig.motor.braking < WEAK_BRAKING:  # then the experiment may be too slow to show the motor
        logs.append(log_rocking(rocked, hanging, lowered))
    rig = with_stiction(_as_weighed(_fitted(logs, rig), rig), lowered * breakaway)
    rig = rig.changed({"motor.braking": braking_of(coasts, rig)})
    rig = _rounded(countable(rig, most_duty, margin=1.01))
    if rig.max_duty < most_duty:
        tell(f"board.max_duty is now {rig.max_duty:g}: any faster, the board would lose counts")
    return rig


def _with_braking(stage: Stage, rig: Rig) -> tuple[Rig, list[Tick]]:
    """The ticks of the coasts are given too, to be judged again once the motor is fitted."""
    coasts: list[Tick] = []
    for speed in SPEEDS:
        for _ in range(TRIES):
            stage.run(Trigger.DRIVE, let_go(stage.senses, speed))
            coasts += stage.ticks
            if has_coast(coasts, rig):
                break
        rig = rig.changed({"motor.braking": braking_of(coasts, rig)})
        stage.loop.set_model(rig)
    if slope := slope_of(coasts, rig):
        stage.tell(f"The track slopes, so the board must keep the cart slow; {slope}.")
    return rig, coasts


def _with_true_sensor(stage: Stage, rig: Rig, found: TrackSurvey) -> tuple[Rig, TrackSurvey]:
    """With another dead arc, the count at which the pole hangs is another angle."""
    per_radian = hardware_of(rig).per_radian
    count = found.hanging * per_radian % abs(math.tau * per_radian)
    rig = with_sensor(rig, _wide_swing(stage))
    return rig, found._replace(hanging=count / hardware_of(rig).per_radian)


def _wide_swing(stage: Stage) -> Swing:
    stage.run(Trigger.DRIVE, swing_widely(stage.senses))
    return fit_wide_swing(stage.ticks, stage.senses.rig)


def _fitted(logs: list[Log], rig: Rig) -> Rig:
    from sim.identify import fit  # slow to load, and a wrong port should be told at once

    try:
        found = fit(logs, rig)
    except (ValueError, RuntimeError) as error:
        raise RuntimeError(f"the cart did not move as a cart-pole does; {LOOSE}") from error
    astray = abs(found.rig.pole.length / rig.pole.length - 1) > 0.05  # from what homing timed
    if astray and rig.motor.braking < 2 * WEAK_BRAKING:
        return rig  # the cart was kept too slow to fit, so the rough motor stands
    if "motor.max_force" in found.undetermined and rig.motor.braking >= WEAK_BRAKING:
        raise RuntimeError(f"the cart answered its motor too unevenly to be measured; {LOOSE}")
    if "pole.inertia" in found.undetermined and found.left_out:  # else homing's length stands
        raise RuntimeError(f"the pole swung too unevenly to be measured; {LOOSE}")
    return found.rig


def _with_length(rig: Rig, length: float) -> Rig:
    """No pole has its centre of mass beyond its effective length, and few have it under half."""
    com = min(rig.pole.com, length) if 0.5 < rig.pole.com / length < 1.05 else ROD * length
    return rig.changed({"pole.com": com, "pole.inertia": rig.pole.mass * com * length})


def _as_weighed(found: Rig, rig: Rig) -> Rig:
    """The fitted motion, at the masses that were weighed and the com that was measured."""
    cart, pole, length = found.cart, found.pole, found.pole.length
    heavier = (cart.mass + rig.pole.mass) / (cart.mass + pole.mass)
    com = min(rig.pole.com, length)
    inertia = rig.pole.mass * com * length
    values = {
        "cart.drag": cart.drag * heavier,
        "cart.friction": cart.friction * heavier,
        "motor.max_force": found.motor.max_force * heavier,
        "motor.dead_zone": found.motor.dead_zone,
        "pole.com": com,
        "pole.inertia": inertia,
        "pole.damping": pole.damping * inertia / pole.inertia,
        "pole.friction": pole.friction * inertia / pole.inertia,
        "encoders": found.encoders,
    }
    return rig.changed(values)


def _rounded(rig: Rig) -> Rig:
    """To four digits, as a person would write it."""
    values = {key: attrgetter(key)(rig) for key in measured_keys(rig) if "_per_" not in key}
    return rig.changed({k: float(f"{v:.4g}") for k, v in values.items() if isinstance(v, float)})
