"""A network with one hidden layer of ReLU units and one output."""

import math
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from policies.features.axes import RAW, Axes, Inputs, add, dot, inputs
from policies.features.base import Actions, Features, greedy
from sim.dynamics import Floats, State
from sim.jit import compiled, inline

MAX_HIDDEN = 1024
COMMAND, BIAS, OUT, WIDTH = 4, 5, 6, 7  # a unit's weights, after the four on the inputs


class Network(Features):
    """Its inputs are the state's four and a command. What its `output` stands for is either:

    value  Q(s, u). The policy takes the best of `actions`.
    odds   with the command at 0, the log-odds of the last of `actions` against the first. The
           policy gives the mean command, which pushes as those odds would on average.

    The weights are WIDTH for each unit in turn, and then the output's bias.
    """

    kind: Literal["network"] = "network"
    output: Literal["value", "odds"]
    hidden: int = Field(ge=1, le=MAX_HIDDEN)
    axes: Axes = RAW
    actions: Actions = (-1.0, 1.0)

    @property
    def size(self) -> int:
        return WIDTH * self.hidden + 1

    def rule(self, weights: Floats) -> "Perceptron":
        return Perceptron(self.output == "odds", self.axes, weights, np.array(self.actions))

    def drawn(self, rng: np.random.Generator) -> Floats:
        """Weights to start from: units that bend all over the inputs' range, and a small output."""
        units = rng.uniform(-0.5, 0.5, (self.hidden, WIDTH))
        units[:, OUT] /= math.sqrt(self.hidden)
        return np.append(units, 0.0)


@compiled
class Perceptron(NamedTuple):
    gives_odds: bool
    axes: Axes
    weights: Floats
    actions: Floats

    def act(self, s: State) -> float:
        z, first, last = self.encode(s), self.actions[0], self.actions[-1]
        if self.gives_odds:
            return float(first + probability(self.output(z, 0.0)) * (last - first))
        return float(self.actions[greedy(self, z)[0]])

    def encode(self, s: State) -> Inputs:
        return inputs(self.axes, s)

    def value(self, x: Inputs, action: int) -> float:
        return self.output(x, self.actions[action])

    def gradient_step(self, x: Inputs, action: int, size: float) -> None:
        self.backpropagate(x, self.actions[action], size)

    def output(self, z: Inputs, u: float) -> float:
        w = self.weights
        total = w[-1]
        for unit in range(len(w) // WIDTH):
            total += w[WIDTH * unit + OUT] * max(_drive(w, WIDTH * unit, z, u), 0.0)
        return float(total)

    def backpropagate(self, z: Inputs, u: float, size: float) -> None:
        """Add `size` times the output's gradient to the weights."""
        w = self.weights
        for unit in range(len(w) // WIDTH):
            first = WIDTH * unit
            drive = _drive(w, first, z, u)
            back = size * w[first + OUT] * (drive > 0)
            add(w, first, z, back)
            w[first + COMMAND] += back * u
            w[first + BIAS] += back
            w[first + OUT] += size * max(drive, 0.0)
        w[-1] += size


@inline
def probability(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))


@inline
def _drive(w: Floats, first: int, z: Inputs, u: float) -> float:
    """What a unit receives."""
    return float(dot(w, first, z) + w[first + COMMAND] * u + w[first + BIAS])
