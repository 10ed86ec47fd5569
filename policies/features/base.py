"""What every kind of policy provides."""

from abc import abstractmethod
from typing import Annotated, Any, Protocol

from pydantic import AfterValidator, Field, PlainSerializer

from sim.checked import Checked
from sim.dynamics import Floats, State
from sim.jit import inline
from sim.scales import Scales


def _positive(scales: Scales) -> Scales:
    if not all(1e-9 <= scale <= 1e9 for scale in scales):
        raise ValueError("each must be from 1e-9 to 1e9")
    return scales


BY_NAME = PlainSerializer(lambda record: record._asdict())  # so a file outlives the fields' order

Scale = Annotated[float, Field(ge=1e-9, le=1e9)]
StoredScales = Annotated[Scales, AfterValidator(_positive), BY_NAME]
Actions = Annotated[
    tuple[Annotated[float, Field(ge=-1, le=1)], ...], Field(min_length=1, max_length=64)
]


class Rule(Protocol):
    """A policy as kernels run it: a NamedTuple that is marked `sim.jit.compiled`."""

    def act(self, s: State) -> float:
        """The command that it asks for, before the guard."""


class ActionValues(Rule, Protocol):
    """Q(s, a) for a few actions. Its rule is the greedy one."""

    @property
    def actions(self) -> Floats: ...

    def encode(self, s: State) -> Any:
        """The state's features, in the form that the next two take."""

    def value(self, x: Any, action: int) -> float: ...

    def gradient_step(self, x: Any, action: int, size: float) -> None:
        """Add size · ∇Q(s, action) to the weights."""


class Features(Checked):
    """All of a policy but its weights, as its file stores it.

    Kernels check no bounds and these values come from files, so once the features are valid and
    there are `size` weights, no state at all, NaN included, may lead outside the arrays.
    """

    kind: str

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of weights."""

    @abstractmethod
    def rule(self, weights: Floats) -> Rule:
        """The policy with these weights. If it holds them as an array, it is this very one."""


@inline
def greedy(q: ActionValues, x: Any) -> tuple[int, float]:
    """The first of the best actions, and its value."""
    best, most = 0, q.value(x, 0)
    for action in range(1, len(q.actions)):
        value = q.value(x, action)
        best, most = (action, value) if value > most else (best, most)
    return best, most
