"""The table of every kind of policy."""

import numpy as np

from policies.features.base import Features, Rule
from policies.features.basis import Basis
from policies.features.bins import Bins
from policies.features.swing import SwingTiles
from policies.features.tiles import Tiles
from policies.rules.crane import Crane
from policies.rules.gains import Gains
from policies.rules.graph import Graph, Layer
from policies.rules.network import Network
from policies.rules.pump import Pump
from policies.rules.quadratic import Quadratic
from sim.checked import check
from sim.dynamics import State
from sim.guard import Brake
from sim.jit import kernel
from sim.scales import Scales

_SCALES = Scales(length=1, omega=1, catch=1, half_travel=1)
_EXAMPLES = (  # the values do not matter; `compile_every_kind` needs one of each
    Basis(),
    Bins(edges=((), (), (), ()), actions=(0,)),
    Crane(omega=1, widest=1),
    Gains(),
    Graph(layers=(Layer(op="constant", width=1),)),
    Network(output="value", hidden=1),
    Pump(scales=_SCALES, brake=Brake(*np.ones(len(Brake._fields)))),
    Quadratic(ranges=(1, 1, 1, 1)),
    SwingTiles(scales=_SCALES, counts=(2, 2, 2, 2), actions=(0,), speed=1, two_way=True),
    Tiles(scales=_SCALES, counts=(2, 2, 2, 2), actions=(0,)),
)
KINDS = {example.kind: type(example) for example in _EXAMPLES}


def features_of(values: dict[str, object]) -> Features:
    """The features that `model_dump` gave these values for, checked."""
    kind = str(values.get("kind"))[:100]
    if kind not in KINDS:
        raise ValueError(f"this cartpole knows no features of kind {kind!r}; upgrade it")
    return check(KINDS[kind], values)


@kernel
def act(rule: Rule, s: State) -> float:
    """`rule.act`, at the speed that a live loop needs."""
    return rule.act(s)


def compile_every_kind() -> None:
    """So that a live loop can swap policies between two ticks."""
    for example in _EXAMPLES:
        act(example.rule(np.zeros(example.size)), State(0.0, 0.0, 0.0, 0.0))
