"""Moving a DC motor's cart slowly when nothing in its rig file can be trusted.

No model of the motor is used. The effort rises while the cart is slower than a creep and falls
while it is faster, and the `Ruler` says what a creep is in counts. A count that stands may be a
dead encoder on a moving cart, so it is never answered with more effort until it has been seen to
count again.
"""

import math
from collections import deque
from collections.abc import Callable, Generator

import numpy as np

from controller.loop.pilots.pilot import Abandoned, Senses
from controller.plants.serial.creeping import FIRST_LOOK, Creeper, End, FindEnd
from controller.plants.serial.encoder_watch import FLICKER
from controller.plants.serial.faults import dead_cart_encoder, still_cart, still_pole, wrong_driver
from controller.plants.serial.limits import CREEP, MOST_STICTION
from controller.plants.serial.plumb import Pose
from controller.plants.serial.ruler import Ruler
from sim.arithmetic import clamp
from sim.sensors import resolution_of
from sim.sizes import SIZES

LEAST_EFFORT, MOST_EFFORT = 0.01, 0.8
RISE = 0.15  # of the effort each second: slow enough that the strongest motor barely overshoots
LEAN = 0.5  # the same, against what has stopped the cart
SUSPECT = 0.15  # a rise in the effort that sets the cart going, beyond which it is checked
SURGE = 1.5  # times what a cart does by itself, beyond which the motor has moved it
STANDING = 0.25  # creeps, under which a cart that is leaned on has not given way
SEATING = 0.1  # s before the leaning begins
WATCHED = 0.4  # s for which the pole is asked whether a cart that is leaned on has moved
TOO_FAST = 1.1  # creeps, above which the push is eased
STRIDE, PAUSE = 0.45, 0.25  # s: until the ruler is known, stopping and going makes the pole answer
STROKE = 0.08  # s, a quarter of one rock to and fro
MEMORY = 0.35  # s for which a peak of speed is remembered
GIVE = 0.001  # m: a cart that gets no further is still where it was stopped
SWING, HEADWAY = 2.0, 0.15  # s, a whole one of a long pole, and the least creeps through it
PATIENCE = 40.0  # s without a step forward
SHORTEST_TRACK = SIZES["cart.travel"].least  # m
RACE = 0.01  # m in 0.1 s, which is too far for the slightest command
WILD = 0.6  # rad in 0.3 s: a pole that swings so may jerk the cart as far as a motor does


class DcCreeper(Creeper):
    widest_swing, leaving_time = 0.8, 3.0

    def __init__(self, senses: Senses, pose: Callable[[], Pose], ruler: Ruler) -> None:
        super().__init__(senses, pose, ruler)
        self.effort = LEAST_EFFORT  # that keeps the cart creeping
        self.most_effort = LEAST_EFFORT
        self.breakaway = LEAST_EFFORT  # the effort that sets it going
        self._hardest = 0.0  # the most effort with which it has had to be leaned on
        self._gave_way = deque([0.0] * 3, maxlen=3)  # the last such efforts
        self._work = 0.0  # that the motor has done; negative if the encoder counts backward
        self._count = resolution_of(self.rig)
        self._stir = 2 * FLICKER * self._count.x  # m: the least that is surely a move
        self._window = math.ceil(0.03 / self.rig.loop.period)  # ticks over which speed is taken

    @property
    def _firmest(self) -> float:
        """The effort under which a cart that stays put is taken to be at an end."""
        return min(max(0.2 + 1.5 * max(self.effort, self.breakaway), SURGE * self._hardest), 1.0)

    def hold(self, u: float, seconds: float) -> Generator[float, None, float]:
        """Returns how far the cart went."""
        start = self.look()
        while (pose := self.look()).time - start.time < seconds - 1e-6:
            yield u
        return pose.x - start.x

    def wait(self, seconds: float) -> Generator[float, None, None]:
        yield from self.hold(0.0, seconds)

    def creep(self, side: int, arrived: Callable[[Pose], bool]) -> Generator[float, None, bool]:
        furthest = checked = start = self.look()
        while not arrived(pose := self.look()):
            if abs(pose.x - start.x) > abs(furthest.x - start.x):
                furthest = pose
            elif pose.time - furthest.time > PATIENCE:
                raise Abandoned(
                    f"homing timed out: the cart made no headway in {PATIENCE:.0f} s; steady the "
                    "pole, let go, and try again"
                )
            going = yield from self._stride(side, arrived)
            if going and pose.time - checked.time > SWING:  # the count may only be going to and fro
                going = self._creeps(abs(furthest.x - checked.x) / SWING) > HEADWAY
                checked = furthest._replace(time=pose.time)
            if not going and not (yield from self._force(side)):
                return False
            yield from self._read_ruler()
        return True

    def find_ends(self, find_end: FindEnd) -> Generator[float, None, tuple[End, End]]:
        """What stops a DC motor may only be stiction. So the ends are found again if the cart has
        proved to need a harder push than the first of them got, or seems hardly to have moved.
        """
        yield from self.try_driver()
        yield from self.rock(-1, watch=FIRST_LOOK / 2)
        while True:
            left = yield from find_end(-1, 0)
            pushed = self._firmest
            right = yield from find_end(1, left.switches)
            swing, by_switch = self.ruler.swing, left.switches & ~self.poses[0].switches
            moved = swing.known and abs((right.x - left.x) * swing.scale) > SHORTEST_TRACK
            if not moved and self._firmest < MOST_STICTION:
                self._hardest = self._firmest  # by the pole, the motor moved little but its belt
            if by_switch or pushed >= min(1.2 * self._hardest, 1.0):
                return left, right

    def try_driver(self) -> Generator[float, None, None]:
        """To a two-input driver, the slightest pwm-dir command one way is nearly full power."""
        _, drift, swing, _, _ = np.ptp(self.poses[-round(0.3 / self.rig.loop.period) :], axis=0)
        one_way = abs((yield from self.hold(0.01, 0.1)))
        other_way = abs((yield from self.hold(-0.01, 0.1)))
        less, more = sorted((one_way, other_way))
        if more > RACE + 10 * drift and more > 3 * less and swing < WILD:
            raise wrong_driver("the cart races at the slightest command")

    def try_encoder(self) -> Generator[float, None, None]:
        yield from self.rock(1)

    def rock(self, side: int, watch: float = 0.0) -> Generator[float, None, None]:
        """Rock the cart ever harder, away from `side` first, until its count moves.

        A slope or a swinging pole may move it too, while the effort is still lost in the driver.
        With `watch`, it must change speed faster than it did alone in the last so many seconds.

        A cart that took much more than before may only have been held, or without power, until
        then. To creep on with that effort would ram an end, so it is measured again.
        """
        effort = yield from self._find_breakaway(side, watch)
        if effort > self.breakaway + SUSPECT:
            yield from self.wait(watch)
            effort = yield from self._find_breakaway(side, watch)
        self.breakaway, self.effort = effort, max(self.effort, effort)

    def fastest(self, seconds: float = 0.0) -> float:
        """The top speed of late, either way, since the encoder may yet prove to count backward."""
        lately = self.poses[-1 - self._window - round(seconds / self.rig.loop.period) :]
        pairs = zip(lately, lately[self._window :], strict=False)
        return max(abs(now.x - then.x) / (now.time - then.time) for then, now in pairs)

    def _remember(self, pose: Pose) -> None:
        if self.poses:
            self._work += self.poses[-1].u * (pose.x - self.poses[-1].x)
        super()._remember(pose)

    def _swerve(self, seconds: float = 0.0) -> float:
        """The most, of late, by which the way covered in a stroke differed from the one before."""
        period = self.rig.loop.period
        stroke = round(STROKE / period)
        x = np.array([pose.x for pose in self.poses[-1 - 2 * stroke - round(seconds / period) :]])
        return float(abs(x[2 * stroke :] - 2 * x[stroke:-stroke] + x[: -2 * stroke]).max())

    def _find_breakaway(self, side: int, watch: float) -> Generator[float, None, float]:
        yield from self.wait(2 * STROKE)
        start, effort, alone = self.look(), self.breakaway, self._swerve(watch) if watch else 0.0
        while effort < MOST_EFFORT:
            first = len(self.poses) - 1
            for u in np.repeat([-1, 1, 1, -1], round(STROKE / self.rig.loop.period)):
                yield float(u * side * effort)
                if abs(self.look().x - start.x) > self._stir and self._swerve() >= SURGE * alone:
                    return effort
            stood = np.ptp([pose.x for pose in self.poses[first:]]) <= self._stir
            if stood and self.ruler.shows_rocking(self.poses[first:]):
                raise dead_cart_encoder()
            effort = 1.05 * effort + 0.015
        if not alone:
            raise still_cart()
        return self.breakaway  # the motor is weak beside the pole, and creeping will tell the rest

    def _stride(self, side: int, arrived: Callable[[Pose], bool]) -> Generator[float, None, bool]:
        """Creep for a moment. Returns False, and soon, if the count stands."""
        moved = start = pose = self.look()
        while pose.time - start.time < STRIDE or pose is not moved:
            target = CREEP / self.ruler.scale
            self.most_effort = max(self.most_effort, self.effort)
            if (eased := self._eased()) < self.effort:
                self._check_racing()
                moved = pose  # if it stands next, our push is not to blame
            yield side * eased
            if arrived(pose := self.look()):
                break
            if abs(pose.x - moved.x) > FLICKER * self._count.x:
                moved = pose
                self._adapt(target)
            elif pose.time - moved.time > self._longest_stand():
                return False
        return True

    def _eased(self) -> float:
        """The effort, less in proportion if the cart is too fast.

        To cut it off would let a belt unwind and the cart stick, and each new start is a lurch.
        """
        creeps = self.fastest() * self.ruler.scale / CREEP
        return self.effort / creeps if creeps > TOO_FAST else self.effort

    def _force(self, side: int) -> Generator[float, None, bool]:
        """Lean on what has stopped the cart, first lightly. Returns whether it gave way.

        Only a cart that stays put under the light push, with an encoder that still counts, can
        safely be pushed hard. That push outlasts the pull of a swinging pole.
        """
        stopped, firm = self.look(), self._firmest - self.effort
        for most, seconds in ((0.05, 0.1), (firm, firm / LEAN + 0.8)):
            yield from self.rock(side)
            if (yield from self._lean(side, stopped, most, seconds)):
                return True
        return False

    def _lean(
        self, side: int, stopped: Pose, most: float, seconds: float
    ) -> Generator[float, None, bool]:
        """Creep back to where it stopped, and push ever harder for as long as it stands there."""
        period, scale, stood = self.rig.loop.period, self.ruler.scale, 0.0
        give = stretch = max(GIVE / scale, self._stir)
        for _ in range(round((1 + 5 * seconds) / period)):
            onward = side * math.copysign(1.0, self._work)  # on a slope, that is only now learned
            effort = min(self.effort + clamp(LEAN * (stood - SEATING), 0.0, most), 1.0)
            gone, creeps = onward * (self.look().x - stopped.x), self.fastest() * scale / CREEP
            if creeps < STANDING:
                stood += period
            elif gone > stretch:
                yield from self.wait(2 * STROKE)
                if onward * (self.look().x - stopped.x) > give:
                    self._note_giving_way(effort)
                    return True
                stretch, stood = 3 * gone, 0.0  # it sprang back, so that was only the belt
                continue
            if stood > WATCHED / 2 and self._slips_unseen():
                yield from self.rock(side)  # which fails if the encoder has died meanwhile
                stood = 0.0
            if stood > SEATING + seconds:
                break
            behind = -gone if self.ruler.swing.known else 0.0
            speed = onward * (self.poses[-1].x - self.poses[-2].x) / period
            if behind > 0 and self._creeps(speed) > STANDING:
                # It has come unstuck, and may be about to meet the end, so the lean is taken back.
                effort = max(2 * self.effort - effort, self.effort / 2)
            yield 0.0 if behind > 5 * give and creeps > TOO_FAST else side * effort
        return self.ruler.swing.known and abs(gone) > 30 * give  # far from it, that was no end

    def _slips_unseen(self) -> bool:
        """Whether the count has stood of late, while by the pole the cart has gathered speed."""
        poses = self.poses[-round(WATCHED / self.rig.loop.period) :]
        stood = np.ptp([pose.x for pose in poses]) <= self._stir
        return bool(stood and self.ruler.shows_start(poses))

    def _note_giving_way(self, effort: float) -> None:
        """A pole's pull comes and goes. What holds the cart time after time is its own stiction."""
        self._gave_way.append(effort)
        self._hardest = max(self._hardest, effort)
        rise = min(self._gave_way) - 2 * LEAST_EFFORT - self.breakaway
        self.breakaway += clamp(rise, 0.0, SUSPECT)
        self.effort += LEAST_EFFORT

    def _adapt(self, target: float) -> None:
        """Effort rises only while even the peaks of speed are too slow, and falls faster."""
        shortfall = self._creeps(max(target - self.fastest(MEMORY), 0.0))
        excess = self._creeps(max(self.fastest() - target, 0.0))
        rate = RISE * (min(5 * shortfall, 1.0) - min(8 * excess, 4.0))
        self.effort = clamp(self.effort + rate * self.rig.loop.period, LEAST_EFFORT, 1.0)

    def _creeps(self, speed: float) -> float:
        """A speed on the encoder as a share of a true creep, by the best guess, not the worst."""
        return speed * min(self.ruler.scale, self.ruler.by_pole) / CREEP

    def _longest_stand(self) -> float:
        """In s. A cart that starts from rest is given time; one that was under way is not."""
        return 0.03 + 0.2 * max(1 - self._creeps(self.fastest(0.1)) / 0.7, 0.0)

    def _read_ruler(self) -> Generator[float, None, None]:
        if not self.ruler.swing.known:
            yield from self.wait(PAUSE)
            self._check_pole()
            self.ruler.fit(self.poses)
        self.ruler.narrow(self.poses)

    def _check_pole(self) -> None:
        """A free pole cannot sit still through a brisk stride, or stop swinging at once."""
        ticks = round((STRIDE + PAUSE) / self.rig.loop.period)
        _, moved, swung, _, _ = np.ptp(self.poses[-ticks:], axis=0)
        swung_before = np.ptp([pose.angle for pose in self.poses[-3 * ticks :]])
        counts = moved / self._count.x
        brisk = counts > 2500 or (counts > 50 and self.effort > self.breakaway + 0.06)
        still = FLICKER * self._count.theta
        if (brisk and swung_before < still) or (swung < still and swung_before > 20 * still):
            raise still_pole()

    def _check_racing(self) -> None:
        if self.ruler.swing.known and self._creeps(self.fastest()) > 6:
            raise wrong_driver("the cart races when told to creep")
