"""The first motion of any cart: a shake in place, which begins too softly to move it.

Its pushes cancel, so it is harmless whichever way the motor runs, even with every sensor dead.
"""

import itertools
import math
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from controller.errors import Fault
from controller.loop.pilots.pilot import Pilot, Senses
from sim.actuators import actuator_of
from sim.regression import Measured, felt_scale
from sim.rig import Rig

CREEP = 0.155  # m/s. With a quarter more, a blow against an end is still under 0.2, and harmless
STROKE = 0.12  # s of one push: long beside a belt's ringing, and short beside a pole's swing
GROWTH, STEP = 1.15, 0.01  # of the effort, from one push to the next: 0 to 1 takes 2.4 s
FELT = 8  # pushes, from which the pole gives the scale to about a tenth
STICTION = 1.5  # times the sliding friction, unless the rig says more: usual for a dry slide
UNFELT = 3.0  # times: a pole that answers so much less, or more, than it should has a wrong sensor
CALIBRATE = "run `cartpole calibrate --rig FILE --port DEVICE`"


class Response(NamedTuple):
    """How a machine answered its shake."""

    direction: int  # of the count, under a positive command
    effort: float  # that brought the cart to the speed that was asked for
    stuck: float  # the greatest effort that did not move it
    scale: Measured = Measured(1.0, 0.0)  # by the pole: true metres for each that is counted


def shake(
    senses: Senses, speed: float, most: float, effort: float = 0.0
) -> Generator[float, None, Response]:
    """Push to and fro ever harder, up to `most`, until the cart reaches this speed both ways."""
    rig, period, start, stuck = senses.rig, senses.rig.loop.period, senses.x, 0.0
    ticks, span = max(round(STROKE / period), rig.loop.delay + 1), math.ceil(STROKE / 3 / period)
    track, reached, spare = [start] * (2 * ticks + span), [0.0] * 3, 2 * FELT
    brief = True  # the first push, and any that would add to a drift
    for pushes, side in enumerate(itertools.cycle((1, -1))):
        for tick in range((ticks + 1) // 2 if brief else ticks):
            if tick == rig.loop.delay:  # the push before this one has just ended
                reached.append(-side * senses.speed)
            yield side * effort
            track.append(senses.x)
        answer = (
            reached[-1] + 2 * reached[-2] + reached[-3]
        ) / 4  # m/s that follow the pushes, whatever the drift
        lately = np.array(track[-2 * ticks - span :])
        speeds = (lately[span:] - lately[:-span]) / (span * period)
        both_ways, drift = min(speeds.max(), -speeds.min()), speeds.max() + speeds.min()
        hardest = effort >= most or abs(answer) > GROWTH * speed
        spare -= hardest
        needed = speed if spare and abs(answer) < speed else speed * 2 / 3
        if min(both_ways, 2 * abs(answer)) >= needed:
            break
        strayed = abs(senses.x - start) > rig.cart.travel / 4 and abs(answer) > speed / 10
        if strayed or (not spare and abs(drift) > speed):
            raise Fault(
                "the motor drives the cart only one way",
                "look for a board.driver of the wrong type, a loose wire to the driver, or a track "
                "that slopes",
            )
        if not spare:
            raise still_cart()
        stuck = effort if abs(answer) < speed / 10 and pushes > 1 else stuck
        wanting = 0.0 if hardest else max(1 - abs(answer) / speed, 1 / 3)
        effort = min(effort + wanting * ((GROWTH - 1) * effort + STEP), most)
        brief = abs(answer) > speed / 4 and -side * math.copysign(1.0, answer) * drift > speed
    for _ in range(ticks // 2):
        yield -side * effort
    return Response(1 if answer > 0 else -1, effort, stuck)


def feel(senses: Senses, response: Response, since: float) -> Generator[float, None, Response]:
    """Shake on, until the pole has had enough to answer."""
    ticks = round(STROKE / senses.rig.loop.period)
    while senses.sample.time - since < FELT * STROKE:
        for side in [1] * (ticks // 2) + [-1] * ticks + [1] * (ticks - ticks // 2):
            yield side * response.effort
    return response._replace(scale=felt_scale(senses.trace(since), senses.rig, STROKE))


def homing_effort(rig: Rig) -> float:
    """The most that the driver is sent in a shake: by the model, a growth or two too much."""
    motor = actuator_of(rig)
    sticking = max(STICTION * motor.dead_band, rig.cart.stiction / motor.force)
    needed = GROWTH * sticking + motor.command(2 * CREEP / STROKE, CREEP)
    return min(GROWTH * motor.compensated(needed), 0.99)


def try_directions(senses: Senses) -> Pilot:
    """For a plant that we did not wire: its motor, its x and its angle must all agree."""
    senses.note, began = "trying the motor's direction", senses.sample.time
    response = yield from shake(senses, CREEP / 2, homing_effort(senses.rig))
    if response.direction < 0:
        remedy = "a positive u must move it toward +x: reverse the motor, or the sign of x"
        raise Fault("the cart runs the wrong way", remedy)
    scale = (yield from feel(senses, response, began)).scale
    if scale.value + 3 * scale.error < 0:
        remedy = "theta must be positive toward +x: reverse its sign, or those of both u and x"
        raise Fault("the pole swings the wrong way", remedy)
    check_felt(scale, "check that read() gives metres and radians")
    return "the directions are right"


def check_felt(scale: Measured, remedy: str) -> None:
    if scale._replace(value=abs(scale.value)).differs(1.0, UNFELT):
        raise Fault(
            f"the pole swung {abs(scale.value):.2f} times as far as the cart's motion calls for",
            f"look for a pole that is held, or an angle sensor that is dead; or {remedy}",
        )


def still_cart() -> Fault:
    return Fault(
        "the cart's count stands still when the motor pushes",
        "look for a motor that has no power or too little, a cart encoder that is dead, or "
        "something that holds the cart",
    )
