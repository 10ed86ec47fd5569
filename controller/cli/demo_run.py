"""The demo's run: raise the pole, and push it about."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from controller.client import Client, Reply
from controller.loop.modes import Mode
from sim.takeover import TAKEN_WITHIN

PUSH_INTERVAL = 3.0  # s
SETTLED = 0.5  # s upright before the pushes begin


def perform(client: Client, seconds: float, show: Callable[[Reply], object]) -> dict[str, Any]:
    """Run the deployed policy until the pole is up, and then for `seconds`."""
    with client.ticks(every=True) as telemetry:
        status = client.start(name="demo", tethered=True, must_record=False, from_rest=False)
        ticks, period = _running(client, iter(telemetry), status["flight"], show), status["period"]
        rise = _until_up(ticks, steady=round(SETTLED / period)) * period
        states, pushes = [], 0
        for tick in itertools.islice(ticks, math.ceil(seconds / period)):
            states.append(tick["state"])
            due = len(states) * period > PUSH_INTERVAL * (pushes + 0.3)
            if due and status["plant"] == "simulated":
                client.push()
                pushes += 1
    status = client.stop()
    x, _, theta, _ = np.transpose(states)
    return {
        "policy": status["policy"],
        "rise_s": rise,
        "seconds": len(states) * period,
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
