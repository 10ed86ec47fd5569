"""A rig's DC motor, as fitted to its dashes."""

import math
from dataclasses import replace

from controller.plants.serial.drive import Unfitted
from controller.plants.serial.hardware import MOST_LOST, countable
from sim import regression
from sim.actuators import STICTION
from sim.arithmetic import clamp
from sim.drivetrain import BACK_EMF
from sim.guard import lever_of
from sim.identify import Fit, fit
from sim.residuals import Trace, motor_coefficients
from sim.rig import LEAST_BRAKING, Rig
from sim.watch import MODEL_ERROR

WEIGHED = 1.5  # times: how far a fit may dispute masses just weighed, as a soft belt does by 1.35


def refitted(rig: Rig, trace: Trace) -> Rig:
    """From homing's dashes. Its shake shows no stiction, which keeps its ratio to friction."""
    new = fitted(rig, trace, stuck=0.0, tolerance=1 + MODEL_ERROR)
    share = new.cart.friction / rig.cart.friction if rig.cart.friction else 1.0
    return new.remodelled({"cart.stiction": rig.cart.stiction * share})


def fitted(rig: Rig, trace: Trace, stuck: float, tolerance: float = WEIGHED) -> Rig:
    """The rig with the motor of these dashes. The effort `stuck` did not move the cart."""
    try:
        found = fit([replace(trace.log("the motor's dashes"), exact=True)], rig)
    except (RuntimeError, ValueError) as why:
        raise Unfitted(str(why)) from None
    if rig.axis.key("motor.max_force") not in found.values:
        raise Unfitted(f"the motor could not be measured: {'; '.join(found.notes)}")
    rig = _with_felt_mass(rig, found, tolerance)
    mass = rig.cart.mass + rig.pole.mass
    push, lost, drag, friction = (mass * each for each in motor_coefficients(found.rig))
    if lost + friction >= MOST_LOST**0.5 * push:
        raise RuntimeError(
            "the driver and friction take nearly all of the motor's force; raise board.max_duty or "
            "the supply's voltage, or fit a driver that drops less of it"
        )
    sticking = stuck * push - lost
    motor = {"motor.max_force": push - lost, "motor.dead_zone": round(lost / push, 3)}
    stiction = {"cart.stiction": sticking if sticking > STICTION * friction + push / 20 else 0.0}
    rig = rig.remodelled({**motor, **stiction, "cart.drag": drag, "cart.friction": friction})
    # Unless its coasts show otherwise, all of the dead zone is taken for a voltage drop.
    # That cancels as much of the back-EMF, which is most of the drag.
    cancelled = min(lost, BACK_EMF * (push - lost - friction))
    assumed = 1 - cancelled / (cancelled / BACK_EMF + friction) if cancelled > 0 else 1.0
    coasted, error = regression.braking_share(trace, rig) or (assumed, 0.0)
    # Too much braking is the dangerous mistake, so more than that needs the better evidence.
    share = round(clamp(assumed, coasted - regression.LIKELY * error, coasted + error), 2)
    if share < LEAST_BRAKING or not (drag or friction):
        raise RuntimeError(
            "with the motor off the cart hardly slows, so a board could not stop it; level the "
            "track, see in the driver's truth table that it brakes, or fit a lower gear"
        )
    return countable(rig.remodelled({"motor.braking": share}), margin=1.01)


def _with_felt_mass(rig: Rig, found: Fit, tolerance: float) -> Rig:
    """The masses stay as they were stated, unless the pole's pull on the cart belies them.

    A scale misses mass, such as a geared motor's inertia or a weight that was added later. So a
    weaker pull means a heavier cart, and a stronger one a pole with more of its mass far out.
    No scale shows an arm's inertia at all, so there the pole is believed.
    """
    if not (mass := found.values.get("pole.mass")):
        return rig
    pole, stated, lever = rig.pole, lever_of(rig), lever_of(found.rig)
    allowed = math.log(1 + MODEL_ERROR if rig.arm else tolerance)
    if abs(math.log(lever / stated)) < max(3 * mass.uncertainty / mass.value, allowed):
        return rig
    if lever < stated or (rig.arm and lever < pole.com):
        return rig.remodelled({"cart.mass": pole.mass * (pole.com / lever - 1)})
    com = min(pole.com * lever / stated, pole.length)
    pole_mass = rig.cart.mass * lever / (com - lever)
    times = pole_mass * com / (pole.mass * pole.com)
    scaled = {f"pole.{k}": times * getattr(pole, k) for k in ("inertia", "damping", "friction")}
    return rig.remodelled({"pole.mass": pole_mass, "pole.com": com, **scaled})
