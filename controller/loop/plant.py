"""What the loop needs of a plant."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from controller.errors import Fault
from controller.loop.modes import Mode
from sim.estimator import Reading
from sim.rig import Rig

if TYPE_CHECKING:
    from controller.loop.pilots.pilot import Pilot, Senses


@dataclass(frozen=True)
class Sample:
    time: float  # s on the plant's own clock, which never runs backward
    reading: Reading
    late: float = 0.0  # s by which the loop got it later than it might have
    fault: Fault | None = None
    raw: Mapping[str, int] = field(default_factory=dict)  # the board's own numbers, for the record


class Plant(Protocol):
    @property
    def homed(self) -> bool:
        """Whether x is from the centre of the track and theta from upright."""

    def read(self) -> Sample:
        """Wait for the next sample; after a stall, take the newest.

        It returns within a few periods whatever happens, if need be with the last values and a
        fault.
        """

    def write(self, u: float, mode: Mode) -> None:
        """Answer the last sample. Called once a tick."""

    def home(self, senses: "Senses") -> "Pilot":
        """The pilot that leaves this plant homed, with the cart at the centre."""

    def believe(self, rig: Rig) -> None:
        """Take these masses and forces for the plant's own limits, or raise Refused."""

    def reset(self) -> None:
        """Reconnect and clear faults, or raise a Fault. The motor is off, so this may block."""

    def push(self, strength: float) -> None:
        """Tap the pole, or raise Refused."""

    def health(self) -> dict[str, int]:
        """Counts of what has gone wrong on the link."""

    def close(self) -> None:
        """Turn the motor off and let go."""
