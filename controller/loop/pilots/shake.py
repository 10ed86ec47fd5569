"""The first motion of any cart: a shake in place, which begins too softly to move it.

Its pushes cancel, so it is harmless whichever way the motor runs, even with every sensor dead.
"""

import itertools
import math
from collections.abc import Callable, Generator, Iterator
from typing import NamedTuple

import numpy as np

from controller.errors import Fault
from controller.loop.pilots.pilot import Abandoned, Pilot, Senses
from sim.actuators import actuator_of
from sim.dynamics import Floats
from sim.guard import CREEP
from sim.regression import SURE, Measured, felt_scale
from sim.rig import Rig

STROKE = 0.12  # s of one push: long beside a belt's ringing, and short beside a pole's swing
GROWTH, STEP = 1.15, 0.01  # of the effort, from one push to the next: 0 to 1 takes 2.4 s
LEAST_GROWTH = 1 / 3  # of that, so that it still grows when the speed is nearly reached
SHAKEN = CREEP / GROWTH  # m/s, so that the last growth of a shake's effort ends at a creep
STIRRING = 1 / 10  # of the speed that is asked for: a cart that answers with less is stuck
CLEAR = 1 / 4  # of it, from which the answer's sign is trusted
NEARLY = 2 / 3  # of it, which will do for the way that a drift makes slower
FELT = 8  # pushes, from which the pole gives the scale to about a tenth
SWING = 2.5  # s: a whole one of the longest pole that a board takes, 1.5 m
PATIENCE = 60.0  # s for a pole to stop whirling, as for a person to lift one
UNFELT = 3.0  # times: a pole that answers so much less, or more, than it should has a wrong sensor


class Response(NamedTuple):
    """How a machine answered its shake. The defaults are of a stepper that is as its file says."""

    direction: int = 1  # of the count, under a positive command
    effort: float = 0.0  # that brought the cart to the speed that was asked for
    stuck: float = 0.0  # the greatest effort that did not move it
    scale: Measured = Measured(1.0, 0.0)  # by the pole: true metres for each that is counted


def shake(
    senses: Senses, speed: float, most: float, effort: float = 0.0
) -> Generator[float, None, Response]:
    """Push to and fro ever harder, up to `most`, until the cart reaches this speed both ways."""
    start, ticks, stuck, reached = senses.x, stroke_ticks(senses.rig), 0.0, [0.0] * 3
    spare = 2 * FELT  # pushes that may yet be tried once the effort has ceased to grow
    brief = True  # the first push is, and so is any that would add to a drift
    for pushes, side in enumerate(itertools.cycle((1, -1))):
        yield from stroke(senses, side, effort, (ticks + 1) // 2 if brief else ticks, reached)
        answer, both_ways, drift = _speeds_of_late(senses, reached)
        hardest = effort >= most or abs(answer) > GROWTH * speed
        spare -= hardest
        if pushes >= 3 and _is_enough(abs(answer), both_ways, speed, spare):
            break
        moves = abs(answer) > STIRRING * speed
        strayed = moves and abs(senses.x - start) > senses.rig.cart.travel / 4
        if strayed or (not spare and abs(drift) > speed):
            raise _one_way()
        if not spare:
            yield from [-side * effort] * (ticks // 2)  # the cart may be moving, uncounted
            raise still_cart()
        if pushes > 1 and not moves:
            stuck = effort
        if not hardest:  # more slowly, the nearer it is to the speed
            short = max(1 - max(abs(answer), abs(reached[-1])) / speed, LEAST_GROWTH)
            effort = min(effort + short * ((GROWTH - 1) * effort + STEP), most)
        brief = abs(answer) > CLEAR * speed and -side * math.copysign(1.0, answer) * drift > speed
    yield from [-side * effort] * (ticks // 2)
    return Response(1 if answer > 0 else -1, effort, stuck)


def _is_enough(answer: float, both_ways: float, speed: float, spare: int) -> bool:
    """The verdict, once three pushes have ended. An end stop may halve their answer."""
    needed = speed if spare and answer < speed else NEARLY * speed
    return min(both_ways, 2 * answer) >= needed


def stroke(
    senses: Senses, side: int, effort: float, ticks: int, reached: list[float]
) -> Iterator[float]:
    """One push. Once the one before it has ended, the speed along that one joins `reached`."""
    for tick in range(ticks):
        if tick == senses.rig.loop.delay:
            reached.append(-side * senses.speed)
        yield side * effort


def stroke_ticks(rig: Rig) -> int:
    return max(round(STROKE / rig.loop.period), rig.loop.delay + 1)


def _speeds_of_late(senses: Senses, reached: list[float]) -> tuple[float, float, float]:
    """The speed that follows the pushes, that reached both ways, and one way's excess."""
    answer = (reached[-1] + 2 * reached[-2] + reached[-3]) / 4  # cancels a drift and a pole's pull
    period = senses.rig.loop.period
    span = math.ceil(STROKE / 3 / period)  # ticks, in which a belt's rattle does not get far
    x = senses.trace(senses.sample.time - (2 * stroke_ticks(senses.rig) + span) * period).points.x
    speeds = np.append((x[span:] - x[:-span]) / (span * period), [0.0] * (len(x) <= span))
    return answer, min(speeds.max(), -speeds.min()), speeds.max() + speeds.min()


def shake_on(senses: Senses, effort: float, since: float) -> Iterator[float]:
    """Until the pole has had enough to answer."""
    half = [effort] * math.ceil(stroke_ticks(senses.rig) / 2)
    while senses.sample.time - since < FELT * STROKE:
        yield from [*half, *(-u for u in 2 * half), *half]


def answers_strokes(senses: Senses, effort: float) -> Generator[float, None, bool]:
    """Whether the cart follows a few pushes to and fro, of an effort that has just shaken it."""
    ticks, delay, reached = stroke_ticks(senses.rig), senses.rig.loop.delay, list[float]()
    for push, length in enumerate([(ticks + 1) // 2, *[ticks] * 5, max(ticks // 2, delay + 1)]):
        yield from stroke(senses, (-1) ** push, effort, length, reached)
    # These weights cancel a drift, and the pull of a swinging pole.
    answer = np.average(reached[-5:], weights=(1, 4, 6, 4, 1))
    return bool(abs(answer) > SHAKEN / 5)  # an end stop may leave a shake a third of its speed


def wait_for_pole(
    senses: Senses, calm: Callable[[Floats], object], meanwhile: Callable[[], float] = lambda: 0.0
) -> Iterator[float]:
    """Until its angles of late are `calm`. One that whirls throws the cart about."""
    note = senses.note
    for _ in senses.lasting(PATIENCE):
        theta = np.unwrap(senses.trace(senses.sample.time - SWING).points.theta)
        if np.ptp(theta) < math.pi and calm(theta):
            senses.note = note
            return
        senses.note = "waiting for the pole to hang; you may steady it"
        yield meanwhile()
    raise Abandoned(f"timed out: the pole has not hung calmly in {PATIENCE:.0f} s; steady it")


def homing_effort(rig: Rig) -> float:
    """The most that the driver is sent in a shake: by the model, a growth or two too much."""
    motor = actuator_of(rig)
    needed = GROWTH * motor.breakaway / motor.force + motor.command(2 * CREEP / STROKE, CREEP)
    return min(GROWTH * motor.compensated(needed), 1.0)


def try_directions(senses: Senses) -> Pilot:
    """For a plant that we did not wire: its motor, its x and its angle must all agree."""
    yield from wait_for_pole(senses, lambda theta: len(theta) * senses.rig.loop.period > SWING / 5)
    senses.note, began = "trying the motor's direction", senses.sample.time
    response = yield from shake(senses, CREEP / 2, homing_effort(senses.rig))
    if response.direction < 0:
        remedy = "a positive u must move it toward +x: reverse the motor, or the sign of x"
        raise Fault("the cart runs the wrong way", remedy)
    yield from shake_on(senses, response.effort, began)
    scale = felt_scale(senses.trace(began), senses.rig, STROKE)
    if scale.value + SURE * scale.error < 0:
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


def _one_way() -> Fault:
    causes = "a board.driver of the wrong type, a loose wire to the driver, or a track that slopes"
    return Fault("the motor drives the cart only one way", f"look for {causes}")


def still_cart() -> Fault:
    return Fault(
        "the cart's count stands still when the motor pushes",
        "look for a motor that has no power or too little, a cart encoder that is dead, or "
        "something that holds the cart",
    )
