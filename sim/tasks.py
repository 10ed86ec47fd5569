"""What a policy is asked to do, and how an episode ends."""

import math
from typing import Literal, NamedTuple

from sim.checked import suggest
from sim.dynamics import State
from sim.jit import compiled
from sim.rig import FALLEN, Rig
from sim.starts import Box

TaskName = Literal["balance", "swing-up"]

TASKS: tuple[TaskName, ...] = ("balance", "swing-up")
ENDINGS = ("time", "pole_down", "out_of_track")
TIME, POLE_DOWN, OUT_OF_TRACK = range(3)
BALANCE_STEPS = 6000
SHORTEST_BALANCE = 6.0  # s: time for a pole to fall, also after a push, however fast the loop
NEVER = 2**63 - 1  # as a number of steps


@compiled
class Task(NamedTuple):
    swing_up: bool
    starts: Box
    steps: int  # an episode this long is a success
    up_by: int  # the step from which the pole must be within FALLEN
    half_travel: float  # m

    def ending(self, s: State, step: int) -> int:
        """How the episode ends if it ends at this step: TIME unless it has failed."""
        down = (step >= self.up_by) & (abs(s.theta) > FALLEN)
        return (POLE_DOWN if down else TIME) if abs(s.x) <= self.half_travel else OUT_OF_TRACK


def check_task(name: str) -> TaskName:
    if name not in TASKS:
        raise ValueError(f"there is no task {name!r}; {suggest(name, TASKS)}")
    return name


def task_of(name: str, rig: Rig) -> Task:
    sizes, half, period = State(0.05, 0.05, 0.05, 0.05), rig.cart.travel / 2, rig.loop.period
    if check_task(name) == "balance":
        steps = max(BALANCE_STEPS, round(SHORTEST_BALANCE / period))
        return Task(swing_up=False, starts=Box(sizes), steps=steps, up_by=0, half_travel=half)
    steps, up_by = round(120 / period), round(15 / period)
    hanging = Box(sizes, math.pi)
    return Task(swing_up=True, starts=hanging, steps=steps, up_by=up_by, half_travel=half)
