"""A recording as a log, for identification and for learning."""

from array import array

import numpy as np

from controller.loop.modes import Mode
from controller.recording.reader import Recording
from sim.log import Log


def log_of(recording: Recording) -> Log:
    rows = array("d")
    for tick in recording.ticks():
        if tick.homed and tick.mode is not Mode.WAITING:
            sample = tick.sample
            rows.extend((tick.time, sample.x, sample.theta, recording.applied(tick), tick.u))
    table = np.frombuffer(rows).reshape(-1, 5)
    time, x, theta, u, command = table[np.isfinite(table).all(axis=1)].T.copy()
    if not len(time):
        raise ValueError(
            f"{recording.path} holds no tick with the cart homed and the pole free; record a run"
        )
    return Log(str(recording.path), time, x, theta, u, command, notes=tuple(recording.notes))
