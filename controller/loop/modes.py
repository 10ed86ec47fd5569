"""The modes, and the one table that leads from each to the next."""

from enum import StrEnum


class Mode(StrEnum):
    IDLE = "idle"  # motor off, sensors live
    HOMING = "homing"  # finding the ends, or going to where a run starts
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


class Trigger(StrEnum):
    """An event that may change the mode. The first three each begin a phase of a run."""

    HOME = "home"
    WAIT = "wait"
    DRIVE = "drive"
    END = "end"  # the run is over: it finished, gave up or was stopped
    FAIL = "fail"
    RESET = "reset"


_ONWARD = {
    Trigger.HOME: Mode.HOMING,
    Trigger.WAIT: Mode.WAITING,
    Trigger.DRIVE: Mode.RUNNING,
    Trigger.FAIL: Mode.FAULT,
}

NEXT: dict[Mode, dict[Trigger, Mode]] = {
    Mode.IDLE: _ONWARD,
    Mode.HOMING: {Trigger.END: Mode.IDLE, **_ONWARD},
    Mode.WAITING: {Trigger.END: Mode.IDLE, **_ONWARD},
    Mode.RUNNING: {Trigger.END: Mode.IDLE, Trigger.FAIL: Mode.FAULT},
    Mode.FAULT: {Trigger.RESET: Mode.IDLE},
}
