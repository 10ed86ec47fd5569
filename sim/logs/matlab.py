"""The variables in a MATLAB file, as dicts, lists and arrays."""

from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatlabOpaque


class Unread(NamedTuple):
    """An object, such as a timeseries or a table, whose insides only MATLAB knows."""

    name: str
    kind: str


def load_mat(path: Path) -> object:
    if h5py.is_hdf5(path):  # format 7.3
        with h5py.File(path) as file:
            return _value(file)
    with path.open("rb") as file:
        if file.read(1) == b"#":
            raise ValueError("it is in Octave's text format; save it again with -v7")
    return loadmat(path, simplify_cells=True)


def as_unread(name: str, value: object) -> Unread | None:
    """SciPy gives an object as a record of its name, its type system and its class."""
    if isinstance(value, Unread):
        return value._replace(name=name)
    if not isinstance(value, MatlabOpaque):
        return None
    *own, _, kind = np.array([t for t in value.item() if isinstance(t, bytes | str)], dtype=str)
    return Unread("".join(own) or name, str(kind))


def _value(node: Any) -> object:
    kind = node.attrs.get("MATLAB_class", b"")
    kind = kind.decode() if isinstance(kind, bytes) else kind
    if "MATLAB_object_decode" in node.attrs:
        return Unread("", kind)
    if kind == "char" or {"MATLAB_empty", "MATLAB_sparse"} & node.attrs.keys():
        return None
    if isinstance(node, h5py.Group):
        fields = {name: _value(node[name]) for name in node if not name.startswith("#")}
        if kind == "struct" and not any("MATLAB_class" in node[name].attrs for name in fields):
            rows: Any = fields.values()  # an array of structures has a list for each field
            return [dict(zip(fields, row, strict=True)) for row in zip(*rows, strict=True)]
        return fields
    if h5py.check_ref_dtype(node.dtype):
        return [_value(node.file[reference]) for reference in node[()].flat]
    return node[()].item() if node.size == 1 else node[()].T
