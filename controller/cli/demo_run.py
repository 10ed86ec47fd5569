"""The demo's run: swing the pole up, hand it to another policy, and push it about."""

import math
from collections.abc import Callable, Iterator
from multiprocessing.pool import AsyncResult, ThreadPool
from typing import Any

import numpy as np

from controller.cli.output import progress, tell
from controller.client import Client, Reply
from controller.loop.modes import Mode
from policies import Policy, training
from policies.algorithms.learner import make_job
from sim import Rig
from sim.takeover import TAKEN_WITHIN

PUSH_INTERVAL = 3.0  # s
SETTLED = 0.5  # s upright before the policies change places


def train_both(
    rig: Rig, swing_up: bool, pool: ThreadPool
) -> "tuple[Policy | None, AsyncResult[Policy]]":
    """The policy that swings, if one is wanted, and the one that balances, which can come later."""
    swinger = _learn_to_swing_up(rig) if swing_up else None
    tell("Training lspi for balance.")
    return swinger, pool.apply_async(training.train, ("lspi", rig))


def _learn_to_swing_up(rig: Rig) -> Policy:
    with progress("Training q-learning for swing-up") as update:
        job = make_job("q-learning", rig, task="swing-up")
        policy = training.run(job, observe=lambda _, done: update(done), enough=0.98)
    tell(f"Trained q-learning for swing-up on {rig.name}: {policy.id}")
    return policy


def perform(
    client: Client,
    opener: Policy,
    balancer: "AsyncResult[Policy]",
    seconds: float,
    show: Callable[[Reply], object],
) -> dict[str, Any]:
    """Run `opener` until the pole is up and `balancer` is trained, and then that for `seconds`."""
    client.deploy(opener)
    with client.ticks(every=True) as telemetry:
        status = client.start(name="demo", tethered=True, must_record=False)
        ticks = _running(client, iter(telemetry), status["flight"], show)
        steady = round(SETTLED / status["period"])
        rise = _until_up(ticks, steady) * status["period"]
        while not balancer.ready():
            _until_up(ticks, steady)
        deployed = client.deploy(balancer.get())["policy"]
        ticks = (tick for tick in ticks if tick["policy"] == deployed)
        states, pushes = [], 0
        for _, tick in zip(range(math.ceil(seconds / status["period"])), ticks, strict=False):
            states.append(tick["state"])
            due = len(states) * status["period"] > PUSH_INTERVAL * (pushes + 0.3)
            if due and status["plant"] == "simulated":
                client.push()
                pushes += 1
    status = client.stop()
    x, _, theta, _ = np.transpose(states)
    return {
        "policy": status["policy"],
        "rise_s": rise,
        "seconds": len(states) * status["period"],
        "pushes": pushes,
        "rms_angle_deg": math.degrees(math.sqrt(np.mean(theta**2))),
        "max_x": float(abs(x).max()),
        "timing": status["timing"],
        "recorder": status["recorder"],
    }


def _running(
    client: Client, telemetry: Iterator[Reply], run: int, show: Callable[[Reply], object]
) -> Iterator[Reply]:
    for tick in telemetry:
        if tick["tick"] % 3 == 0:
            show(client.status())
        if tick["mode"] == Mode.RUNNING:
            yield tick
        elif tick["flight"] >= run and not Mode(tick["mode"]).busy:
            raise RuntimeError(f"the run ended early: {tick['outcome']}")


def _until_up(ticks: Iterator[Reply], steady: int) -> int:
    """The number of ticks before the pole came up to stay."""
    rise = 0
    for count, tick in enumerate(ticks, 1):
        if abs(tick["state"][2]) > TAKEN_WITHIN:
            rise = count
        if count - rise >= steady:
            break
    return rise
