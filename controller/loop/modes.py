"""The table of modes."""

from enum import StrEnum


class Mode(StrEnum):
    IDLE = "idle"  # motor off, sensors live
    HOMING = "homing"  # slowly finding the ends or the centre
    WAITING = "waiting"  # motor off until the policy can take the pole
    RUNNING = "running"
    FAULT = "fault"  # motor off, and the cause kept until `reset`

    @property
    def drives(self) -> bool:
        return self in (Mode.HOMING, Mode.RUNNING)

    @property
    def busy(self) -> bool:
        """A pilot is at work."""
        return self not in (Mode.IDLE, Mode.FAULT)


NEXT = {
    Mode.IDLE: {Mode.HOMING, Mode.WAITING, Mode.RUNNING, Mode.FAULT},
    Mode.HOMING: {Mode.IDLE, Mode.WAITING, Mode.RUNNING, Mode.FAULT},
    Mode.WAITING: {Mode.IDLE, Mode.RUNNING, Mode.FAULT},
    Mode.RUNNING: {Mode.IDLE, Mode.FAULT},
    Mode.FAULT: {Mode.IDLE},
}
