"""Each kind of policy as C: the fragments that end in `cartpole_act`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from policies.exchange.c_header.fragments import fill
from policies.exchange.c_header.table import QuantisedTable
from policies.features.basis import Basis
from policies.features.bins import Bins
from policies.features.swing import FINER, SwingTiles
from policies.features.table import TileValues
from policies.features.tiles import TILINGS, Tiles
from policies.policy import Policy
from policies.rules import pump
from policies.rules.crane import Crane
from policies.rules.gains import Gains
from policies.rules.graph import Graph
from policies.rules.network import Network
from policies.rules.quadratic import Quadratic
from sim.dynamics import Floats

PAGE_BYTES = 16_384
AVR_ARRAY_BYTES, AVR_DATA_BYTES = 32_767, 60_000  # the most in one array, and in all of them
# The most that a header's code takes, with the float library, on an AVR or a Cortex-M.
CODE_BYTES = 16_000
GRAPH_BYTES, LAYER_BYTES = 8_000, 60  # more, for any function that a layer may use, and each call
RAM_BYTES = 600  # for a cartpole_t, constants and the stack; a graph adds all that it computes


class Code(NamedTuple):
    fragments: list[str]
    data_bytes: int = 0  # of its arrays in flash
    code_bytes: int = CODE_BYTES
    ram_bytes: int = RAM_BYTES


def code_of(policy: Policy, table: QuantisedTable | None) -> Code:
    """`table` stands for the weights of a policy that looks its values up."""
    kind = policy.features.kind
    if kind not in _KINDS:
        raise ValueError(f"a policy of kind {kind!r} cannot be exported; these can: {_NAMES}")
    code = _KINDS[kind](policy.features, policy.weights if table is None else table)
    flash = fill("flash", data_bytes=code.data_bytes, avr_data_bytes=avr_data_bytes(policy))
    return code._replace(fragments=[flash, *code.fragments]) if code.data_bytes else code


def avr_data_bytes(policy: Policy) -> int:
    """The most that an AVR can reach. A table lies in pages, but weights lie in one array."""
    return AVR_DATA_BYTES if isinstance(policy.rule, TileValues) else AVR_ARRAY_BYTES


def _gains(features: Gains | Quadratic, weights: Floats) -> Code:
    return Code([fill("gains", gains=features.rule(weights).gains)])


def _pump(features: pump.Pump, weights: Floats) -> Code:
    limits = {"catch_angle": pump.CATCH_ANGLE, "catch_lead": pump.CATCH_LEAD}
    limits |= {"at_rest": pump.AT_REST, "reversal": pump.REVERSAL}
    return Code([fill("pump", **features.rule(weights)._asdict(), **limits)])


def _crane(features: Crane, weights: Floats) -> Code:
    return Code([fill("crane", **features.rule(weights)._asdict())])


def _network(features: Network, weights: Floats) -> Code:
    act = fill("network", hidden=features.hidden, gives_odds=features.output == "odds")
    return _weighted(features, weights, act)


def _graph(features: Graph, weights: Floats) -> Code:
    calls, end, first = [], 4, 0  # places on the tape, and among the weights
    for layer in features.layers:
        numbers = dict(layer) | ({"a": 0, "b": 0} if layer.op == "constant" else {})  # all bias
        form = "dense" if layer.size else "repeat" if layer.op == "repeat" else "each"
        calls.append(fill(f"layer_{form}", **numbers, end=end, first=first))
        end, first = end + layer.width, first + layer.size
    weights = np.append(weights, 0.0)  # C has no empty arrays
    act = fill("graph", layers="".join(calls).rstrip(), length=end)
    code_bytes = CODE_BYTES + GRAPH_BYTES + LAYER_BYTES * len(calls)
    return Code(
        [fill("weights", weights=weights), act], 4 * weights.size, code_bytes, RAM_BYTES + 4 * end
    )


def _basis(features: Basis, weights: Floats) -> Code:
    return _weighted(features, weights, fill("basis", terms=features.terms))


def _tiles(features: Tiles, table: QuantisedTable) -> Code:
    tiling = fill("tiling", tilings=TILINGS, counts=features.counts)
    return _looked_up(features.actions, table, tiling, fill("tiles", scales=features.scales))


def _swing(features: SwingTiles, table: QuantisedTable) -> Code:
    least, most = features.leads
    tiling = fill("tiling", tilings=TILINGS, counts=features.counts)
    act = fill("swing", **dict(features), least_lead=least, most_lead=most, finer=FINER)
    return _looked_up(features.actions, table, tiling, act)


def _bins(features: Bins, table: QuantisedTable) -> Code:
    edges = [edge for axis in features.edges for edge in axis]
    act = fill("bins", edges=[*edges, 0.0], counts=[len(axis) for axis in features.edges])
    return _looked_up(features.actions, table, act)


def _weighted(features: Network | Basis, weights: Floats, act: str) -> Code:
    axes = dict(zip(("first", "second", "third", "fourth"), features.axes, strict=True))
    actions = _actions(features.actions, "float")
    fragments = [actions, fill("weights", weights=weights), fill("axes", **axes), act]
    return Code(fragments, 4 * weights.size)


def _looked_up(actions: tuple[float, ...], table: QuantisedTable, *act: str) -> Code:
    arrays = table.packed()
    pieces = np.split(arrays["codes"], range(PAGE_BYTES, len(arrays["codes"]), PAGE_BYTES))
    pages = {f"cartpole_page_{n}": piece for n, piece in enumerate(pieces)}
    look_up = fill(
        "table",
        **arrays,
        bits=table.bits,
        page_bytes=PAGE_BYTES,
        pages="".join(fill("page", name=name, codes=codes) for name, codes in pages.items()),
        page_names=list(pages),
    )
    size = sum(array.nbytes for array in arrays.values())
    return Code([_actions(actions, "int32_t"), look_up, *act], size)


def _actions(actions: tuple[float, ...], value_type: str) -> str:
    return fill("actions", actions=actions, count=len(actions), value_type=value_type)


_KINDS: dict[str, Callable[[Any, Any], Code]] = {
    "basis": _basis,
    "bins": _bins,
    "crane": _crane,
    "gains": _gains,
    "graph": _graph,
    "network": _network,
    "pump": _pump,
    "quadratic": _gains,
    "swing": _swing,
    "tiles": _tiles,
}
_NAMES = ", ".join(_KINDS)
