"""The command of a log that holds one step, and no column for it."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from sim.log import Log

SMOOTHING = 0.02  # s: half the time constant of a quick cart


def with_step(log: Log, size: float) -> Log:
    """It lasts from the cart's sharpest gain of speed until, if it slows, the sharpest loss."""
    if log.u is not None or log.x is None or len(log.x) < 2:
        return log
    rows = SMOOTHING / np.clip(np.ptp(log.time) / len(log.time), 1e-5, SMOOTHING)
    even = np.linspace(log.time[0], log.time[-1], len(log.time))
    along = np.interp(even, log.time, abs(log.x - log.x[0]))
    speed = gaussian_filter1d(np.diff(along, prepend=0.0), rows, mode="nearest")
    gain, fastest = np.gradient(speed), int(np.argmax(speed))
    start, end = np.argmax(gain[: fastest + 1]), fastest + np.argmin(gain[fastest:])
    until = even[end] if speed[-1] < 0.8 * speed[fastest] else np.inf
    return replace(log, u=size * ((even[start] <= log.time) & (log.time < until)), timed=False)
