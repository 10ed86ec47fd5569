"""A few seconds of dashes about the centre, which show a DC motor and how it brakes.

No model is used. The first dash is harmless, and each shows how fast and how hard the next may be.
"""

import math
from collections.abc import Generator, Iterable, Iterator
from itertools import groupby

from controller.errors import Fault
from controller.loop.pilots.pilot import SPEED_TIME, Senses
from controller.loop.pilots.shake import GROWTH, STEP, STROKE, Response, still_cart
from sim.arithmetic import clamp
from sim.guard import CREEP, lever_of, whirl_of
from sim.residuals import mass_position
from sim.sensors import resolution_of
from sim.watch import MOTOR

DASHES = (  # how each begins and ends: 3 s of them are enough for a policy that swings up
    ("hard", "coast"), ("hard", "coast"), ("gentle", "brake"),
    ("hard", "brake"), ("hard", "coast"), ("gentle", "coast"),
    ("hard", "brake"), ("hard", "brake"), ("gentle", "coast"),
)  # fmt: skip
SLOWEST = 1.5 * CREEP  # m/s of the first dash, before any coast has shown how the cart slows
LONGEST = 0.3  # s of one push or coast, in which the weakest motor that can balance gains 1 m/s
HARDER = 1.3  # times the effort, from one hard dash to the next
SLOWING = 2.0  # m/s² with which any cart that can balance a pole can be stopped
GIVE = 0.005  # m by which a belt's play and stretch may let the count move, and not the cart


def dashes(senses: Senses, shaken: Response, top_speed: float = math.inf) -> Iterator[float]:
    """Beginning with the effort of a shake, gentle pushes take turns with ever harder ones.

    Only pushes of several sizes, both with the cart's motion and against it, tell the motor's force
    from its dead zone, and that from friction.
    """
    room, least, hard = senses.rig.cart.travel / 4, shaken.effort, shaken.effort
    speed, fastest, side, failed = SLOWEST, min(math.sqrt(SLOWING * room), top_speed), 1.0, False
    for push, ending in DASHES:
        side = -side if failed or abs(senses.x) < room / 4 else -math.copysign(1.0, senses.x)
        effort = hard if push == "hard" else min(GROWTH * least, (shaken.stuck + 2 * hard) / 3)
        start = senses.x
        gain = yield from _push(senses, side * effort, speed, room / 2)
        if not gain and failed and abs(senses.x - start) < GIVE:  # else its pole turned it round
            raise still_cart()
        failed = not gain
        if ending == "coast" and not failed:
            coasting = yield from _coast(senses, side, room)
            speed = clamp(room / coasting, SLOWEST, min(2 * speed, fastest))
        if side * senses.speed > CREEP / 2:
            yield from _push(senses, -side * least, 0.0, room)
        # Only while the ticks of delay add little to the speed.
        if effort == hard and gain < speed / 3:
            hard = min(HARDER * hard + STEP, 1.0)
    yield from senses.waiting(STROKE)


def _push(senses: Senses, u: float, speed: float, reach: float) -> Generator[float, None, float]:
    """Up to this speed or this place. Returns the speed gained in a tick: 0 if it stood."""
    side, delay = math.copysign(1.0, u), senses.rig.loop.delay
    first, gain = side * senses.speed, 0.0
    for tick, _ in enumerate(senses.lasting(LONGEST)):
        now, pushed = side * senses.speed, tick - delay
        gain = (now - first) / max(pushed - 0.5, 1.0) if pushed > 0 else 0.0
        if pushed * senses.rig.loop.period > STROKE / 3 and pushed > 1 and _stands(senses):
            return 0.0
        if now + (delay + 0.5) * gain >= speed or (now > CREEP and side * senses.x > reach):
            break
        yield u
    return max(gain, STEP)


def _stands(senses: Senses) -> bool:
    """For a tick, or as long as a coarse count may while its cart turns round."""
    turning = min(resolution_of(senses.rig).x / (CREEP / 8), STROKE / 3)
    ticks = max(round(turning / senses.rig.loop.period), 1)
    return all(senses.history[-1 - age][1] == senses.x for age in range(1, ticks + 1))


def _coast(senses: Senses, side: float, reach: float) -> Generator[float, None, float]:
    """Let it roll. Returns, in s, the way that it takes for each m/s that it loses."""
    rig, lever, track = senses.rig, lever_of(senses.rig), []
    for _ in senses.lasting(LONGEST):
        track.append(side * (senses.x + lever * math.sin(senses.sample.reading.theta)))
        if len(track) > rig.loop.delay + 4 and (side * senses.speed <= 0 or track[-1] > reach):
            break
        yield 0.0
    if len(track) < rig.loop.delay + 3:  # ticks were missed
        return math.inf
    first, *_, last = track = track[rig.loop.delay :]
    lost = (track[1] - first - last + track[-2]) / rig.loop.period
    return max(last - first, 1e-6) / max(lost, 1e-6)


def obeyed(senses: Senses, commands: Iterable[float]) -> Iterator[float]:
    """These commands, unless the cart gathers speed against one. The loop's delay must be right.

    That needs no model of the motor. A creep is let pass as noise, but not beyond the travel.
    """
    for u, same in groupby(commands):
        side = math.copysign(1.0, u)
        backing = 0.0  # m/s at which it went the other way before this push took hold
        for tick, _ in enumerate(same):
            # A pole may throw its cart back, but not their centre of mass, if the masses are right.
            backward = -side * _speed_together(senses)
            allowed = CREEP if -side * senses.x < senses.rig.cart.travel / 2 else 0.0
            if tick <= senses.rig.loop.delay + 1:
                backing = max(backing, backward)
            elif u and min(backward, -side * senses.speed) > backing + allowed:
                raise Fault(*MOTOR)
            yield u


def _speed_together(senses: Senses) -> float:
    """Of the centre of mass of cart and pole, as counted."""
    rig = senses.rig
    x, theta, _ = senses.trace(senses.sample.time - SPEED_TIME - rig.loop.period).points
    centre = mass_position(x, theta, lever_of(rig), whirl_of(rig))
    seconds = senses.sample.time - senses.history[-len(x)][0]
    return float(centre[-1] - centre[0]) / max(seconds, rig.loop.period)
