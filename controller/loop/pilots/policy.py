"""Running the deployed policy: waiting for the pole, then balancing it or swinging it up."""

import random
from collections.abc import Callable
from dataclasses import dataclass

from controller.loop.pilots.pilot import Abandoned, Pilot, Senses
from policies.features.base import Rule
from policies.rules import kinds
from sim.rig import FALLEN
from sim.scales import effort_of, lead, scales_of
from sim.takeover import LONGEST_SWING, LOST, STEADY, still_needed

WAIT = 60.0  # s for someone to lift the pole


@dataclass(frozen=True)
class Deployed:
    id: str
    name: str
    task: str
    rule: Rule


@dataclass
class Slots:
    """Pilots look here each tick, so a swap takes effect between two ticks."""

    active: Deployed | None = None
    previous: Deployed | None = None


def wait_for_pole(senses: Senses, task: str) -> Pilot:
    if task != "balance":
        return "began to swing"
    scales, steady = scales_of(senses.rig), 0
    for left in senses.lasting(WAIT):
        needs = still_needed(scales, senses.state)
        steady = 0 if needs else steady + 1
        if steady > STEADY:
            return "took the pole"
        senses.note = f"{needs or 'hold it there'} ({left:.0f} s left)"
        yield 0.0
    raise Abandoned(f"nobody held the pole upright within {WAIT:.0f} s; start again")


def follow(senses: Senses, slots: Slots, seconds: float, explore: bool = False) -> Pilot:
    noise = _exploration(senses) if explore else lambda: 0.0
    up_at = senses.sample.time
    for _ in senses.lasting(seconds):
        assert slots.active
        if abs(senses.state.theta) < FALLEN:
            up_at = senses.sample.time
        if senses.sample.time - up_at > LONGEST_SWING:
            raise Abandoned(f"the pole did not come up in {LONGEST_SWING:.0f} s")
        senses.noise = noise()
        yield ask(senses, slots.active) + senses.noise
    return "the time was up"


def ask(senses: Senses, policy: Deployed) -> float:
    """The policy's command for this tick, unless the pole is beyond it."""
    check_pole(senses, policy.task)
    senses.acting = "policy"
    return kinds.act(policy.rule, senses.seen)


def check_pole(senses: Senses, task: str) -> None:
    if task == "balance" and abs(senses.state.theta) > LOST:
        raise Abandoned("the pole fell")


def _exploration(senses: Senses) -> Callable[[], float]:
    """Noise that beats friction, and fades as the pole or the cart gets into danger."""
    scales, rng = scales_of(senses.rig), random.Random(senses.tick)
    size = min(effort_of(senses.rig, catches=0.3), 0.5)

    def noise() -> float:
        s = senses.state
        danger = max(abs(lead(scales, s)) / scales.catch, abs(s.x) / scales.half_travel)
        return rng.uniform(-size, size) * min(max(2 - 3 * danger, 0.0), 1.0)

    return noise
