"""The one watch: does the machine move as its two equations say?

The cart's motion has three witnesses: its count, the motor that pushes it, and the pole that it
shoves. Each equation sets one of the last two against the count, and its residual is added up to
the speed by which they differ. If both dispute the count, the count is wrong. If only one does,
the fault is on that one's side.

A board with no computer has this in C, as alone_watch.h. The tests hold the two together.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from sim import residuals
from sim.actuators import actuator_of
from sim.arithmetic import shrunk, sign, wrap
from sim.dynamics import State
from sim.estimator import Reading
from sim.guard import guard_of
from sim.residuals import Point
from sim.rig import Rig
from sim.sensors import resolution_of, variances_of
from sim.takeover import LOST
from sim.tasks import UPRIGHT, from_goal

SMOOTHING = 0.1  # s: two swings of the softest belt that we allow for, 20 Hz
MEMORY = 0.25  # s over which evidence fades, so that a small and lasting error never adds up
MODEL_ERROR = 0.15  # of each term. A rig file that is so far off still balances
LEAN_ERROR = math.radians(2)  # of the angle's zero and of the track's slope, as the guide allows
DISPUTE = 0.12  # m/s: a little under a creep, so that a cart which stalls in one is noticed
SLIGHT = DISPUTE / 2  # m/s: enough from the motor, if the pole disputes the count as well
UNSEEN = DISPUTE * SMOOTHING  # m that a part may go, by its equation, while its count stands
WEAKEST = 0.3  # of its force, which the motor alone may lack: the dead zone of a poor driver
SIGMAS = 5  # normal noise passes this once in a day of ticks
FLICKER = 1.5  # counts: an encoder with one dead channel still moves by one


class Errors(NamedTuple):
    """By how much each term of the two equations may be wrong."""

    motor: float = MODEL_ERROR
    pole: float = MODEL_ERROR


UNKNOWN = 1.0  # excuses any residual, since none exceeds the sum of its terms' sizes
MEASURED = Errors(pole=0.05)  # a pole that was just timed errs only by its sensor's nonlinearity
UNMEASURED = Errors(0.6, 0.6)  # a term that is wrong fourfold leaves (4 − 1) / (4 + 1) of the sum


class Finding(NamedTuple):
    cause: str  # which side disagrees
    remedy: str  # what usually causes that


COUNT = Finding(
    "the cart's count is not what its motor and its pole say",
    "look for a cart encoder that is dead or reversed, a belt that slips, or a motor with no power",
)
MOTOR = Finding(
    "the cart did not move as its motor drove it",
    "look for a motor that has no power or has its wires swapped, or a rig file that does not fit "
    "the machine",
)
POLE = Finding(
    "the pole did not move as its cart shoved it",
    "look for an angle sensor that is dead or loose, something that touched the pole, or a belt "
    "that slips",
)
STEPS = Finding(
    "the pole did not move as the steps say",
    "look for lost steps (from a stepper that lacks power), a belt that slips, or a motor that has "
    "its wires swapped",
)
UNFELT = Finding(
    "the pole did not feel the steps that were sent",
    "look for lost steps (from a stepper that lacks power), an angle sensor that is dead, or a "
    "pole that is held",
)


class Row(NamedTuple):
    """The two equations at one tick, in m/s²."""

    motor_residual: float
    x_ddot: float
    push: float
    drag: float
    pull: float  # of the pole on the cart
    unsure: float  # what friction and a lossy driver may add or take, beyond the model's error
    pole_residual: float
    fall: float
    shove: float
    blind: float  # not 0 if the angle is a guess


class Gauge(NamedTuple):
    kept: float  # the share of its speed that a tally keeps for a period
    blur: float  # m/s that noise may feign
    flicker: float  # by which a count may move, and still stand
    hidden: float  # m/s by which a part whose count stands may be faster than the tally says


class Tally:
    """The motion that one equation calls for, and that the readings have not shown."""

    def __init__(self, period: float, gauge: Gauge) -> None:
        self.speed = 0.0  # m/s
        self.unseen = 0.0  # m that its part has gone, by the equation, since its count changed
        self.stands = False  # its count has not changed at all since the last tick
        self._last = math.nan
        self.gauge = gauge
        self._period, self._low, self._high = period, -math.inf, math.inf

    def add(self, residual: float, allowance: float, position: float) -> None:
        """The first two are in m/s²."""
        speed = self.gauge.kept * self.speed - residual * self._period
        self.speed = shrunk(speed, allowance * self._period)
        self.unseen += sign(self.speed) * max(abs(self.speed) + self.gauge.hidden, 0) * self._period
        self.stands, self._last = position == self._last, position
        self._low, self._high = min(self._low, position), max(self._high, position)
        if self._high - self._low > self.gauge.flicker:
            self._low = self._high = position
            self.unseen = 0.0

    def beyond(self, limit: float) -> float:
        return shrunk(self.speed, limit + self.gauge.blur)


class Watch:
    """Give it each reading, and `excuse` those taken with the motor off or the centre unknown."""

    def __init__(self, rig: Rig) -> None:
        self.errors = Errors()
        self.goal = UPRIGHT  # the angle at which the pole is being kept, and so may be touched
        self._rig, self._guard = rig, guard_of(rig)
        self._motor = actuator_of(rig)
        self.window = residuals.window_of(SMOOTHING, rig.loop.period)
        self._coefficients = residuals.motor_coefficients(rig), residuals.pole_coefficients(rig)
        self.forget()

    def forget(self) -> None:
        """Begin afresh, as if the next reading were the first."""
        rig, period, length = self._rig, self._rig.loop.period, self._rig.pole.length
        count, (x_variance, theta_variance) = resolution_of(rig), variances_of(rig)
        blur = SIGMAS * float(np.linalg.norm(np.diff(self.window, prepend=0, append=0))) / period
        fading = 1 / MEMORY + self._motor.slowing
        x_blur, theta_blur = blur * math.sqrt(x_variance), blur * length * math.sqrt(theta_variance)
        # What was allowed for a slope hides a slow cart, which in time goes as far as a fast one.
        hidden = rig.gravity * LEAN_ERROR / fading
        of_cart = Gauge(math.exp(-fading * period), x_blur, FLICKER * count.x, hidden)
        of_pole = Gauge(math.exp(-period / MEMORY), theta_blur, FLICKER * count.theta, -theta_blur)
        self.cart, self.pole = Tally(period, of_cart), Tally(period, of_pole)
        self.weakness = WEAKEST * self._motor.acceleration / fading  # m/s
        self._points: deque[Point] = deque(maxlen=len(self.window) + 2)
        self._rows: deque[Row] = deque(maxlen=len(self.window))
        self._sent, self._seen = 0.0, 0  # seen: angles in a row
        self._lag = 0.0  # m/s of residual that a reading which is half a tick late would explain
        self._upright_for = -math.inf  # s for which the pole still counts as kept at its goal
        self._tapped_for = -math.inf  # s for which the last tap is still forgiven
        self._trusted_x = 0.0  # the count just before the last tap
        self._stood = math.inf  # s since the pole was last seen down

    @property
    def suspicion(self) -> Finding | None:
        """What has just been let pass as a tap, and may have been this instead."""
        return STEPS if self._tapped_for > -MEMORY else None

    def excuse(self) -> None:
        """Drop the evidence so far. While the motor is off, people may move anything."""
        self.cart.speed = self.cart.unseen = self.pole.speed = self.pole.unseen = 0.0

    def update(self, reading: Reading, blind: bool = False) -> Finding | None:
        """What is wrong, if anything. An angle that is a guess, or in a hand, is `blind`."""
        if reading.missed == 1 and self._points and not reading.fresh:  # guess the one between
            x, theta, _ = self._points[-1]
            between = Reading(
                (x + reading.x) / 2, theta + wrap(reading.theta - theta) / 2, reading.u
            )
            return self.update(between, blind) or self.update(reading._replace(missed=0), blind)
        if reading.missed or reading.fresh:
            self._points.clear()
            self._rows.clear()
        sent, self._sent = self._sent if self._rig.loop.delay else reading.u, reading.u
        self._seen = 0 if blind else self._seen + 1
        self._points.append(Point(reading.x, reading.theta, sent))
        if len(self._points) >= 3:
            self._rows.append(self._row(blind=self._seen < 3))
        if len(self._rows) < len(self.window):
            return None
        self._add_up(reading)
        # A pole that was timed needs less of this, unless its weight stretches the cart's belt.
        load = max(self._rig.pole.mass / self._rig.cart.mass, 1.0)
        lag = self._lag * min(load * self.errors.pole / MODEL_ERROR, 1.0)
        by_pole = self.pole.beyond(DISPUTE + lag)
        return self._judge_motor(reading, by_pole) or self._judge_pole(reading, by_pole)

    def _row(self, blind: bool) -> Row:
        (motor, pole), length = self._coefficients, self._rig.pole.length
        *_, before, now, after = self._points
        m = residuals.motion_at(before, now, after, self._rig.loop.period, self._rig.axis.curvature)
        # A count that only inches may be the belt's give, while the cart sticks.
        m = m._replace(sliding=m.sliding * min(abs(m.x_dot) / (DISPUTE / 2), 1.0))
        fall, shove, damping, friction = np.multiply(pole, residuals.pole_terms(m))
        push, dead_zone, drag, sliding = np.multiply(motor, residuals.motor_terms(m))
        fall += m.centrifugal  # to the pole, that is one more kind of gravity
        # The pole pulls as its own equation says, so a hand on it does not count against the motor.
        free = m._replace(theta_ddot=fall + shove + damping + friction)
        pull = residuals.mass_acceleration(free, self._guard.lever, self._guard.whirl) - m.x_ddot
        driven = push + dead_zone + drag + sliding
        grip = self._motor.breakaway / self._motor.mass
        unsure = grip * (1 - abs(m.sliding) + self.errors.motor)
        if driven * m.x_dot < 0 and m.sent * m.x_dot >= 0:  # a lossy driver brakes less
            unsure += min(2 * motor.dead_zone, abs(driven))
        return Row(
            motor_residual=m.x_ddot + pull - driven,
            x_ddot=m.x_ddot,
            push=push + dead_zone,
            drag=drag,
            pull=pull,
            unsure=unsure,
            pole_residual=length * (m.theta_ddot - free.theta_ddot),
            fall=length * fall,
            shove=length * shove,
            blind=blind,
        )

    def _add_up(self, now: Reading) -> None:
        period, slope = self._rig.loop.period, self._rig.gravity * LEAN_ERROR
        row = Row(*(self.window @ self._rows).tolist())
        size = abs(row.x_ddot) + abs(row.push) + abs(row.drag) + abs(row.pull)
        self.cart.add(row.motor_residual, self.errors.motor * size + row.unsure + slope, now.x)
        if not row.blind:
            size = abs(row.fall) + abs(row.shove)
            self.pole.add(row.pole_residual, self.errors.pole * size + slope, now.theta)
        self._lag = max(self._lag * (1 - period / MEMORY), abs(row.x_ddot) * period / 2)

    def _judge_motor(self, now: Reading, by_pole: float) -> Finding | None:
        if self._motor.kinematic:  # the count is the sum of the commands, so it agrees with them
            return None
        by_motor = self.cart.beyond(SLIGHT) * math.cos(now.theta)  # as the pole feels it
        if by_motor * by_pole > 0 or self._runs_unseen(now.x):
            return COUNT
        if not self.cart.beyond(max(DISPUTE, self.weakness) + self._lag):
            return None
        # A pole near the horizontal feels little, so it cannot vouch for the count.
        vouches = abs(math.cos(now.theta)) > 1 / 2 and by_motor * self.pole.beyond(0.0) <= 0
        return MOTOR if vouches and not self.cart.stands else COUNT

    def _judge_pole(self, now: Reading, by_pole: float) -> Finding | None:
        self._run_timers(now.theta)
        frozen = abs(self.pole.unseen) > UNSEEN
        if not frozen and (not by_pole or self._forgive_a_hand(now)):
            return None
        if self._motor.kinematic:
            return UNFELT if frozen or self.pole.stands else STEPS
        return COUNT if self.cart.stands and not self.pole.stands and now.u else POLE

    def _run_timers(self, theta: float) -> None:
        period, kept = self._rig.loop.period, abs(from_goal(theta, self.goal)) < LOST
        self._upright_for = SMOOTHING if kept else self._upright_for - period
        self._stood = self._stood + period if self._upright_for >= 0 else 0.0
        self._tapped_for -= period

    def _runs_unseen(self, x: float) -> bool:
        """Whether a cart whose count stands may have used up half of its room to stop."""
        guard, cart = self._guard, self.cart
        unseen = cart.unseen and cart.unseen + guard.brake.coasting * cart.speed
        room = min(guard.clearance, guard.brake.edge) - math.copysign(1.0, unseen) * x
        return abs(unseen) > max(room / 2, UNSEEN)

    def _forgive_a_hand(self, now: Reading) -> bool:
        """People touch a pole that is kept still. While the motor vouches for the count, let them.

        A stepper cannot vouch for it. There one brief tap at a time is all that is forgiven, and
        only while the cart has room to stop even if it has gone the opposite way to its steps.
        """
        if self._stood < MEMORY:  # it is down, or only passing the top
            return False
        if not self._motor.kinematic:
            self._upright_for = SMOOTHING  # the pole may fall before its tally has faded
            return True
        period = self._rig.loop.period
        if self._tapped_for < -MEMORY:
            self._tapped_for, self._trusted_x = SMOOTHING + period, self._points[0].x
        self.pole.speed = 0.0
        by_steps = State(now.x, (now.x - self._points[-2].x) / period, now.theta, 0.0)
        opposite = 2 * self._trusted_x - self._guard.brake.resting_place(now.u, by_steps)
        return self._tapped_for >= 0 and abs(opposite) < self._rig.cart.travel / 2
