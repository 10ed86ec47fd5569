"""What homing needs of a motor: to move the cart slowly, when no number in its file is trusted."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from typing import NamedTuple

from controller.loop.pilots.pilot import Senses
from controller.plants.serial.plumb import Pose
from controller.plants.serial.ruler import Ruler

FIRST_LOOK = 2.0  # s, a whole swing of a long pole


class End(NamedTuple):
    x: float
    switches: int  # the flags of those that were open there


# Given the side, and the switches that are open behind the cart.
FindEnd = Callable[[int, int], Generator[float, None, End]]


class Creeper(ABC):
    """Each move is a pilot: it yields u once a tick, and raises on failure."""

    widest_swing: float  # turns from side to side, within which the pole must be before it sets off
    leaving_time: float  # s in which a switch that opens may be behind the cart
    most_effort: float  # that creeping has taken so far

    def __init__(self, senses: Senses, pose: Callable[[], Pose], ruler: Ruler) -> None:
        self.rig, self.ruler = senses.rig, ruler
        self.poses: list[Pose] = []  # where the cart was, whatever the count said
        self.doing: str | None = None  # for the person at the rig
        self.slipped = 0.0  # m by which the count has run ahead of the cart
        self._senses, self._pose = senses, pose

    def look(self) -> Pose:
        pose, self._senses.note = self._pose(), self.doing
        pose = pose._replace(x=pose.x - self.slipped)
        if not self.poses or pose.time > self.poses[-1].time:
            self._remember(pose)
        return pose

    @abstractmethod
    def wait(self, seconds: float) -> Generator[float, None, None]:
        """Stop, and stand."""

    @abstractmethod
    def creep(self, side: int, arrived: Callable[[Pose], bool]) -> Generator[float, None, bool]:
        """Go toward `side`. Returns False if the cart is blocked before it has arrived."""

    @abstractmethod
    def find_ends(self, find_end: FindEnd) -> Generator[float, None, tuple[End, End]]:
        """Set the cart going, and find the left end and the right."""

    def try_driver(self) -> Generator[float, None, None]:
        """Raise if the motor has a driver, and it is not of the rig file's type."""
        yield from ()

    def try_encoder(self) -> Generator[float, None, None]:
        """Raise if the cart has an encoder, and it no longer counts."""
        yield from ()

    def _remember(self, pose: Pose) -> None:
        self.poses.append(pose)
