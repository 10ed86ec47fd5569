"""What the loop needs of a plant."""

from abc import abstractmethod
from collections.abc import Mapping
from types import MappingProxyType
from typing import Protocol

from controller.loop.modes import Mode
from controller.loop.pilots.pilot import Pilot, Sample, Senses
from sim.rig import Rig
from sim.watch import Errors


class Plant(Protocol):
    homed: bool  # x is from the centre of the track, and theta from upright
    lifts_pole: bool = False  # nobody has to, since a simulated hand does
    changed: Mapping[str, float] = MappingProxyType({})  # from the rig file, by the last homing
    errors: Errors = Errors()  # of its rig's equations, which the watch allows for
    recovery: str = ", then run `cartpole reset`"  # ends the remedy for a fault

    @abstractmethod
    def read(self) -> Sample:
        """Wait for the next sample; after a stall, take the newest.

        It returns within a few periods whatever happens, if need be with the last values and a
        fault.
        """

    @abstractmethod
    def write(self, u: float, mode: Mode) -> None:
        """Answer the last sample. Called once a tick."""

    @abstractmethod
    def home(self, senses: Senses) -> Pilot:
        """The pilot that leaves this plant homed, with the cart at the centre."""

    def measure(self, senses: Senses) -> Pilot:
        """As `home`, but a machine that has `changed` is left unhomed, for a new model."""
        return self.home(senses)

    def check(self, senses: Senses) -> Pilot | None:
        """The pilot, if one is needed, that makes sure of this plant before a run trusts it."""
        return None

    def set_model(self, rig: Rig) -> None:
        """Take these masses and forces for the plant's own limits, or raise Refused."""
        return

    def reset(self) -> None:
        """Reconnect and clear faults, or raise a Fault. The motor is off, so this may block."""
        return

    def abandon_reset(self) -> None:
        """End whatever `reset` has left under way, since that may be moving the cart."""
        return

    def push(self, strength: float) -> bool:
        """Tap the pole, if this plant can, and say whether it did."""
        return False

    def health(self) -> dict[str, int]:
        """Counts of what has gone wrong on the link."""
        return {}

    @abstractmethod
    def close(self) -> None:
        """Turn the motor off and let go."""
