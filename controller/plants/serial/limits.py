"""From a rig in SI units to the limits that the board enforces, in counts and duty."""

import math
from typing import NamedTuple

from controller.plants.serial.builds import build_for
from firmware_bridge import wire
from sim.actuators import actuator_of
from sim.guard import guard_of, sway
from sim.rig import Rig
from sim.sensors import resolution_of
from sim.sizes import check_sizes

CREEP = 0.13  # m/s, the speed at which homing may meet an end
STEPPER_HOMING = 0.25  # m/s, to which the board holds a stepper that homes or centres
STEP_SHARE = 0.6  # of a board's time for edges, which its top step rate takes
END_MARGIN = 0.008  # m inside each end that homing found, which keeps clear of a switch
MOST_STICTION = 0.7  # of the motor's force
TURNAROUND = 0.0045  # s for a report and its command to cross the line, and for the loop to think
# A point mass that falls from rest pulls its pivot sideways by at most so many times its weight.
PULL_FROM_LEVEL, PULL_FROM_UPRIGHT = 1.5, 3.3
_SWITCHES = {
    "both": wire.Flag.LEFT | wire.Flag.RIGHT,
    "left": wire.Flag.LEFT,
    "right": wire.Flag.RIGHT,
    "none": wire.Flag(0),
}
WATCH = "`cartpole ports --watch`"
CALIBRATE = "run `cartpole calibrate --rig FILE --port DEVICE`"


class Hardware(NamedTuple):
    """What turns the board's numbers into SI units. Each scale carries its wiring's sign."""

    per_metre: float  # counts
    per_radian: float  # counts
    full_duty: float  # the duty for u = 1
    driver: wire.Driver
    switches: wire.Flag


def hardware_of(rig: Rig) -> Hardware:
    if (board := rig.board) and rig.encoders:
        counted = board.motor_direction if rig.motor.kind == "stepper" else board.cart_direction
        hardware = Hardware(
            rig.counts_per_metre * (counted or 0),
            (board.pole_direction or 0) / resolution_of(rig).theta,
            wire.FULL_DUTY * board.max_duty * (board.motor_direction or 0),
            wire.Driver[board.driver.upper().replace("-", "_")],
            _SWITCHES[board.switches],
        )
        if hardware.per_metre and hardware.per_radian and hardware.full_duty:
            return hardware
    raise ValueError(f"{rig.name} is not calibrated for a board; {CALIBRATE}")


def check_rig(rig: Rig) -> None:
    """Raise ValueError unless a board can run this rig safely."""
    check_sizes(rig.values())
    hardware_of(rig)
    if rig.loop.delay != 1:
        raise ValueError("a board applies each command one tick later; set loop.delay = 1")
    if rig.motor.kind == "stepper":
        _check_stepper(rig)
    else:
        _check_dc_motor(rig)


def _check_stepper(rig: Rig) -> None:
    if rig.motor.max_speed > (most := fastest_stepping(rig)):
        raise ValueError(
            f"motor.max_speed is {rig.motor.max_speed * rig.counts_per_metre:,.0f} steps a second, "
            f"and the board can make {most * rig.counts_per_metre:,.0f}; lower it to "
            f"{math.floor(100 * most) / 100:g}, or set fewer microsteps and {CALIBRATE}"
        )


def fastest_stepping(rig: Rig) -> float:
    """In m/s, what the board can step while it follows a falling pole."""
    limits = build_for(rig).limits
    if (spare := 1 - _pole_edge_rate(rig) / limits.edges) <= 0.1:
        raise ValueError(f"{_too_fast(rig)}; fit a coarser encoder to the pole")
    return limits.steps * min(spare / STEP_SHARE, 1.0) / rig.counts_per_metre


def _check_dc_motor(rig: Rig) -> None:
    if not (rig.cart.drag or rig.cart.friction):
        raise ValueError(f"with no drag or friction, {rig.name} could not brake; {CALIBRATE}")
    if rig.cart.stiction > MOST_STICTION * rig.motor.max_force:
        raise ValueError(
            f"stiction takes {rig.cart.stiction / rig.motor.max_force:.0%} of the motor's force, "
            f"so a stuck cart could not be told from a dead encoder; free the cart, and {CALIBRATE}"
        )
    if (duty := countable(rig, rig.max_duty).max_duty) < rig.max_duty:
        raise ValueError(
            f"{_too_fast(rig)}; {CALIBRATE}, which will lower board.max_duty to about {duty:g}"
        )


def countable(rig: Rig, most_duty: float, margin: float = 1.0) -> Rig:
    """The same machine, at the largest duty up to this one at which the board can count."""
    lost, duty, most = rig.motor.dead_zone * rig.max_duty, most_duty, build_for(rig).limits.edges
    strength = rig.motor.max_force / (rig.max_duty - lost)  # N at full PWM, if nothing were lost
    while (force := strength * (duty - lost)) > 1.5 * rig.cart.friction and lost <= 0.9 * duty:
        changes = {"board.max_duty": duty, "motor.max_force": force, "motor.dead_zone": lost / duty}
        if margin * edge_rate(slower := rig.changed(changes)) <= most:
            return slower
        duty = round(duty - 0.01, 2)
    if margin * edge_rate(rig) > most:
        raise ValueError(f"{_too_fast(rig)}; fit coarser ones")
    return rig


def _too_fast(rig: Rig) -> str:
    return (
        f"at top speed the encoders of {rig.name} make {edge_rate(rig):,.0f} edges a second, and "
        f"the board can keep up with {build_for(rig).limits.edges:,}"
    )


def shortest_period(latency: float) -> float:
    """In s, the shortest at which commands arrive in time over a link with this round trip."""
    return math.ceil(round(1e3 * (latency + TURNAROUND), 3)) / 1e3


def edge_rate(rig: Rig) -> float:
    """Edges a second, with the cart at top speed and a fallen pole at the bottom of its swing."""
    top_speed = actuator_of(rig).top_speed(1.0, rig.cart.travel) if rig.motor.kind == "dc" else 0.0
    return top_speed * rig.counts_per_metre + _pole_edge_rate(rig)


def _pole_edge_rate(rig: Rig) -> float:
    counted = rig.encoders and rig.encoders.angle == "quadrature"
    return 2 * math.sqrt(rig.gravity / rig.pole.length) / resolution_of(rig).theta if counted else 0


def pole_pull(rig: Rig, weights: float) -> float:
    """In N, for a point mass that pulls its pivot by so many times its weight."""
    return weights * rig.pole.mass * rig.gravity * rig.pole.com / rig.pole.length


def resistance(rig: Rig, weights: float) -> float:
    """In N, the most that may hold a cart still: stiction, and the pull of a swinging pole."""
    return max(1.5 * rig.cart.friction, 1.15 * rig.cart.stiction) + pole_pull(rig, weights)


def homing_effort(rig: Rig) -> float:
    """The most that homing may send: enough to creep on, even against a swinging pole."""
    force = resistance(rig, PULL_FROM_LEVEL) + rig.cart.drag * CREEP
    return min(1.0, actuator_of(rig).compensated(force / rig.motor.max_force) + 0.1)


def settings_of(rig: Rig) -> wire.Configure:
    hardware = hardware_of(rig)
    full = abs(hardware.full_duty)
    if round(1e3 * rig.loop.period, 6) not in wire.PERIODS_MS:
        raise ValueError(
            f"a board's loop.period is whole milliseconds from {wire.PERIODS_MS[0]} to "
            f"{wire.PERIODS_MS[-1]}, not {rig.loop.period:g} s; the usual is 0.02"
        )
    settings = wire.Configure(
        version=wire.VERSION,
        session=0,
        period_ms=round(1e3 * rig.loop.period),
        driver=hardware.driver,
        switches=hardware.switches,
        rightward=round(hardware.full_duty / full),
        max_duty=round(full),
        homing_duty=round(full),
    )
    if rig.motor.kind == "dc":
        return settings._replace(homing_duty=round(full * homing_effort(rig)))
    top = math.floor(rig.motor.max_speed * rig.counts_per_metre)
    return settings._replace(
        acceleration=rig.motor.max_acceleration * rig.counts_per_metre,
        max_speed=top,
        homing_speed=min(STEPPER_HOMING * rig.counts_per_metre, top),
    )


def travel_of(rig: Rig, left: float, right: float, hanging: float) -> wire.Travel:
    """For ends and a hanging pole that lie so many metres and radians from the counts' zeros."""
    hardware, margin = hardware_of(rig), END_MARGIN + sway(rig)
    low, high = sorted(round(end * hardware.per_metre) for end in (left + margin, right - margin))
    if rig.motor.kind == "stepper":
        return wire.Travel(low, high)
    cart, force, period = rig.cart, rig.motor.max_force, rig.loop.period
    mass, full = cart.mass + rig.pole.mass, abs(hardware.full_duty)
    per_metre, usable = abs(hardware.per_metre), 1 - rig.motor.dead_zone
    holding = actuator_of(rig).compensated(resistance(rig, PULL_FROM_UPRIGHT) / force)
    # The impulse that, in three ticks, moves the cart by more than a belt's slack or a few counts.
    distance, time = max(0.002, 10 / per_metre), 3 * period
    impulse = distance * (2 * mass + cart.drag * time) / time
    return wire.Travel(
        low=low,
        high=high,
        drag=cart.drag / mass,
        friction=cart.friction / mass * per_metre,
        dead_band=round(full * min(1.0, holding + 0.02)),
        stall_duty=min(round(full * usable * impulse / (force * period)), 2**16 - 1),
        thrust=force / mass * hardware.per_metre / (usable * hardware.full_duty),
        hanging=round(hanging * hardware.per_radian),
        radians=1 / hardware.per_radian,
        lever=-guard_of(rig).lever * hardware.per_metre,
        dead_zone=round(full * rig.motor.dead_zone),
        braking=rig.motor.braking,
    )
