"""What the sensors make of the true state."""

import math
from collections.abc import Callable
from typing import NamedTuple

from sim.arithmetic import nearest, wrap
from sim.dynamics import State
from sim.jit import compiled
from sim.rig import Encoders, Rig


@compiled
class Sensor(NamedTuple):
    """Of one axis, in metres or radians."""

    resolution: float  # the size of one count
    variance: float  # of a reading's error

    def rounded(self, value: float) -> float:
        return nearest(value * (1 / self.resolution)) * self.resolution


@compiled
class Sensors(NamedTuple):
    x: Sensor
    theta: Sensor

    def measure(self, s: State, zero_error: float) -> tuple[float, float]:
        """Position and angle in whole counts, the angle from a zero that is `zero_error` off."""
        return self.x.rounded(s.x), wrap(self.theta.rounded(s.theta + zero_error))


class Resolution(NamedTuple):
    x: float  # m
    theta: float  # rad


def _counting(resolution: float) -> Sensor:
    """Its only error is rounding, which is uniform over one count."""
    return Sensor(resolution, resolution**2 / 12)


ANGLE_SENSORS: dict[str, Callable[[Encoders], Sensor]] = {  # by `encoders.angle`
    "quadrature": lambda encoders: _counting(math.tau / encoders.counts_per_turn),
}


def sensors_of(rig: Rig) -> Sensors | None:
    """None for a simulated rig whose state is seen exactly."""
    if (encoders := rig.encoders) is None:
        return None
    angle = ANGLE_SENSORS[encoders.angle](encoders)
    return Sensors(x=_counting(1 / encoders.counts_per_metre), theta=angle)


def resolution_of(rig: Rig) -> Resolution:
    """The least change that each sensor shows, which is 0 where the state is seen exactly."""
    sensors = sensors_of(rig)
    return Resolution(*(sensor.resolution for sensor in sensors) if sensors else (0.0, 0.0))
