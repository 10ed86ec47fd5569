"""Noticing that a stepper has lost steps, when nothing but the pole can tell.

The pole obeys L θ̈ = g sin θ − ẍ cos θ, so its motion shows how the cart's speed truly changed. A
stepper that is out of step stands still, whatever it is sent. The watch adds up the changes of
speed that were sent and that the pole did not feel. A tap on the pole adds little, since it is over
before the cart answers it.
"""

import math
from collections import deque

import numpy as np

from controller.errors import Fault
from sim.estimator import Reading
from sim.rig import Rig
from sim.takeover import LOST

SMOOTHING = 0.1  # s, which takes out the sensor's noise and a belt's ringing
MODEL_ERROR = 0.2  # of gravity's pull on the pole
FADING = 0.05  # m/s², by which old evidence fades
# In m/s, the change of speed that may go unfelt: while people may tap the pole, and otherwise.
UNFELT_BALANCING, UNFELT = 0.4, 0.15


class LostSteps(Fault):
    """Calibration brings this about on purpose."""


def lost_steps(recovery: str = ", then run `cartpole reset`") -> LostSteps:
    return LostSteps(
        "the stepper lost steps, or something held the pole: it did not feel the cart move",
        "check the motor's power and that the cart runs freely; if it recurs, calibrate again or "
        "lower motor.max_acceleration and motor.max_speed",
        recovery,
    )


class StepWatch:
    """Give it each reading. With a DC motor it finds nothing."""

    def __init__(self, rig: Rig) -> None:
        self._rig, self._watching = rig, rig.motor.kind == "stepper"
        window = np.hanning(round(SMOOTHING / rig.loop.period) + 2)
        self._window = window / window.sum()
        self._poses: deque[tuple[float, float]] = deque(maxlen=len(window) + 2)
        self.forget()

    def forget(self) -> None:
        self._poses.clear()
        self.unfelt, self._lenient = 0.0, False  # m/s, and whether any of it is from balancing

    def update(self, reading: Reading) -> None:
        if not self._watching:
            return
        if reading.missed or reading.fresh:
            self._poses.clear()
        last = self._poses[-1][1] if self._poses else reading.theta
        self._poses.append((reading.x, last + math.remainder(reading.theta - last, math.tau)))
        if len(self._poses) == self._poses.maxlen:
            self.unfelt = max(self.unfelt + self._evidence() * self._rig.loop.period, 0.0)

    def steps_are_lost(self, in_a_run: bool) -> bool:
        """Ask each tick. A blow that fells the pole is judged as if it still balanced."""
        upright = bool(self._poses) and math.cos(self._poses[-1][1]) > math.cos(LOST)
        self._lenient = (in_a_run and upright) or (self._lenient and self.unfelt > 0)
        return self.unfelt > (UNFELT_BALANCING if self._lenient else UNFELT)

    def _evidence(self) -> float:
        """In m/s²: how much better a standing cart explains the pole than the steps do."""
        rig, (x, theta) = self._rig, np.transpose(self._poses)
        fall = self._window @ (rig.gravity * np.sin(theta[1:-1]))
        felt = fall - rig.pole.length * (self._window @ np.diff(theta, 2)) / rig.loop.period**2
        sent = self._window @ (np.diff(x, 2) * np.cos(theta[1:-1])) / rig.loop.period**2
        return float(abs(felt - sent) - abs(felt) - MODEL_ERROR * abs(fall) - FADING)
