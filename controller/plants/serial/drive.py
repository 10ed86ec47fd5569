"""What the plant, homing and calibration need of a kind of motor. `dc` and `stepper` are two."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable
from typing import Any, ClassVar, TypeVar

from controller.errors import Fault
from controller.loop.pilots.pilot import Senses
from controller.loop.pilots.shake import Response, check_felt
from controller.plants.serial.hardware import CALIBRATE
from firmware_bridge import wire
from sim.guard import CREEP
from sim.regression import LIKELY, SURE, Measured
from sim.rig import Rig

Found = TypeVar("Found")
Move = Generator[float, None, Found]  # a pilot that returns what it found


class Unfitted(RuntimeError):
    """A trial could not be fitted well, as a longer one might be."""


class Drive(ABC):
    scale_key: ClassVar[str]  # of the model, for the counts in a metre
    guesses: ClassVar[dict[str, Any]]  # stand for the keys that calibration has yet to measure
    motion_sensor: ClassVar[str]  # the one that shows whether the cart moves
    counts_the_cart: ClassVar[bool]  # and not merely the steps that were sent to it

    def __init__(self, rig: Rig) -> None:
        self.rig = rig

    @abstractmethod
    def check(self) -> None:
        """Raise ValueError unless a board can run this motor safely."""

    @abstractmethod
    def top_rate(self) -> float:
        """The cart's counts a second at its top speed."""

    @abstractmethod
    def most_rate(self) -> float:
        """And those that the board may be asked for."""

    @abstractmethod
    def settings(self, usual: wire.Configure) -> wire.Configure:
        """With this motor's limits."""

    def travel(self, ends: wire.Travel) -> wire.Travel:
        """With what the board needs in order to know where the cart would stop."""
        return ends

    @abstractmethod
    def prove(self, senses: Senses, calibrated: bool) -> Move[float]:
        """See that the driver is of the rig file's type. Returns an effort that is harmless."""

    @abstractmethod
    def try_out(self, senses: Senses, effort: float, calibrated: bool) -> Move[Response]:
        """Move the cart in place, and see how its count and its pole answer.

        The file of a rig that is `calibrated` bounds the effort. Otherwise a hand has just proven
        the sensors, and put the cart in the middle.
        """

    @abstractmethod
    def rock(self, senses: Senses, response: Response, seconds: float) -> Iterable[float]:
        """Go out at a creep, come back, and rest, each for this long, whatever is sensed."""

    def calm(self, senses: Senses, speed: float) -> Iterable[float]:
        """Take the swing out of the pole, no faster than this, if a creep needs that."""
        return ()

    def bring_down(self, senses: Senses) -> Iterable[float]:
        """Until the pole stays below the horizontal, if a creep needs that."""
        return ()

    @abstractmethod
    def creep(
        self, senses: Senses, response: Response, speed: float, arrived: Callable[[], object]
    ) -> Move[float | None]:
        """Go at this speed, with its sign, and stop on arriving.

        If the cart is blocked first, returns the metres by which its count ran on without it.
        """

    def compare(self, senses: Senses, response: Response) -> Move[dict[str, Measured]]:
        """From the middle of the track: the motor's keys, as multiples of the rig file's."""
        yield from ()
        return {}

    def unlimited(self) -> Rig:
        """The rig with no limits but the board's, under which the motor is measured."""
        return self.rig

    @abstractmethod
    def measure(self, senses: Senses, response: Response, rounds: int) -> Move[Callable[[], Rig]]:
        """From the middle of the track. What it returns fits the rig, once the motor is off.

        If that raises `Unfitted`, more `rounds` give it more to go by.
        """


def creep_of(response: Response) -> float:
    """The speed, by the count, that is a creep even if the pole is right and the count wrong."""
    return CREEP / max(abs(response.scale.value) - LIKELY * response.scale.error, 1.0)


def check_pole(scale: Measured) -> None:
    """Raise unless the pole answered the cart's motion about as the rig file says."""
    check_felt(scale, f"if a part was changed, {CALIBRATE}")
    if scale.value + SURE * scale.error < 0:
        remedy = f"the motor's wires are swapped, or the angle sensor's; {CALIBRATE}"
        raise Fault("the pole swings the wrong way", remedy)
