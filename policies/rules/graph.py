"""Any feed-forward network, as a list of layers.

The layers write on a tape of numbers, which begins with the state. Each reads from what is on the
tape so far, and adds `width` numbers to it. The last number of all is the command.
"""

import math
from enum import IntEnum
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator, model_validator

from policies.features.base import Features
from sim.checked import Checked
from sim.dynamics import Floats, State
from sim.jit import SCRATCH, compiled, inline, scratch, subroutine

MAX_WEIGHTS = 600_000  # three layers of 512 units, which take a small part of a tick
MAX_LAYERS = 500
MAX_TAPE = SCRATCH  # numbers


class Op(IntEnum):
    """What a layer computes. `a` and `b` stand for the `width` numbers from those places on."""

    CONSTANT = 0  # the next `width` weights
    DENSE = 1  # of `b` numbers from `a` on. Its weights: `width` biases, then a row for each input
    REPEAT = 2  # the one number at `a`
    COPY = 3  # from here on, functions of a,
    RELU = 4
    TANH = 5
    EXP = 6
    LOG = 7
    SQRT = 8
    ERF = 9
    SIN = 10
    COS = 11
    ADD = 12  # and from here on, of a and b
    SUBTRACT = 13
    MULTIPLY = 14
    DIVIDE = 15
    POWER = 16
    MIN = 17
    MAX = 18
    GREATER = 19  # 1 if a > b, else 0
    GATE = 20  # b if a is not 0, else 0


class Layer(Checked):
    op: str  # the name of an Op, in lower case
    width: int = Field(ge=1, le=MAX_TAPE)
    a: int = Field(default=0, ge=0, le=MAX_TAPE)
    b: int = Field(default=0, ge=0, le=MAX_TAPE)

    @field_validator("op")
    @classmethod
    def _known(cls, op: str) -> str:
        if op not in (known.name.lower() for known in Op):
            raise ValueError(f"this cartpole knows no layer {op[:100]!r}; upgrade it")
        return op

    @property
    def code(self) -> Op:
        return Op[self.op.upper()]

    @property
    def size(self) -> int:
        """The number of its weights."""
        return {Op.CONSTANT: self.width, Op.DENSE: (1 + self.b) * self.width}.get(self.code, 0)

    @property
    def reach(self) -> int:
        """How long the tape must be for it to read."""
        if self.code >= Op.COPY:
            return max(self.a, self.b) + self.width
        return self.a + (self.b if self.code == Op.DENSE else 1)


class Graph(Features):
    """The weights are those of each layer in turn."""

    kind: Literal["graph"] = "graph"
    layers: tuple[Layer, ...] = Field(min_length=1, max_length=MAX_LAYERS)

    @model_validator(mode="after")
    def _stays_on_the_tape(self) -> Self:
        length = len(State._fields)
        for number, layer in enumerate(self.layers, 1):
            if layer.reach > length:
                raise ValueError(f"layer {number} reads numbers that no earlier layer gives")
            length += layer.width
        if length > MAX_TAPE or self.size > MAX_WEIGHTS:
            raise ValueError(
                f"a network has at most {MAX_WEIGHTS:,} weights and computes at most "
                f"{MAX_TAPE:,} numbers, not {self.size:,} and {length:,}"
            )
        return self

    @property
    def size(self) -> int:
        return sum(layer.size for layer in self.layers)

    def rule(self, weights: Floats) -> "ForwardPass":
        rows = [(layer.code, layer.width, layer.a, layer.b, layer.size) for layer in self.layers]
        return ForwardPass(np.array(rows, np.int64), weights)


@compiled
class ForwardPass(NamedTuple):
    layers: NDArray[np.int64]  # a row each: op, width, a, b and size
    weights: Floats

    def act(self, s: State) -> float:
        return _forward(self.layers, self.weights, s)


@subroutine
def _forward(layers: NDArray[np.int64], weights: Floats, s: State) -> float:
    tape = scratch()
    tape[0], tape[1], tape[2], tape[3] = s
    end, used = 4, 0
    for row in layers:
        op, width, a, b, size = row[0], row[1], row[2], row[3], row[4]
        y, w = tape[end : end + width], weights[used : used + size]
        if op == Op.CONSTANT:
            _dense(y, tape[:0], w)  # all bias
        elif op == Op.DENSE:
            _dense(y, tape[a : a + b], w)
        else:
            _elementwise(op, y, tape[a:], tape[b:])
        end, used = end + width, used + size
    return float(tape[end - 1])


@inline
def _dense(y: Floats, x: Floats, w: Floats) -> None:
    width = len(y)
    for i in range(width):
        y[i] = w[i]
    for j in range(len(x)):
        x_j = x[j]
        if x_j != 0:  # most ReLU units are silent
            row = w[(1 + j) * width :]
            for i in range(width):
                y[i] += x_j * row[i]


@inline
def _elementwise(op: int, y: Floats, a: Floats, b: Floats) -> None:
    """The usual activations have loops of their own, which vectorise."""
    if op == Op.RELU:
        for i in range(len(y)):
            y[i] = 0.0 if a[i] < 0 else a[i]
    elif op == Op.TANH:
        for i in range(len(y)):
            y[i] = _tanh(a[i])
    elif op == Op.REPEAT:
        for i in range(len(y)):
            y[i] = a[0]
    else:
        for i in range(len(y)):
            y[i] = _unary(op, a[i]) if op < Op.ADD else _binary(op, a[i], b[i])


@inline
def _unary(op: int, a: float) -> float:
    if op == Op.EXP:
        return float(np.exp(a))
    if op == Op.LOG:
        return float(np.log(a))
    if op == Op.SQRT:
        return float(np.sqrt(a))
    if op == Op.ERF:
        return math.erf(a)
    if op == Op.SIN:
        return float(np.sin(a))
    if op == Op.COS:
        return float(np.cos(a))
    return a


@inline
def _binary(op: int, a: float, b: float) -> float:
    if op == Op.ADD:
        return a + b
    if op == Op.SUBTRACT:
        return a - b
    if op == Op.MULTIPLY:
        return a * b
    if op == Op.DIVIDE:
        return a / b
    if op == Op.POWER:
        return float(np.power(a, b))
    if op == Op.MIN:
        return float(np.minimum(a, b))
    if op == Op.MAX:
        return float(np.maximum(a, b))
    if op == Op.GREATER:
        return 1.0 if a > b else 0.0
    return b if a != 0 else 0.0


@inline
def _tanh(x: float) -> float:
    """Within 1e-12, with no call to the C library. It is e / (e + 2), where e = exp(2x) − 1."""
    z = (20.0 if x > 20 else -20.0 if x < -20 else x) / 128
    e = z * (1 + z * (1 / 2 + z * (1 / 6 + z * (1 / 24 + z * (1 / 120 + z * (1 / 720))))))
    for _ in range(8):  # each doubles the exponent
        e *= e + 2
    return e / (e + 2)
