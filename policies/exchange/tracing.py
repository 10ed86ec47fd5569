"""Running numpy code on a state that is not yet known, and keeping what it does as a `Graph`."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray
from scipy.special import erf

from policies.rules.graph import MAX_LAYERS, MAX_TAPE, MAX_WEIGHTS, Graph, Layer, Op
from sim.dynamics import Floats

Places = NDArray[np.int64]  # on the tape
Tensor = Any  # a Traced, or a constant as numpy has it

TOO_LARGE = (
    f"it is too large: a network has at most {MAX_WEIGHTS:,} weights and {MAX_LAYERS} steps, "
    f"which compute at most {MAX_TAPE:,} numbers"
)
_SLACK = 8  # times each limit, as room for steps that u turns out not to need
MAX_NUMBERS = _SLACK * MAX_WEIGHTS  # in a tensor
_NOWHERE: Places = np.zeros(0, np.int64)
_KEEP_WHOLE = Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.MIN, Op.MAX, Op.GATE
_UFUNCS: dict[object, Op] = {
    np.tanh: Op.TANH,
    np.exp: Op.EXP,
    np.log: Op.LOG,
    np.sqrt: Op.SQRT,
    erf: Op.ERF,
    np.sin: Op.SIN,
    np.cos: Op.COS,
    np.add: Op.ADD,
    np.subtract: Op.SUBTRACT,
    np.multiply: Op.MULTIPLY,
    np.divide: Op.DIVIDE,
    np.power: Op.POWER,
    np.minimum: Op.MIN,
    np.maximum: Op.MAX,
    np.greater: Op.GREATER,
}


def checked_size(shape: Iterable[int]) -> int:
    """Ask before making a tensor that may be larger than those that it is made of."""
    size = math.prod(max(int(length), 1) for length in shape)  # an empty one can be long, too
    if size > MAX_NUMBERS:
        raise ValueError(TOO_LARGE)
    return size


class _Step(NamedTuple):
    """A layer whose operands may still lie anywhere."""

    op: Op
    gives: Places
    a: Places
    b: Places
    weights: Floats


@dataclass
class Tape:
    steps: list[_Step] = field(default_factory=list)
    length: int = 4
    weight_count: int = 0
    whole: set[int] = field(default_factory=set)  # places that can only hold whole numbers

    def add(
        self, op: Op, width: int, a: Places = _NOWHERE, b: Places = _NOWHERE, weights: Tensor = ()
    ) -> Places:
        self.length += width
        self.weight_count += np.size(weights)
        shares = (
            self.length / MAX_TAPE,
            self.weight_count / MAX_WEIGHTS,
            len(self.steps) / MAX_LAYERS,
        )
        if max(shares) > _SLACK:
            raise ValueError(TOO_LARGE)
        gives = np.arange(self.length - width, self.length)
        self.steps.append(_Step(op, gives, a.ravel(), b.ravel(), np.ravel(weights).astype(float)))
        return gives

    def places_of(self, x: Tensor) -> Places:
        """A constant is first put on the tape."""
        if isinstance(x, Traced):
            return x.places
        places = self.add(Op.CONSTANT, np.size(x), weights=x)
        self.whole.update(places[np.ravel(x) % 1 == 0].tolist())
        return places.reshape(np.shape(x))

    def apply(self, op: Op, *operands: Tensor) -> "Traced":
        """Element by element, with numpy's broadcasting."""
        places = np.broadcast_arrays(*map(self.places_of, operands))
        gives = self.add(op, places[0].size, *places)
        if op == Op.GREATER or (op in _KEEP_WHOLE and all(map(self.is_whole, places))):
            self.whole.update(gives.tolist())
        return Traced(self, gives.reshape(places[0].shape))

    def is_whole(self, places: Places) -> bool:
        return self.whole.issuperset(places.ravel().tolist())


@dataclass(frozen=True, eq=False)
class Traced(NDArrayOperatorsMixin):
    """An array that depends on the state. Arithmetic on it adds steps to the tape."""

    tape: Tape
    places: Places

    @property
    def shape(self) -> tuple[int, ...]:
        return self.places.shape

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **_: Any) -> "Traced":
        if ufunc is np.less:
            ufunc, operands = np.greater, operands[::-1]
        return self.tape.apply(_UFUNCS[ufunc], *operands)


def moved(move: Any, *tensors: Tensor) -> Tensor:
    """`move(*tensors)`, for a function that only picks and rearranges their elements."""
    if (tape := _tape_of(*tensors)) is None:
        return move(*tensors)
    return Traced(tape, np.asarray(move(*map(tape.places_of, tensors))))


def relu(x: Tensor) -> Tensor:
    return x.tape.apply(Op.RELU, x) if isinstance(x, Traced) else np.maximum(x, 0)


def where(condition: Tensor, a: Tensor, b: Tensor) -> Tensor:
    if not isinstance(condition, Traced):
        return moved(lambda a, b: np.where(condition, a, b), a, b)
    tape = condition.tape
    return tape.apply(Op.GATE, condition, a) + tape.apply(Op.GATE, 1 - condition, b)


def dense(x: Tensor, matrix: Tensor, bias: Tensor = 0.0) -> Tensor:
    """x @ matrix + bias, where the last two are constants."""
    if matrix.ndim > 2:
        raise ValueError("its matrix has more than two dimensions")
    shape, inputs = (*x.shape[:-1], *matrix.shape[1:]), x.shape[-1]
    checked_size(shape)
    if inputs != len(matrix):
        raise ValueError(f"{inputs} numbers meet a matrix of {len(matrix)} rows")
    if not isinstance(x, Traced):
        return x @ matrix + np.broadcast_to(bias, shape)
    matrix = matrix.reshape(inputs, -1)
    width = matrix.shape[1]
    biases = np.broadcast_to(bias, shape).reshape(-1, width)
    rows = [
        x.tape.add(Op.DENSE, width, row, weights=np.vstack([its_bias, matrix]))
        for row, its_bias in zip(x.places.reshape(-1, inputs), biases, strict=True)
    ]
    return Traced(x.tape, np.reshape(rows, shape))


def graph_of(tape: Tape, command: int) -> tuple[Graph, Floats]:
    """The layers that lead to the number at this place, and their weights."""
    needed, steps = {command}, []
    for step in reversed(tape.steps):
        if needed.intersection(step.gives.tolist()):
            needed.update(step.a.tolist(), step.b.tolist())
            steps.append(step)
    layout, now_at = _Layout(), np.arange(tape.length)
    for step in reversed(steps):
        a, b = layout.gather(now_at[step.a]), layout.gather(now_at[step.b])
        b = len(step.a) if step.op == Op.DENSE else b
        now_at[step.gives] = layout.add(step.op, len(step.gives), a, b) + np.arange(len(step.gives))
    layout.add(Op.COPY, 1, now_at[command])
    weights = np.concatenate([[], *(step.weights for step in reversed(steps))])
    if len(weights) > MAX_WEIGHTS:
        raise ValueError(TOO_LARGE)
    return Graph(layers=tuple(layout.layers)), weights


@dataclass
class _Layout:
    """The final tape, on which each operand must lie in one piece."""

    layers: list[Layer] = field(default_factory=list)
    length: int = 4

    def add(self, op: Op, width: int, a: int, b: int = 0) -> int:
        """Returns where the layer's numbers begin."""
        self.length += width
        if self.length > MAX_TAPE or len(self.layers) == MAX_LAYERS:
            raise ValueError(TOO_LARGE)
        self.layers.append(Layer(op=op.name.lower(), width=width, a=int(a), b=int(b)))
        return self.length - width

    def gather(self, places: Places) -> int:
        """Where these numbers lie side by side, once they have been copied if need be."""
        if len(places) > 1 and (places == places[0]).all():
            return self.add(Op.REPEAT, len(places), places[0])
        pieces = np.split(places, 1 + np.flatnonzero(np.diff(places) != 1))
        if len(pieces) == 1:
            return int(places[0]) if len(places) else 0
        return min([self.add(Op.COPY, len(piece), piece[0]) for piece in pieces])


def _tape_of(*tensors: Tensor) -> Tape | None:
    return next((x.tape for x in tensors if isinstance(x, Traced)), None)
