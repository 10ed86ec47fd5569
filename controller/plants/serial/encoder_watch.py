"""Telling a dead encoder from a pole or a cart that is merely standing still.

Each of the two equations of motion says how one part's speed must change, given what the other
part and the motor did. While a count stands, the motion that it fails to show is added up.
"""

import math
from collections import deque

from controller.loop.pilots.target import Target
from sim.actuators import actuator_of
from sim.arithmetic import clamp, shrunk
from sim.estimator import Reading
from sim.guard import guard_of
from sim.rig import FALLEN, Rig
from sim.sensors import resolution_of

FLICKER = 1.5  # counts: an encoder with one dead channel still moves by one
MODEL_ERROR = 0.2  # of each term of an equation
LEAN_ERROR = math.radians(2)  # in the angle's zero, and from friction in the pivot
FRICTION_ERROR = 1.15
PLAY = 0.001  # m by which the encoder may turn in a tick, and the cart not
UNSEEN = 0.005  # m by which a part may be reckoned to have moved without a count
RINGING = 0.07  # s for which a soft belt may feign a motion of the cart
DRIFT = 0.03  # of the travel: the same for a cart that balances far from an end
GLIDE = 0.15  # of the travel: no live pole keeps one count while the cart strays so far,
GLIDE_TIME = 0.16  # s, and for so long


class Reckoning:
    """The motion of one part that its encoder should have shown since its count last changed."""

    def __init__(self, count: float, error: float, period: float, decay: float = 1.0) -> None:
        """`error` is the most by which the difference of two readings may be wrong."""
        self.speed = self.distance = 0.0
        self.stood = 0.0  # s
        self._flicker, self._period, self._decay = FLICKER * count, period, decay
        self._speed_error = self._least_error = error / period
        self._low, self._high = -math.inf, math.inf  # the readings since it last counted

    def update(
        self, position: float, unexplained: float, allowance: float, ringing: float = 0.0
    ) -> None:
        """`unexplained` is this tick's change of speed by the model, less that by the counts.

        The reckoning starts from the speeds at the last count, which may be wrong by `ringing`.
        """
        self.stood += self._period
        self._low, self._high = min(self._low, position), max(self._high, position)
        if self._high - self._low > self._flicker:
            self._low = self._high = position
            self.stood = self.speed = self.distance = 0.0
            self._speed_error = max(self._least_error, ringing)
        self.speed = shrunk(self._decay * self.speed + unexplained, allowance)
        self.distance += shrunk(self.speed, self._speed_error) * self._period if self.stood else 0.0


class EncoderWatch:
    """Give it each reading of a homed rig whose motor may drive, and `forget` at any gap."""

    def __init__(self, rig: Rig) -> None:
        self._rig, self._guard, self._count = rig, guard_of(rig), resolution_of(rig)
        self._motor = actuator_of(rig)
        self._pace = 1.5 * Target(rig).speed  # m/s: a cart overtakes its reference at times
        self._readings: deque[Reading] = deque(maxlen=3)
        self.forget()

    def forget(self) -> None:
        self._readings.clear()
        period, length, encoders = self._rig.loop.period, self._rig.pole.length, self._rig.encoders
        count, noise = self._count, encoders.angle_noise if encoders else 0.0
        self._cart = Reckoning(count.x, count.x, period, self._guard.brake.decay)
        blur = 3 * count.theta + 6 * noise  # two counts as it came to stand, and one of flicker
        self._pole = Reckoning(length * count.theta, length * blur, period)
        self._glided = 0.0  # m that the cart has gone since the pole's count changed
        self._cruise = 0.0  # m/s of that which a move to a target may explain
        self._ringing = 0.0  # m/s by which the last shove that was counted missed the pole

    def update(self, reading: Reading) -> None:
        self._readings.append(reading)
        if len(self._readings) == 3:
            self._reckon_cart(*self._readings)
            self._reckon_pole(*self._readings)

    @property
    def cart_is_dead(self) -> bool:
        """A rig file may understate friction, so a cart with room to spare is given longer."""
        if not self._cart.stood:
            return False
        guard, now = self._guard, self._readings[-1]
        speed = shrunk(self._cart.speed, PLAY / guard.brake.period)
        unseen = self._cart.distance + guard.brake.coasting * speed  # once at rest
        room = guard.clearance - math.copysign(1.0, unseen) * now.x
        drifted = abs(self._cart.distance) > DRIFT * self._rig.cart.travel
        return abs(unseen) > max(UNSEEN, room / 2) or (drifted and abs(now.theta) < FALLEN)

    @property
    def pole_is_frozen(self) -> bool:
        rounding = 4 * self._count.theta * self._rig.pole.length + 2 * self._count.x
        far = max(GLIDE * self._rig.cart.travel, 10 * rounding)  # a coarse count stands for longer
        strayed = min(abs(self._glided), abs(self._glided - self._cruise * self._pole.stood))
        glided = strayed > far and self._pole.stood > GLIDE_TIME
        unseen = abs(self._pole.distance) > UNSEEN + rounding and self._pole.stood > RINGING
        return unseen or (glided and self._rig.motor.kind == "dc")  # a stepper truly glides

    def _reckon_cart(self, before: Reading, last: Reading, now: Reading) -> None:
        """The motor speeds the cart up, drag slows it, and a swinging pole pulls on it."""
        brake, lever = self._guard.brake, self._guard.lever
        push = brake.gain * (self._motor.delivered(before.u) + self._motor.delivered(last.u)) / 2
        pull = -lever * self._change(*(math.sin(r.theta) for r in (before, last, now)))
        drag = (brake.decay - 1) * (last.x - before.x) / brake.period
        friction = brake.gain * max(
            self._motor.dead_band, self._rig.cart.stiction / self._motor.force
        )
        # What was measured as a dead zone may be friction, which also withstands the pole's pull.
        dead_zone = self._rig.motor.dead_zone
        withstood = clamp(abs(pull) - abs(push), 0.0, brake.gain * dead_zone / (1 - dead_zone))
        self._cart.update(
            now.x,
            push + pull + drag - self._change(before.x, last.x, now.x),
            FRICTION_ERROR * friction + withstood + MODEL_ERROR * (abs(push) + abs(pull)),
        )

    def _reckon_pole(self, before: Reading, last: Reading, now: Reading) -> None:
        """L θ̈ = g sin θ − ẍ cos θ, with the pole's motion measured along its arc."""
        rig, length = self._rig, self._rig.pole.length
        gravity = rig.gravity * rig.loop.period
        fall = gravity * math.sin(last.theta)
        shove = -math.cos(last.theta) * self._change(before.x, last.x, now.x)
        turns = [math.remainder(r.theta - last.theta, math.tau) for r in (before, last, now)]
        unexplained = fall + shove - length * self._change(*turns)
        allowance = gravity * LEAN_ERROR + MODEL_ERROR * (abs(fall) + abs(shove))
        self._pole.update(length * now.theta, unexplained, allowance, self._ringing)
        self._ringing = abs(shrunk(unexplained, allowance))
        self._glided = self._glided + now.x - last.x if self._pole.stood else 0.0
        if not self._pole.stood:  # a cart that keeps its speed keeps its pole still
            self._cruise = clamp((now.x - last.x) / rig.loop.period, -self._pace, self._pace)

    def _change(self, before: float, last: float, now: float) -> float:
        """How much the speed changed from one period to the next."""
        return (now - 2 * last + before) / self._rig.loop.period
