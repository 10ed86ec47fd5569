"""Whether a homed cart and its pole move as each other, and the motor, say that they must."""

from collections import deque

from controller.errors import Fault
from controller.loop.modes import Mode
from controller.plants.serial import faults
from controller.plants.serial.encoder_watch import EncoderWatch
from controller.plants.serial.plumb import Pose
from controller.plants.serial.step_creeping import HINDSIGHT, where_stopped
from controller.plants.step_watch import StepWatch, lost_steps
from firmware_bridge import wire
from sim.estimator import Reading
from sim.rig import Rig

EVERY = 10  # ticks between two looks at a stepper that centres


class MotionWatch:
    def __init__(self, rig: Rig) -> None:
        self._rig, self._stepper = rig, rig.motor.kind == "stepper"
        self._encoders, self._steps = EncoderWatch(rig), StepWatch(rig)
        self._trail: deque[Pose] = deque(maxlen=round(HINDSIGHT / rig.loop.period))
        self._ticks = 0

    def update(
        self, reading: Reading, pose: Pose, hanging: float, mode: Mode, blind: bool
    ) -> Fault | None:
        """Call it each tick. While the angle sensor is `blind`, its angle proves nothing."""
        running, gap = mode is Mode.RUNNING, bool(reading.missed or reading.fresh or blind)
        if gap or not mode.drives:
            self._encoders.forget()
        if gap:
            self._trail.clear()
        if reading.fresh:
            self._steps.forget()
        self._encoders.update(reading)
        self._steps.update(reading._replace(fresh=gap))
        self._trail.append(pose)
        self._ticks += 1
        if self._encoders.cart_is_dead and not self._stepper:
            return faults.of_board(wire.Fault.CART_ENCODER)
        if self._encoders.pole_is_frozen and running:
            return faults.frozen_pole(self._stepper)
        if self._steps.steps_are_lost(running) or (mode is Mode.HOMING and self._stands(hanging)):
            return lost_steps(faults.RECOVER)
        return None

    def _stands(self, hanging: float) -> bool:
        """A stepper centres too gently for the `StepWatch`, so that is judged as a creep is."""
        if not self._stepper or self._ticks % EVERY:
            return False
        poses, coupling = list(self._trail), 1 / self._rig.pole.length
        return bool(where_stopped(poses, poses[0].time, hanging, coupling, self._rig.loop.period))
