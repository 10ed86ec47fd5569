"""Moving a stepper slowly when nothing in its rig file can be trusted.

Its count goes on even against an end stop, or with no power, so only the pole shows what the cart
does: first how far a step takes it, and then where it is stopped.
"""

from collections.abc import Callable, Generator, Sequence

import numpy as np

from controller.loop.pilots.pilot import Senses
from controller.plants.serial.creeping import Creeper, End, FindEnd
from controller.plants.serial.faults import unfelt_steps
from controller.plants.serial.limits import CREEP
from controller.plants.serial.plumb import Pose
from controller.plants.serial.ruler import Ruler, SwingFit, evenly
from sim.actuators import actuator_of
from sim.arithmetic import clamp
from sim.dynamics import Floats
from sim.rig import Rig
from sim.sensors import resolution_of

UNPROVEN_RATE = 900  # steps a second, which are a creep even in full steps
GENTLY = 0.06  # s to reach a creep
STROKE, PAUSE = 0.3, 0.2  # s
FREE = 1.0  # s in which the pole swings by itself, and so shows its length
ROUNDS = 8  # of rocking, by which the pole must have given the size of a step
PROOF = 2  # rounds that it must feel, since the motor's power may come on during the first
HINDSIGHT, DELAY = 2.0, 0.3  # s: a stop is looked for so far back, and shows after so long


class StepCreeper(Creeper):
    widest_swing, leaving_time, most_effort = 0.5, 0.0, 1.0

    def __init__(
        self, senses: Senses, pose: Callable[[], Pose], ruler: Ruler, speed: Callable[[], float]
    ) -> None:
        """`speed` gives that of the steps, at the moment when the next command takes effect."""
        super().__init__(senses, pose, ruler)
        self._speed = speed
        self._felt = 0  # rounds of rocking in a row that the pole has felt

    def wait(self, seconds: float) -> Generator[float, None, None]:
        yield from self._go(0.0, seconds)

    def find_ends(self, find_end: FindEnd) -> Generator[float, None, tuple[End, End]]:
        yield from self._rock()
        left = yield from find_end(-1, 0)
        right = yield from find_end(1, left.switches)
        return left, right

    def creep(self, side: int, arrived: Callable[[Pose], bool]) -> Generator[float, None, bool]:
        stop = None
        began = checked = self.look()
        while not (stop or arrived(pose := self.look())):
            yield self._toward(side * self._creep_speed())
            if pose.time - checked.time > DELAY:
                checked = pose
                self.ruler.narrow(self.poses)
                stop = self._stop_since(began)
        yield from self.wait(2 * GENTLY + DELAY)
        if stop := stop or self._stop_since(began):
            self.slipped += self.look().x - stop.x
            self.poses[:] = [p._replace(x=stop.x) if p.time > stop.time else p for p in self.poses]
        return stop is None

    def _rock(self) -> Generator[float, None, None]:
        """Go to and fro ever faster, until the pole has shown how fast a creep is."""
        for _ in range(ROUNDS):
            speed = self._creep_speed()
            for stroke, side in enumerate(3 * (-1, 1)):
                if stroke == 2:  # the first two may have met an end stop
                    del self.poses[:-1]
                yield from self._go(side * speed, STROKE)
                yield from self.wait(PAUSE)
            yield from self.wait(FREE)
            self.ruler.swing = swing = fit_rocking(self.poses, self.ruler.hanging, self.rig)
            self.ruler.narrow(self.poses)
            self._felt = self._felt + 1 if abs(swing.coupling) > 2 * swing.coupling_error else 0
            if swing.known and self._felt >= PROOF and self._creep_speed() < 2.5 * speed:
                return
        raise unfelt_steps()

    def _stop_since(self, began: Pose) -> Pose | None:
        ruler, period = self.ruler, self.rig.loop.period
        lately = self.poses[-round(HINDSIGHT / period) :]
        return where_stopped(lately, began.time, ruler.hanging, ruler.swing.coupling, period)

    def _go(self, speed: float, seconds: float) -> Generator[float, None, None]:
        start = self.look()
        while self.look().time - start.time < seconds - 1e-6:
            yield self._toward(speed)

    def _toward(self, speed: float) -> float:
        motor, most = actuator_of(self.rig), self._creep_speed() / GENTLY
        acceleration = (speed - self._speed()) / self.rig.loop.period
        return motor.command(clamp(acceleration, -most, most), speed)

    def _creep_speed(self) -> float:
        """As the count shows it. A pole that feels nothing may be dead, or the motor may be off."""
        speed = min(CREEP / self.ruler.scale, self.rig.motor.max_speed)
        unproven = max(UNPROVEN_RATE / self.rig.counts_per_metre, self.ruler.has_scale * CREEP / 8)
        return speed if self._felt >= PROOF else min(speed, unproven)


def fit_rocking(poses: Sequence[Pose], hanging: float, rig: Rig) -> SwingFit:
    """As `ruler.fit_swing`, but for a few seconds of motion that may be faint beside the noise."""
    time, x, theta, _ = evenly(poses, hanging, rig.loop.period)
    table = np.column_stack([-_shoved(theta, x[:, None]), _unforced(time, theta)])
    inverse = np.linalg.pinv(table.T @ table)
    fitted = inverse @ table.T @ theta[2:]
    noise = max(float(np.std(theta[2:] - table @ fitted)), resolution_of(rig).theta / 2)
    errors = 2 * noise * np.sqrt(abs(np.diag(inverse)))
    (coupling, stiffness), (coupling_error, stiffness_error) = fitted[:2], errors[:2]
    return SwingFit(stiffness, stiffness_error, coupling, coupling_error, rig.gravity)


def where_stopped(
    poses: Sequence[Pose], since: float, hanging: float, coupling: float, period: float
) -> Pose | None:
    """The pose, if there is one, from which a standing cart explains the pole far better."""
    time, x, theta, _ = evenly(poses, hanging, period)
    stops = np.flatnonzero((time >= since) & (time <= time[-1] - DELAY))
    if not stops.size:
        return None
    paths = np.column_stack([x, *(np.where(time > time[k], x[k], x) for k in stops)])
    left = theta[2:, None] + coupling * _shoved(theta, paths)
    basis, _ = np.linalg.qr(_unforced(time, theta))
    misses = np.sum((left - basis @ (basis.T @ left)) ** 2, axis=0)
    best = int(np.argmin(misses))
    if misses[best] >= misses[0] / 4:
        return None
    stopped = float(time[stops[best - 1]])
    return min(poses, key=lambda pose: abs(pose.time - stopped))


# The terms of θ̈ = (g sin θ − ẍ cos θ) / L, integrated twice, which keeps the sensor's noise small.


def _shoved(theta: Floats, paths: Floats) -> Floats:
    """A column for each path of the cart."""
    shoves = np.cos(theta[1:-1, None]) * np.diff(paths, 2, axis=0)
    return np.cumsum(np.cumsum(shoves, axis=0), axis=0)


def _unforced(time: Floats, theta: Floats) -> Floats:
    """Columns for gravity, for damping, and for the pole's start and a false zero."""
    period, sin = np.median(np.diff(time)), np.sin(theta[1:-1])
    gravity, damping = period**2 * sin.cumsum().cumsum(), period * sin.cumsum()
    return np.column_stack([gravity, damping, np.vander(time[2:] - time[0], 3)])
