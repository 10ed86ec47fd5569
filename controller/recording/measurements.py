"""A recording as a log, for identification and for learning."""

import numpy as np

from controller.loop.modes import Mode
from controller.recording.reader import Recording
from sim.log import Log


def log_of(recording: Recording) -> Log:
    free = (tick for tick in recording.ticks() if tick.homed and tick.mode is not Mode.WAITING)
    rows = ((t.time, t.sample.x, t.sample.theta, recording.applied(t), t.u) for t in free)
    table = np.fromiter(rows, dtype=np.dtype((float, 5)))
    time, x, theta, u, command = table[np.isfinite(table).all(axis=1)].T.copy()
    if not len(time):
        raise ValueError(
            f"{recording.path} holds no tick with the cart homed and the pole free; record a run"
        )
    return Log(str(recording.path), time, x, theta, u, command, notes=tuple(recording.notes))
