"""Bringing a plant to where an episode of its task starts, so that nobody has to stand by."""

from collections.abc import Generator

from controller.loop.pilots.pilot import Abandoned, Pilot, Senses
from controller.loop.pilots.target import seen_from
from policies.algorithms.lqr import regulator
from policies.features.base import Rule
from policies.rules import kinds
from policies.rules.crane import Crane
from sim.arithmetic import wrap
from sim.dynamics import State
from sim.starts import Box
from sim.tasks import task_of

PATIENCE = 60.0  # s
SURELY = 0.5  # of the task's range of starts: the estimate is within that, and so the truth in all
OFF_CENTRE = 0.06  # of the travel, within which a cart counts as being in its place


def calm_pole(senses: Senses, task: str) -> Pilot:
    """A crane brings the pole to rest, hanging."""
    gains = regulator(senses.rig, effort=1.0, task="crane")
    crane = Crane.for_rig(senses.rig, gains).rule(gains)
    senses.note = "bringing the pole to rest"
    if not (yield from _until_at(senses, task_of(task, senses.rig).starts, crane)):
        raise Abandoned(f"the pole did not come to rest in {PATIENCE:.0f} s; steady it")
    return "the pole is at rest"


def raise_pole(senses: Senses, swing_up: Rule) -> Pilot:
    senses.note = "swinging the pole up; stand clear of its whole circle"
    if not (yield from _until_at(senses, task_of("balance", senses.rig).starts, swing_up)):
        raise Abandoned(f"the pole was not up and still in {PATIENCE:.0f} s; lift it by hand")
    return "raised the pole"


def _until_at(senses: Senses, starts: Box, rule: Rule) -> Generator[float, None, bool]:
    place = max(starts.sizes.x, OFF_CENTRE * senses.rig.cart.travel)
    limits = State(place, *(SURELY * size for size in starts.sizes[1:]))
    goal, senses.goal = senses.goal, starts.angle
    for _ in senses.lasting(PATIENCE):
        s = seen_from(starts.x, senses.state)
        errors = s._replace(theta=wrap(s.theta - starts.angle))
        if all(abs(error) <= limit for error, limit in zip(errors, limits, strict=True)):
            senses.goal = goal
            return True
        yield kinds.act(rule, s)
    return False
