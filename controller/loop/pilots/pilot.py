"""A pilot is a generator: each tick it reads its senses and yields a command.

It returns a few words on how it ended, raises `Abandoned` if it cannot go on, or raises a
`Fault` if the plant is to blame. Pilots call one another with `yield from`.
"""

from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from controller.errors import Fault
from controller.loop.modes import Trigger
from controller.loop.pilots.target import Target, seen_from
from sim.dynamics import State
from sim.estimator import Reading
from sim.rig import Rig

Pilot = Generator[float, None, str]


class Abandoned(RuntimeError):
    """The pilot gave up, and the loop goes idle."""


class Phase(NamedTuple):
    trigger: Trigger  # which leads to the mode that the pilot works in
    pilot: Pilot


@dataclass(frozen=True)
class Sample:
    time: float  # s on the plant's own clock, which never runs backward
    reading: Reading
    late: float = 0.0  # s by which the loop got it later than it might have
    fault: Fault | None = None
    raw: Mapping[str, int] = field(default_factory=dict)  # the board's own numbers, for the record


@dataclass
class Senses:
    """What a pilot knows this tick, and what it wants on the record."""

    rig: Rig
    sample: Sample
    state: State  # the estimate, for the moment at which this tick's command takes effect
    target: Target
    tick: int = 0

    # The loop clears these before each tick.
    note: str | None = None  # for the person at the rig
    acting: str | None = None  # "policy" or "agent", if one of those chose the command
    noise: float = 0.0  # added to the policy's command

    @property
    def seen(self) -> State:
        """The state for a policy, whose x = 0 is where the cart should be."""
        return seen_from(self.target.reference, self.state)

    def lasting(self, seconds: float) -> Iterator[float]:
        """Iterate once a tick, until that time has passed. Gives the seconds left."""
        end = self.sample.time + seconds
        while (left := end - self.sample.time) > 1e-9:
            yield left
