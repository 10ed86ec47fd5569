"""A stepper: its limits on the board, its slow move, and its trial.

Its count goes on against an end stop, or with no power, so only the pole shows what the cart does.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import ClassVar

import numpy as np

from controller.errors import Fault
from controller.loop.pilots.pilot import Senses
from controller.loop.pilots.shake import STROKE, Response, wait_for_pole
from controller.plants.serial.builds import build_for
from controller.plants.serial.drive import Drive, Move, check_pole, creep_of
from controller.plants.serial.hardware import (
    CALIBRATE,
    measured_rate,
    pole_edges,
    pole_pull,
    too_fast,
)
from firmware_bridge import wire
from sim import residuals
from sim.actuators import actuator_of
from sim.arithmetic import clamp
from sim.axis import Axis
from sim.dynamics import physics_of
from sim.feasibility import hindrances
from sim.guard import CREEP
from sim.regression import CERTAIN, LIKELY, SURE, SWING_WINDOW, felt_scale
from sim.rig import Rig
from sim.scales import scales_of
from sim.watch import MEASURED, Watch

STEP_SHARE = 0.6  # of a board's time for edges, which its top step rate takes; measured on the chip
FULL_STEPS, PULLEY = 200, 0.04  # in a turn, and m of belt in a turn
ROUNDS = 10  # of rocking: two each for an end stop, late power and agreeing, and four to speed up
AGREEMENT = 0.15  # of the scale, within which two rounds agree, beyond their noise
GENTLY = CREEP / (STROKE / 2)  # m/s², as in a shake
CALM = math.radians(60)  # from side to side, within which the cosine is nearly 1
ENOUGH = 8.0, 1.7  # m/s² and m/s, beyond which no policy gains anything
FORCE_MARGIN = 2.0  # times what will be asked of it: the usual rule for sizing a stepper
SPEED_MARGIN = 1.3  # likewise, and from one trial to the next
RUNGS = 11  # trials, so that the first is at a creep


class StepperDrive(Drive):
    scale_key = "motor.steps_per_metre"
    guesses: ClassVar = {
        "motor.kind": "stepper", "motor.max_acceleration": 1.0, "motor.max_speed": CREEP,
    }  # fmt: skip
    motion_sensor = "angle sensor"
    counts_the_cart = False

    def check(self) -> None:
        rig, steps = self.rig, self.rig.counts_per_metre
        if (speed := rig.cart_motor.max_speed) > (most := fastest_stepping(rig)):
            slower = _limited(rig, rig.cart_motor.max_acceleration, max(most, 0.01))
            lower = f"lower motor.max_speed to {slower.motor.max_speed:g}, or "
            raise ValueError(
                f"with this motor.steps_per_metre, {rig.axis.length(speed, '/s', 'g')} is "
                f"{speed * steps:,.0f} steps a second, and the board can make {most * steps:,.0f}; "
                f"{'' if hindrances(slower) else lower}set fewer microsteps and {CALIBRATE}"
            )

    def top_rate(self) -> float:
        return self.rig.cart_motor.max_speed * self.rig.counts_per_metre

    def most_rate(self) -> float:
        return fastest_stepping(self.rig) * self.rig.counts_per_metre

    def settings(self, usual: wire.Configure) -> wire.Configure:
        motor, per_metre = self.rig.cart_motor, self.rig.counts_per_metre
        top = math.floor(motor.max_speed * per_metre)
        return usual._replace(
            acceleration=motor.max_acceleration * per_metre,
            max_speed=top,
            homing_speed=min(usual.homing_speed, top),
            homing_duty=usual.max_duty,
        )

    def prove(self, senses: Senses, calibrated: bool) -> Move[float]:
        """No steady level on any pin sets a stepper going."""
        yield from ()
        return 0.0

    def try_out(self, senses: Senses, effort: float, calibrated: bool) -> Move[Response]:
        """Rock out and back, in time with the pole, until it twice gives the same size of a step.

        A rig file that is calibrated counts as the first time.
        """
        speed = CREEP * clamp(coarsest_scale(self.rig.axis) / self.rig.counts_per_metre, 1 / 8, 1.0)
        half_swing, last = math.pi / scales_of(self.rig).omega, 1.0 if calibrated else 0.0
        most, out = [math.inf], -1  # the most that the scale can be, by each round; the way out
        yield from senses.waiting(half_swing / 2)
        for _ in range(ROUNDS):
            began = senses.sample.time - half_swing / 2
            yield from _out_and_back(senses, out * speed, half_swing)
            scale = felt_scale(senses.trace(began).hanging(), self.rig, half_swing)
            felt = abs(scale.value) > CERTAIN * scale.error
            if felt and abs(scale.value - last) < abs(last) * AGREEMENT + LIKELY * scale.error:
                return Response(scale=scale)
            # Too small an answer is drowned by the pole's own swing. None may be a dead sensor.
            answered = abs(scale.value) > LIKELY * scale.error or scale.error > AGREEMENT
            most.append(abs(scale.value) + SURE * scale.error if answered else math.inf)
            if max(most[-2:]) * speed < CREEP / 2:  # an end stop may have cut one round short
                speed = min(2 * speed, CREEP)
            last, out = (scale.value, out) if felt else (last, -out)  # a stop may be in the way
        raise Fault(
            "the pole does not feel the stepper's steps",
            "look for a motor with no power, a driver that is not enabled, or an angle sensor that "
            "is dead; if the steps are very fine, write motor.steps_per_metre roughly",
        )

    def rock(self, senses: Senses, response: Response, seconds: float) -> Iterator[float]:
        return _out_and_back(senses, creep_of(response), seconds)

    def calm(self, senses: Senses, speed: float) -> Iterator[float]:
        """A wide swing would drown the jolt of a stop."""
        return _calm(senses, speed, about=senses.x)

    def bring_down(self, senses: Senses) -> Iterator[float]:
        """On a free pivot it would take minutes to come down by itself."""
        calming = functools.partial(_give_way, senses, CREEP, about=senses.x)
        return wait_for_pole(senses, lambda theta: np.cos(theta).max() < 0, calming)

    def creep(
        self, senses: Senses, response: Response, speed: float, arrived: Callable[[], object]
    ) -> Move[float | None]:
        yield from _go(senses, 0.0, SWING_WINDOW)  # so that a stop at the very start can be seen
        began, stop = senses.sample.time, None
        due = began + 2 * SWING_WINDOW  # in less, a pole's own swing can mimic the start's jolt
        while not (stop or arrived()):
            yield _toward(senses, speed)
            if senses.sample.time > due:
                due, stop = senses.sample.time + STROKE, _blocked_at(senses, began, response, speed)
        yield from _go(senses, 0.0, abs(speed) / GENTLY + 2 * self.rig.loop.period)
        if not stop:
            return None
        senses.doubt(since=stop[0] - STROKE)
        return senses.x - stop[1]

    def unlimited(self) -> Rig:
        rig = self.rig
        pull = pole_pull(rig) / (rig.cart.mass + rig.pole.mass)  # which no trial has
        hardest, fastest = FORCE_MARGIN * ENOUGH[0] + pull, SPEED_MARGIN * ENOUGH[1]
        return _limited(rig, hardest, min(fastest, fastest_stepping(rig)))

    def measure(self, senses: Senses, response: Response, rounds: int) -> Move[Callable[[], Rig]]:
        """Dash ever faster and harder, until steps are lost or any policy would have enough."""
        motor, room, kept = self.rig.cart_motor, self.rig.cart.travel / 3, None
        senses.errors = None  # lost steps are no fault here, and each trial has a watch of its own
        for rungs_left in reversed(range(RUNGS)):
            share = SPEED_MARGIN**-rungs_left  # of the speed; a slow cart needs its force more
            acceleration = math.sqrt(share) * motor.max_acceleration
            half = acceleration * STROKE / 2  # a dash covers speed² / acceleration + speed · STROKE
            fits = math.sqrt(half**2 + acceleration * room) - half
            speed = min(share * SPEED_MARGIN * ENOUGH[1], fits)
            if not (yield from _dash(senses, acceleration, min(speed, motor.max_speed))):
                # Unless the motor or the sensor has failed, a gentle move is felt as before.
                yield from self.bring_down(senses)
                yield from self.calm(senses, CREEP)
                check_pole((yield from self.try_out(senses, 0.0, calibrated=True)).scale)
                break
            hardest = math.sqrt(share) * ENOUGH[0] / _heavier_when_level(self.rig)
            kept = hardest, min(speed / SPEED_MARGIN, motor.max_speed)
        if not kept:
            gentlest = self.rig.axis.length(acceleration, "/s²", ".1f")
            raise RuntimeError(
                f"the stepper loses steps even at {gentlest}; see that the cart runs freely, and "
                "raise the driver's current or the supply's voltage"
            )
        return functools.partial(_limited, self.rig, *kept)


def coarsest_scale(axis: Axis) -> float:
    """In steps a metre: the full steps of a 1.8° motor, on an arm or the usual 20-tooth pulley."""
    return FULL_STEPS / (math.tau * axis.radius or PULLEY)


def fastest_stepping(rig: Rig) -> float:
    """In m/s, what the board can step while it follows a falling pole."""
    limits = build_for(rig).limits
    if (spare := 1 - pole_edges(rig) / limits.edges) <= 0.1:
        raise ValueError(f"{too_fast(rig, 0.0)}; fit a coarser encoder to the pole")
    steps = min(limits.steps * min(spare / STEP_SHARE, 1.0), measured_rate(rig))
    return steps / rig.counts_per_metre


def _heavier_when_level(rig: Rig) -> float:
    """Times. A level pole adds its own inertia to an arm's, which no dash with it hanging tries."""
    return 1 + physics_of(rig).kappa / (rig.cart.mass + rig.pole.mass)


def _limited(rig: Rig, acceleration: float, speed: float) -> Rig:
    limits = rig.axis.in_file({"motor.max_acceleration": acceleration, "motor.max_speed": speed})
    return rig.changed({key: math.floor(100 * value + 1e-9) / 100 for key, value in limits.items()})


def _steps_speed(senses: Senses) -> float:
    """In m/s, at the moment when this tick's command takes effect."""
    rig, sample = senses.rig, senses.sample
    direction = rig.board.motor_direction if rig.board else 1
    now = sample.raw["speed"] * (direction or 1) / rig.counts_per_metre
    return now + rig.cart_motor.max_acceleration * rig.loop.period * sample.reading.u


def _toward(senses: Senses, speed: float, acceleration: float = GENTLY) -> float:
    wanted = (speed - _steps_speed(senses)) / senses.rig.loop.period
    return actuator_of(senses.rig).command(clamp(wanted, -acceleration, acceleration), speed)


def _go(senses: Senses, speed: float, seconds: float, hardest: float = GENTLY) -> Iterator[float]:
    for _ in senses.lasting(seconds):
        yield _toward(senses, speed, hardest)


def _out_and_back(senses: Senses, speed: float, each: float) -> Iterator[float]:
    """Out, back and at rest, for `each` seconds."""
    ramp = abs(speed) / min(GENTLY, actuator_of(senses.rig).acceleration)  # more, for turning
    for side, seconds in ((1, each), (-1, each + ramp), (0, each)):
        yield from _go(senses, side * speed, seconds)


def _give_way(senses: Senses, speed: float, about: float) -> float:
    """The command that takes energy from the pole, near this place and within this speed."""
    lean = clamp(4 * math.sin(senses.state.theta) / CALM, -1.0, 1.0)
    strayed = (senses.x - about) / (senses.rig.cart.travel / 8)
    return _toward(senses, speed * clamp(lean - strayed, -1.0, 1.0))


def _calm(senses: Senses, speed: float, about: float) -> Iterator[float]:
    """Give way to the pole, near this place, until it is calm.

    It gives up once a swing is no narrower than the last, as when the motor's wires are swapped.
    """
    swing = math.tau / scales_of(senses.rig).omega

    def width() -> float:
        return float(np.ptp(np.unwrap(senses.trace(senses.sample.time - swing).points.theta)))

    last = math.inf
    while width() >= CALM:
        for _ in itertools.takewhile(lambda _: width() >= CALM, senses.lasting(swing)):
            yield _give_way(senses, speed, about)
        if width() >= last:
            break
        last = width()
    yield from _go(senses, 0.0, abs(_steps_speed(senses)) / GENTLY)


def _blocked_at(
    senses: Senses, began: float, response: Response, speed: float
) -> tuple[float, float] | None:
    """The time and the count, if any, from which a standing cart explains the pole far better."""
    rig, now = senses.rig, senses.sample.time
    trace = senses.trace(max(now - 4 * SWING_WINDOW, began - SWING_WINDOW) - SWING_WINDOW / 10)
    m, period = trace.motion, trace.period
    times = now - period * np.arange(len(m.theta), 0, -1)
    # Half of the true jolt still explains most of it, and twice the true one explains none.
    scale = math.copysign(min(abs(felt := response.scale.value), CREEP / creep_of(response)), felt)
    terms, coupling = residuals.pole_terms(m), scale / rig.pole.length
    stops = np.flatnonzero((times >= began) & (times <= now - SWING_WINDOW / 2))
    # Each stop takes away the speed that the steps had then, and all that they gained later.
    moving = np.arange(len(times))[:, None] < np.append(len(times), stops)  # the first has no stop
    shoves = np.where(moving[:, 1:], terms.shove[:, None], 0.0)
    shoves[stops, range(len(stops))] = (m.x_dot / period - m.x_ddot / 2)[stops] * np.cos(
        m.theta[stops]
    )
    left = m.theta_ddot[:, None] - coupling * np.column_stack([terms.shove, shoves])
    left -= moving * np.reshape(scale**2 * m.centrifugal, (-1, 1))
    table = trace.smoothed([terms.gravity, np.cos(m.theta), *left.T], SWING_WINDOW)
    unknown, _ = np.linalg.qr(table[:, :2])  # the pole's own swing, whatever its length and zero
    squares = np.sum((table[:, 2:] - unknown @ (unknown.T @ table[:, 2:])) ** 2, axis=0)
    best = int(np.argmin(squares))
    smoothing = np.linalg.norm(residuals.window_of(SWING_WINDOW, period))
    jolt = coupling * max(abs(speed), CREEP) / period * smoothing
    # The last moment that was tried may have a better one after it.
    if squares[0] - squares[best] < max(squares[best], (jolt / 3) ** 2) or best == len(stops):
        return None
    return float(times[stops[best - 1]]), float(trace.points.x[stops[best - 1] + 1])


def _dash(senses: Senses, acceleration: float, speed: float) -> Move[bool]:
    """Cross the middle, with two jerks at top speed. Returns whether the cart kept up."""
    rig, watch, length = senses.rig, Watch(senses.rig), senses.rig.axis.length
    watch.errors = MEASURED
    yield from _calm(senses, 2 * CREEP, about=0.0)
    side, ramp = -math.copysign(1.0, senses.x), speed / acceleration + rig.loop.period
    jerk = (0.0, rig.loop.period), (side * speed, 2 * rig.loop.period)
    legs = (side * speed, ramp), *jerk, *jerk, (0.0, ramp + STROKE)
    for _ in senses.lasting(STROKE):
        watch.update(senses.sample.reading, senses.sample.blind)
        yield _toward(senses, 0.0)
    for u in itertools.chain(*(_go(senses, *leg, acceleration) for leg in legs)):
        senses.note = (
            f"trying {length(acceleration, '/s²', '.1f')} and {length(speed, '/s', '.2f')}"
        )
        if watch.update(senses.sample.reading, senses.sample.blind):
            yield from _go(senses, 0.0, ramp + STROKE, acceleration)
            return False
        yield u
    return True
