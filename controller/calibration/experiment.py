"""Having the service move its rig, and logging what it did."""

from collections.abc import Callable, Iterable
from contextlib import suppress

import numpy as np

from controller.client import Client, Reply
from controller.errors import Refused, Unreachable
from controller.loop.modes import Mode
from sim.log import Log
from sim.rig import Rig


def run_experiment(client: Client, rig: Rig, tell: Callable[[str], object]) -> Log:
    """`rig` is the service's own. Returns when the cart has come to rest."""
    with client.ticks(every=True) as telemetry:
        telemetry.next()  # the first tick shows that none will be missed
        flight = client.experiment()["flight"]
        try:
            return log_flight((tick for tick in telemetry if tick["flight"] >= flight), rig, tell)
        finally:
            with suppress(Unreachable):
                client.end()


def log_flight(
    ticks: Iterable[Reply], rig: Rig, tell: Callable[[str], object] = lambda _: None
) -> Log:
    """The measurements in one flight's ticks, from its first until it ends."""
    rows, note, flight = [], None, None
    for tick in ticks:
        sample, flight = tick["sample"], flight or tick["flight"]
        if tick["flight"] != flight:
            raise Refused(
                "the experiment was stopped, and someone else has begun; nothing is fitted"
            )
        if not Mode(tick["mode"]).busy:
            if not tick["succeeded"]:
                why = f"{tick['fault']}; {tick['remedy']}" if tick["fault"] else tick["outcome"]
                raise Refused(f"the experiment did not finish, so nothing is fitted: {why}")
            break
        applied = sample["u"] if rig.loop.delay else tick["u"]
        rows.append((tick["time"], sample["x"], sample["theta"], applied, tick["u"]))
        if tick["note"] and tick["note"] != note:
            tell(note := tick["note"])
    time, x, theta, u, command = np.reshape(rows, (-1, 5)).T
    return Log("the experiment", time, x, theta, u, command)
