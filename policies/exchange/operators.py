"""ONNX's operators, as numpy code that can be traced (https://onnx.ai/onnx/operators/).

Each takes its node's inputs in order, and its attributes by their names.
"""

import math
from collections.abc import Callable
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
from onnx import TensorProto
from onnx.helper import tensor_dtype_to_np_dtype
from scipy.special import erf

from policies.exchange.tracing import (
    TOO_LARGE,
    Tensor,
    Traced,
    checked_size,
    dense,
    moved,
    relu,
    where,
)
from policies.rules.graph import MAX_TAPE

# Matrices


def matmul(a: Tensor, b: Tensor) -> Tensor:
    if not isinstance(b, Traced):
        return dense(a, b)
    if isinstance(a, Traced):
        raise ValueError("both of its factors depend on the state")
    return _transposed(dense(_transposed(b), _transposed(a)))


def gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor = 0.0,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    a, b = _transposed(a) if transA else a, _transposed(b) if transB else b
    c = 0.0 if c is None else c
    if isinstance(b, Traced) or isinstance(c, Traced):
        return alpha * matmul(a, b) + beta * c
    return dense(a, alpha * b, beta * c)


def linear_regressor(
    x: Tensor,
    coefficients: list[float],
    intercepts: Tensor = 0.0,
    targets: int = 1,
    post_transform: bytes = b"NONE",
) -> Tensor:
    if post_transform != b"NONE":
        raise ValueError("it has a post_transform")
    return dense(x, np.reshape(coefficients, (targets, -1)).T, np.array(intercepts))


def _transposed(x: Tensor) -> Tensor:
    return moved(np.matrix_transpose, x) if len(x.shape) > 1 else x


# Element by element


def absolute(x: Tensor) -> Tensor:
    return np.maximum(x, -1 * x)


def divide(a: Tensor, b: Tensor) -> Tensor:
    if isinstance(b, Traced) or b.dtype.kind == "f":
        return a / b
    if isinstance(a, Traced):
        raise ValueError("it divides whole numbers")
    return np.trunc(a / b).astype(b.dtype)


def power(x: Tensor, y: Tensor) -> Tensor:
    is_square = not isinstance(y, Traced) and y.shape == () and y == 2
    return x * x if is_square else np.power(x, y)


def equal(a: Tensor, b: Tensor) -> Tensor:
    return 1 - np.maximum(a > b, a < b)


def clip(x: Tensor, min: Tensor = None, max: Tensor = None) -> Tensor:
    for bound, limit in ((min, np.maximum), (max, np.minimum)):
        if bound is not None:  # an infinite one cannot be a weight
            finite: Tensor = (
                bound if isinstance(bound, Traced) else np.nan_to_num(bound, nan=np.nan)
            )
            x = limit(x, finite)
    return x


def scaler(x: Tensor, offset: Tensor = 0.0, scale: Tensor = 1.0) -> Tensor:
    offset, scale = (np.broadcast_to(each, x.shape[-1:]) for each in (offset, scale))
    return (x - offset) * scale


def sigmoid(x: Tensor) -> Tensor:
    return 0.5 + 0.5 * np.tanh(0.5 * x)


def hard_sigmoid(x: Tensor, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    return np.minimum(relu(alpha * x + beta), 1.0)


def leaky_relu(x: Tensor, alpha: Tensor = 0.01) -> Tensor:
    return alpha * x + (1 - alpha) * relu(x)


def elu(x: Tensor, alpha: float = 1.0) -> Tensor:
    return (above := relu(x)) + alpha * (np.exp(x - above) - 1)


def softplus(x: Tensor) -> Tensor:
    return (above := relu(x)) + np.log(1 + np.exp(x - 2 * above))


def gelu(x: Tensor, approximate: bytes = b"none") -> Tensor:
    if approximate == b"tanh":
        return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    return 0.5 * x * (1 + erf(x / math.sqrt(2)))


def cast(x: Tensor, to: int, saturate: int = 1, round_mode: bytes = b"up") -> Tensor:
    if not isinstance(x, Traced):
        return widened(x.astype(tensor_dtype_to_np_dtype(to)))
    if to == TensorProto.BOOL:
        return absolute(x) > 0
    exact = to in (TensorProto.INT32, TensorProto.INT64) and x.tape.is_whole(x.places)
    if not exact and to not in (TensorProto.FLOAT, TensorProto.DOUBLE):
        raise ValueError(f"it rounds to {TensorProto.DataType.Name(to)}")
    return x


def widened(constant: Tensor) -> Tensor:
    """We compute in double precision."""
    return constant.astype(np.float64) if constant.dtype.kind == "f" else constant


def dropout(x: Tensor, ratio: Tensor = None, training_mode: Tensor = None, seed: int = 0) -> Tensor:
    if training_mode:
        raise ValueError("it drops units at random; call `.eval()` on the model before the export")
    return x


# Along an axis


def reduce_sum(
    x: Tensor, axes: Tensor = None, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor:
    if axes is None or not np.size(axes):
        axes = [] if noop_with_empty_axes else range(len(x.shape))
    for axis in sorted((axis % len(x.shape) for axis in axes), reverse=True):
        sums = dense(_swapped(x, axis), np.ones((x.shape[axis], 1)))
        x = _swapped(sums, axis) if keepdims else squeeze(_swapped(sums, axis), [axis])
    return x


def reduce_mean(x: Tensor, *axes: Tensor, **attributes: Any) -> Tensor:
    total = reduce_sum(x, *axes, **attributes)
    return total * (math.prod(total.shape) / math.prod(x.shape))


def log_sum_exp(
    x: Tensor, axes: Tensor, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor:
    (axis,) = axes
    most = reduce(np.maximum, split(x, axis=axis, num_outputs=x.shape[axis]))
    result = most + np.log(reduce_sum(np.exp(x - most), axes))
    return result if keepdims else squeeze(result, axes)


def log_softmax(x: Tensor, axis: int = -1) -> Tensor:
    return x - log_sum_exp(x, [axis])


def log_softmax_before_13(x: Tensor, axis: int = 1) -> Tensor:
    """It was taken over that axis and all after it, together."""
    return reshape(log_softmax(flatten(x, axis)), x.shape)


def argmax(x: Tensor, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Tensor:
    most, *others = split(x, axis=axis, num_outputs=x.shape[axis])
    best = np.zeros(most.shape)
    for index, other in enumerate(others, 1):
        best = where(1 - (most > other) if select_last_index else other > most, index, best)
        most = np.maximum(most, other)
    return best if keepdims else squeeze(best, [axis])


def rms_norm(
    x: Tensor, scale: Tensor, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Tensor:
    return x * (1 / np.sqrt(reduce_mean(x * x, _axes_from(x, axis)) + epsilon)) * scale


def layer_norm(
    x: Tensor, scale: Tensor, bias: Tensor = None, axis: int = -1, **attributes: Any
) -> Tensor:
    y = rms_norm(x - reduce_mean(x, _axes_from(x, axis)), scale, axis, **attributes)
    return y if bias is None else y + bias


def batch_norm(
    x: Tensor,
    *constants: Tensor,
    epsilon: float = 1e-5,
    momentum: float = 0,
    training_mode: int = 0,
) -> Tensor:
    if training_mode:
        raise ValueError("it is still training; call `.eval()` on the model before the export")
    by_channel = (x.shape[1] if len(x.shape) > 1 else 1, *[1] * (len(x.shape) - 2))
    scale, bias, mean, variance = (c.reshape(by_channel) for c in constants)
    return (x - mean) * (scale / np.sqrt(variance + epsilon)) + bias


def _axes_from(x: Tensor, axis: int) -> list[int]:
    return list(range(len(x.shape)))[axis:]


def _swapped(x: Tensor, axis: int) -> Tensor:
    return moved(lambda x: np.swapaxes(x, axis, -1), x)


# Shapes


def reshape(x: Tensor, shape: Tensor, allowzero: int = 0) -> Tensor:
    sizes = [size if size or allowzero else x.shape[n] for n, size in enumerate(shape)]
    return moved(lambda x: x.reshape(sizes), x)


def flatten(x: Tensor, axis: int = 1) -> Tensor:
    return reshape(x, [math.prod(x.shape[:axis]), -1])


def squeeze(x: Tensor, axes: Tensor = None) -> Tensor:
    return moved(lambda x: np.squeeze(x, None if axes is None else tuple(np.ravel(axes))), x)


def expand(x: Tensor, shape: Tensor) -> Tensor:
    sizes = np.broadcast_shapes(x.shape, tuple(shape))
    checked_size(sizes)
    return moved(lambda x: np.broadcast_to(x, sizes), x)


def gather(x: Tensor, indices: Tensor, axis: int = 0) -> Tensor:
    if not isinstance(indices, Traced):
        checked_size([*np.delete(x.shape, axis), *np.shape(indices)])
        return moved(lambda x: np.take(x, indices, axis), x)
    if isinstance(x, Traced) or x.ndim > 1:
        raise ValueError("an index that depends on the state can only pick from a list of numbers")
    entries = (equal(indices, n) + equal(indices, n - len(x)) for n in range(len(x)))
    return reduce(np.add, map(np.multiply, entries, x))


def gather_nd(x: Tensor, indices: Tensor, batch_dims: int = 0) -> Tensor:
    """What PyTorch makes of indexing by a list or a tensor."""
    if batch_dims or indices.shape[-1] != 1:
        raise ValueError("it indexes several axes at once")
    return gather(x, squeeze(indices, [-1]))


def sliced(
    x: Tensor, starts: Tensor, ends: Tensor, axes: Tensor = None, steps: Tensor = None
) -> Tensor:
    cuts = [slice(None)] * len(x.shape)
    for n, axis in enumerate(range(len(starts)) if axes is None else axes):
        cuts[axis] = slice(starts[n], ends[n], None if steps is None else steps[n])
    return moved(lambda x: x[tuple(cuts)], x)


def split(x: Tensor, split: Tensor = None, axis: int = 0, num_outputs: int = 1) -> list[Tensor]:
    if max(num_outputs, np.size(split)) > MAX_TAPE:
        raise ValueError(TOO_LARGE)
    sizes = [math.ceil(x.shape[axis] / num_outputs)] * num_outputs if split is None else split
    return [sliced(x, [start], [end], [axis]) for start, end in pairwise(np.cumsum([0, *sizes]))]


def constant(**attribute: Tensor) -> Tensor:
    (value,) = attribute.values()
    return np.asarray(value)


OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Abs": absolute,
    "Add": np.add,
    "And": np.minimum,
    "ArgMax": argmax,
    "BatchNormalization": batch_norm,
    "Cast": cast,
    "Celu": lambda x, alpha=1.0: alpha * elu(x / alpha),
    "Clip": clip,
    "Concat": lambda *parts, axis: moved(lambda *parts: np.concatenate(parts, axis), *parts),
    "Constant": constant,
    "ConstantOfShape": lambda shape, value=0.0: expand(np.reshape(value, ()), shape),
    "Cos": np.cos,
    "Div": divide,
    "Dropout": dropout,
    "Elu": elu,
    "Equal": equal,
    "Erf": erf,
    "Exp": np.exp,
    "Expand": expand,
    "Flatten": flatten,
    "Gather": gather,
    "GatherND": gather_nd,
    "Gelu": gelu,
    "Gemm": gemm,
    "Greater": np.greater,
    "GreaterOrEqual": lambda a, b: 1 - (a < b),
    "HardSigmoid": hard_sigmoid,
    "HardSwish": lambda x: x * hard_sigmoid(x, 1 / 6),
    "Identity": lambda x: x,
    "LayerNormalization": layer_norm,
    "LeakyRelu": leaky_relu,
    "Less": np.less,
    "LessOrEqual": lambda a, b: 1 - (a > b),
    "Log": np.log,
    "LogSoftmax": log_softmax,
    "MatMul": matmul,
    "Max": lambda *parts: reduce(np.maximum, parts),
    "Min": lambda *parts: reduce(np.minimum, parts),
    "Mish": lambda x: x * np.tanh(softplus(x)),
    "Mul": np.multiply,
    "Neg": lambda x: -1 * x,
    "Not": lambda x: 1 - x,
    "Or": np.maximum,
    "Pow": power,
    "PRelu": leaky_relu,
    "Reciprocal": lambda x: 1 / x,
    "ReduceLogSumExp": log_sum_exp,
    "ReduceMean": reduce_mean,
    "ReduceSum": reduce_sum,
    "Relu": relu,
    "Reshape": reshape,
    "RMSNormalization": rms_norm,
    "Selu": lambda x, alpha=1.6732632, gamma=1.0507010: gamma * elu(x, alpha),
    "Shape": lambda x, start=0, end=None: np.array(x.shape[start:end], np.int64),
    "Sigmoid": sigmoid,
    "Sign": lambda x: 1 * (x > 0) - 1 * (x < 0),
    "Sin": np.sin,
    "Slice": sliced,
    "Softmax": lambda x, **axis: np.exp(log_softmax(x, **axis)),
    "Softplus": softplus,
    "Softsign": lambda x: x / (1 + absolute(x)),
    "Split": split,
    "Sqrt": np.sqrt,
    "Squeeze": squeeze,
    "Sub": np.subtract,
    "Sum": lambda *parts: reduce(np.add, parts),
    "Swish": lambda x, alpha=1.0: x * sigmoid(alpha * x),
    "Tanh": np.tanh,
    "Transpose": lambda x, perm=None: moved(lambda x: np.transpose(x, perm), x),
    "Unsqueeze": lambda x, axes: moved(lambda x: np.expand_dims(x, tuple(np.ravel(axes))), x),
    "Where": where,
    "ai.onnx.ml.LinearRegressor": linear_regressor,
    "ai.onnx.ml.Scaler": scaler,
}
BEFORE_OPSET_13: dict[str, Callable[..., Tensor]] = {  # those that then had another meaning
    "LogSoftmax": log_softmax_before_13,
    "Softmax": lambda x, **axis: np.exp(log_softmax_before_13(x, **axis)),
}
