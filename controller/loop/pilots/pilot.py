"""A pilot is a generator: each tick it reads its senses and yields a command.

It returns a few words on how it ended, raises `Abandoned` if it cannot go on, or raises a
`Fault` if the plant is to blame. Pilots call one another with `yield from`.
"""

import itertools
from collections import deque
from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from controller.errors import Fault
from controller.loop.modes import Trigger
from controller.loop.pilots.target import Target, seen_from
from sim.dynamics import State
from sim.estimator import Reading
from sim.residuals import Point, Trace
from sim.rig import Rig
from sim.takeover import LOST
from sim.tasks import UPRIGHT, from_goal
from sim.watch import Errors

Pilot = Generator[float, None, str]

HISTORY = 2**13  # ticks that are remembered: 80 s at the shortest period that a board has
SPEED_TIME = 0.025  # s over which a speed is counted, or else one tick


class Abandoned(RuntimeError):
    """The pilot gave up, and the loop goes idle."""


class Phase(NamedTuple):
    trigger: Trigger  # which leads to the mode that the pilot works in
    pilot: Pilot
    doing: Literal["calming", "raising"] | None = None  # the pole, before a run


@dataclass(frozen=True)
class Sample:
    time: float  # s on the plant's own clock, which never runs backward
    reading: Reading
    late: float = 0.0  # s by which the loop got it later than it might have
    fault: Fault | None = None
    raw: Mapping[str, int] = field(default_factory=dict)  # the board's own numbers, for the record
    blind: bool = False  # the angle is a guess, since its sensor gave none


@dataclass
class Senses:
    """What a pilot knows this tick, and what it wants on the record."""

    rig: Rig
    sample: Sample
    state: State  # the estimate, for the moment at which this tick's command takes effect
    target: Target
    tick: int = 0
    goal: float = UPRIGHT  # the angle at which the pole is to be kept
    note: str | None = None  # for the person at the rig, until the pilot ends or says another
    doing: Literal["remeasuring"] | None = None  # likewise, for a program that reads the ticks
    errors: Errors | None = None  # with which a pilot has a cart watched before it is homed
    history: deque[tuple[float, float, float, float, bool]] = field(
        default_factory=lambda: deque(maxlen=HISTORY)
    )  # the time, x, theta and u of each sample, and whether it is sound

    # The loop clears these before each tick.
    acting: str | None = None  # "policy" or "agent", if one of those chose the command
    noise: float = 0.0  # added to the policy's command

    @property
    def seen(self) -> State:
        """The state for a policy, whose x = 0 is where the cart should be."""
        return seen_from(self.target.reference, self.state)

    @property
    def lean(self) -> float:
        """The size of the angle from the goal."""
        return abs(from_goal(self.state.theta, self.goal))

    @property
    def is_down(self) -> bool:
        """Whether a pole that belongs upright is too far from that to be balanced."""
        return self.goal == UPRIGHT and self.lean > LOST

    @property
    def x(self) -> float:
        """As counted."""
        return self.sample.reading.x

    @property
    def speed(self) -> float:
        """As counted, which unlike the estimate owes nothing to the rig's model."""
        ticks = min(max(round(SPEED_TIME / self.rig.loop.period), 1), len(self.history) - 1)
        then, x, *_ = self.history[-1 - ticks]
        return (self.x - x) / (self.sample.time - then) if ticks else 0.0

    def take(self, sample: Sample) -> None:
        """Begin a tick."""
        reading, self.sample, self.tick = sample.reading, sample, self.tick + 1
        sound = not (reading.missed or reading.fresh or sample.blind)
        if sample.fault and reading.fresh:  # a stand-in for a reading that could not be had
            self.history.clear()
        self.history.append((sample.time, reading.x, reading.theta, reading.u, sound))

    def trace(self, since: float) -> Trace:
        rows = list(itertools.takewhile(lambda row: row[0] >= since, reversed(self.history)))
        _, x, theta, u, sound = np.array(rows[::-1]).T
        sent = np.append(0.0, u[:-1]) if self.rig.loop.delay else u
        return Trace(
            Point(x, theta, sent), sound > 0, self.rig.loop.period, self.rig.axis.curvature
        )

    def doubt(self, since: float) -> None:
        """Keep these samples out of any fit."""
        for age in range(1, len(self.history) + 1):
            if (row := self.history[-age])[0] < since:
                break
            self.history[-age] = (*row[:4], False)

    def turn_history(self, angle: float) -> None:
        """Add this to each angle so far, as a new zero would have."""
        turned = [(time, x, theta + angle, u, sound) for time, x, theta, u, sound in self.history]
        self.history = deque(turned, HISTORY)

    def waiting(self, seconds: float) -> Iterator[float]:
        """A pilot that sends 0 for so long."""
        return (0.0 for _ in self.lasting(seconds))

    def lasting(self, seconds: float) -> Iterator[float]:
        """Iterate once a tick, until that time has passed. Gives the seconds left."""
        end = self.sample.time + seconds
        while (left := end - self.sample.time) > 1e-9:
            yield left
