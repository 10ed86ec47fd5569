"""Linear state feedback."""

from typing import Literal, NamedTuple

from policies.features.axes import along
from policies.features.base import Features
from sim.dynamics import Floats, State
from sim.jit import compiled


class Gains(Features):
    """u = weights · state."""

    kind: Literal["gains"] = "gains"

    @property
    def size(self) -> int:
        return 4

    def rule(self, weights: Floats) -> "Feedback":
        return Feedback(State(*weights.tolist()))


@compiled
class Feedback(NamedTuple):
    gains: State

    def act(self, s: State) -> float:
        return along(self.gains, s)
