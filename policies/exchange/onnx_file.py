"""Reading a feed-forward network from an ONNX file: four numbers in, and u first out."""

import math
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx import GraphProto, NodeProto, TensorProto, helper, inliner, numpy_helper

from policies.exchange.operators import OPERATORS, widened
from policies.exchange.tracing import Tape, Tensor, Traced, graph_of
from policies.rules.graph import Graph
from sim.dynamics import Floats
from sim.storage import read_at_most

MAX_BYTES = 64_000_000  # of the file, and of all the tensors that are read from beside it
MAX_NODES = 10_000
_RANDOM = "Random", "Multinomial", "Bernoulli"
_MISFITS = ArithmeticError, AttributeError, LookupError, MemoryError, TypeError, ValueError
_PASSIVE = "Cast", "Constant", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"


def read_network(path: Path) -> tuple[Graph, Floats]:
    """Its layers and weights."""
    content = read_at_most(path, MAX_BYTES, "network")
    try:
        graph = _parsed(content)
        nodes = _nodes_before(graph, graph.output[0].name)
        _check_operators(nodes)
        with np.errstate(all="ignore"):
            u = _traced(graph, nodes, _Folder(path.parent))
        if not isinstance(u, Traced) or not u.places.size:
            raise ValueError("its first output, which should be u, does not depend on the state")
        network, weights = graph_of(u.tape, int(u.places.flat[0]))
        if not np.isfinite(weights).all():
            raise ValueError("its weights are not all finite, as after training that diverged")
    except ValueError as error:
        raise ValueError(f"cannot import {path}: {error}") from None
    return network, weights


def _parsed(content: bytes) -> GraphProto:
    try:
        model = onnx.load_model_from_string(content)
        graph = (inliner.inline_local_functions(model) if model.functions else model).graph
    except (DecodeError, RuntimeError, onnx.checker.ValidationError):
        graph = GraphProto()
    if not graph.output:
        raise ValueError("it is damaged, or not an ONNX file; make one with `torch.onnx.export`")
    if len(graph.node) > MAX_NODES:
        raise ValueError(f"it has more than {MAX_NODES:,} nodes")
    return graph


def _nodes_before(graph: GraphProto, output: str) -> list[NodeProto]:
    """Those that it depends on, in their order. A critic's, for one, are left out."""
    wanted, nodes = {output}, []
    for node in reversed(graph.node):
        if wanted.intersection(node.output):
            wanted.update(filter(None, node.input))
            nodes.append(node)
    return nodes[::-1]


def _check_operators(nodes: list[NodeProto]) -> None:
    names = {f"{n.domain}.{n.op_type}".removeprefix("ai.onnx.").lstrip(".") for n in nodes}
    if random := [name for name in sorted(names) if name.startswith(_RANDOM)]:
        raise ValueError(
            f"it samples its action, with {random[0]}; export the mean action, which in "
            "Stable-Baselines3 is `policy(observation, deterministic=True)`"
        )
    if lacking := sorted(names - OPERATORS.keys()):
        raise ValueError(
            f"cartpole lacks the operator {' and '.join(name[:100] for name in lacking[:10])}; "
            "export a feed-forward network without it, or run yours from Python with "
            "`cartpole drive`"
        )
    computing = [node.op_type for node in nodes if node.op_type not in _PASSIVE]
    if computing[-1:] == ["ArgMax"]:
        raise ValueError(
            "it gives the number of an action, and not a command from -1 to 1; export it with a "
            "last step that makes one, such as `2.0 * action - 1` for left and right"
        )


def _traced(graph: GraphProto, nodes: list[NodeProto], folder: "_Folder") -> Tensor:
    """The first output, from running the nodes on a traced state."""
    used = {name for node in nodes for name in node.input}
    known = {t.name: folder.array_of(t) for t in graph.initializer if t.name in used}
    name, shape = _input_of(graph, used)
    known |= {name: Traced(Tape(), np.arange(4).reshape(shape)), "": None}
    for node in nodes:
        attributes = {
            a.name: folder.array_of(a.t) if a.HasField("t") else helper.get_attribute_value(a)
            for a in node.attribute
        }
        if node.op_type == "Split":
            attributes["num_outputs"] = len(node.output)
        try:
            result = OPERATORS[node.op_type](*(known[name] for name in node.input), **attributes)
        except _MISFITS as error:
            raise ValueError(f"its {node.op_type} cannot be run on one state: {error}") from None
        results = result if isinstance(result, list) else [result]
        known |= {name: value for name, value in zip(node.output, results, strict=False) if name}
    return known.get(graph.output[0].name)


def _input_of(graph: GraphProto, used: set[str]) -> tuple[str, list[int]]:
    """Its name, and its shape for a batch of one."""
    constants = {tensor.name for tensor in graph.initializer}
    inputs = [each for each in graph.input if each.name in used - constants]
    if len(inputs) != 1:
        raise ValueError(f"u must depend on one input, the state, and not on {len(inputs)}")
    kind = inputs[0].type.tensor_type
    if kind.elem_type not in (TensorProto.FLOAT, TensorProto.DOUBLE):
        raise ValueError("its input must be float32 or float64; export it after `.float()`")
    shape = [size.dim_value or 1 for size in kind.shape.dim]
    if shape[-1:] == [4]:
        shape[:-1] = [1] * len(shape[:-1])
    if math.prod(shape) != 4:
        raise ValueError(
            f"its input has the shape {shape}, and must be the four numbers x, x_dot, theta and "
            "theta_dot; work out any others, such as cos(theta), inside the model"
        )
    return inputs[0].name, shape


class _Folder:
    """The model's own. It may keep tensors in other files there, and nowhere else."""

    def __init__(self, path: Path) -> None:
        self._path, self._allowance = path.resolve(), MAX_BYTES

    def array_of(self, tensor: TensorProto) -> Tensor:
        if tensor.data_location == TensorProto.EXTERNAL:
            tensor.raw_data = self._read({entry.key: entry.value for entry in tensor.external_data})
            tensor.data_location = TensorProto.DEFAULT
        try:
            return widened(numpy_helper.to_array(tensor))
        except (KeyError, TypeError, ValueError):
            raise ValueError("its weights are damaged or cut short; export it again") from None

    def _read(self, where: dict[str, str]) -> bytes:
        name = str(where.get("location", ""))
        file = (self._path / name).resolve()
        if not file.is_relative_to(self._path):
            raise ValueError(f"it asks for {name!r}, which is outside its folder")
        if not file.is_file():
            raise ValueError(f"its weights are in {name!r}; put that file beside it")
        size, offset = file.stat().st_size, int(where.get("offset", 0))
        length = int(where.get("length", size - offset))
        if not 0 <= offset <= offset + length <= size:
            raise ValueError(f"{name!r} is cut short, or belongs to another model")
        self._allowance -= length
        if self._allowance < 0:
            raise ValueError(f"its weights are too large: the limit is {MAX_BYTES:,} bytes")
        with file.open("rb") as opened:
            opened.seek(offset)
            return opened.read(length)
