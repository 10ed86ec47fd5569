"""The trials of the fault matrix, each judged from the physics."""

import contextlib
import math
from typing import NamedTuple

from controller.loop.modes import Mode
from firmware_bridge.emulator.bench import STEP, Mishap
from harness.driving import calibrated, cart_on

HOST_KILLED, HOST_FROZEN = "host killed", "host frozen"
MISHAPS = [HOST_KILLED, HOST_FROZEN, *(m for m in Mishap if m is not Mishap.WRONG_BAUD)]


class Outcome(NamedTuple):
    seconds: float  # until the motor was off for good
    impact: float  # m/s
    furthest: float  # m from the centre
    message: str


def suffer(cart, mishap, delay_ms=0):
    """Strike a running cart so long after its host's next command, and watch until all is over."""
    while not cart.machine.duty or not cart.loop.senses.sample.reading.u:
        assert cart.ticks(1)[0].mode == "running", cart.loop.run.outcome
    start, seen = cart.bench.time + delay_ms * STEP, len(cart.truth)
    if mishap == HOST_KILLED:
        cart.plant.board._release()  # as the system does for the dead: no last word
        cart.bench.run(2.0)
    else:
        with striking(cart.bench, mishap, start):
            cart.finish(Mode.RUNNING, seconds=40)
    cart.ticks(100)
    return outcome_of(cart.bench, cart.truth[seen:], start, cart.loop.run.outcome)


def suffer_while_homing(bench, rig, mishap, seconds):
    with cart_on(bench, rig) as cart, striking(bench, mishap, start := bench.time + seconds):
        message = cart.home()
        cart.ticks(25)
        return outcome_of(bench, cart.truth, start, message)


def suffer_while_calibrating(bench, path, mishap, seconds):
    bench.record, message = (truth := []).append, "calibrated"
    with striking(bench, mishap, start := bench.time + seconds):
        try:
            calibrated(bench, path)
        except (RuntimeError, ValueError) as error:
            message = str(error)
    bench.run(0.5)
    return outcome_of(bench, truth, start, message)


@contextlib.contextmanager
def striking(bench, mishap, time):
    """Strike at this time on the bench's clock. To a board, a dead host is like a frozen one."""
    step = bench.step

    def step_and_strike():
        if mishap is None or abs(bench.time - time) > STEP / 2:
            return step()
        if mishap in (HOST_KILLED, HOST_FROZEN):
            return sum(step() for _ in range(2000))
        bench.inject(mishap)
        return step()

    bench.step = step_and_strike
    try:
        yield
    finally:
        bench.step = step


def outcome_of(bench, truths, start, message):
    """A pole that is left to swing may yet drag the cart into an end, so the physics runs on."""
    driven = max((n for n, truth in enumerate(truths) if truth.duty), default=-1)
    off = truths[driven + 1].time if driven + 1 < len(truths) else math.inf
    world, furthest = bench.machine.world, max(abs(truth.x) for truth in truths)
    for _ in range(400):
        world.advance(0.0, 0.01)
        furthest = max(furthest, abs(world.state.x))
    return Outcome(max(off - start, 0.0), world.impact, furthest, message)
