"""Columns of numbers from MATLAB's and NumPy's files."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sim.dynamics import Floats
from sim.logs.matlab import Unread, as_unread, load_mat

ENDINGS = (".mat", ".npz", ".npy")
MAX_COLUMNS = 100  # a wider matrix is no log


@dataclass(frozen=True)
class Arrays:
    name: str
    names: list[str]
    vectors: list[Floats]
    unread: str  # what was passed over, and how to save it, if anything was

    def read(self, columns: Sequence[int]) -> tuple[Floats, str]:
        """An array for each column, and where the first row that is not numbers lies."""
        if len({len(self.vectors[column]) for column in columns}) > 1:
            sizes = ", ".join(f"{self.names[c]} has {len(self.vectors[c]):,}" for c in columns)
            raise ValueError(f"{self.name}: the columns differ in length ({sizes}){self.unread}")
        table = np.array([self.vectors[column] for column in columns])
        return table, f"row {np.argmin(np.isfinite(table).all(axis=0)) + 1}"


def open_arrays(path: Path, name: str) -> Arrays:
    """Each vector is a column, and so is each column of a matrix, in the order of the file."""
    contents = load_mat(path) if path.suffix.lower() == ".mat" else _load_numpy(path)
    found = list(_columns("", contents))
    columns = {key: value.astype(float) for key, value in found if isinstance(value, np.ndarray)}
    unread = ", ".join([f"{v.name} is a {v.kind}" for _, v in found if isinstance(v, Unread)][:5])
    unread = unread and (
        f". {unread}, which only MATLAB can read; save its numbers as plain arrays, as in "
        "`t = ts.Time; theta = ts.Data; save log.mat t theta`, or a table with `writetable`"
    )
    if not columns:
        raise ValueError(f"it holds no vectors of numbers{unread}")
    # A field of a structure goes by its own name, unless another has that too.
    fields = {key: key.rpartition(".")[2] for key in columns}
    uses = Counter(fields.values())
    names = [f if uses[f] == 1 and not f.isdigit() else key for key, f in fields.items()]
    return Arrays(name, names, list(columns.values()), unread)


def _load_numpy(path: Path) -> object:
    if path.suffix.lower() == ".npy":
        return {"data": np.load(path)}
    contents = {}
    with np.load(path, allow_pickle=False) as arrays:
        for name in arrays:
            with suppress(ValueError):  # it is pickled, as a dict of settings would be
                contents[name] = arrays[name]
    return contents


def _columns(name: str, value: object) -> Iterator[tuple[str, np.ndarray | Unread]]:
    if unread := as_unread(name, value):
        yield name, unread
        return
    if isinstance(value, np.ndarray) and value.dtype.names:
        value = {field: value[field] for field in value.dtype.names}
    if isinstance(value, np.ndarray) and value.dtype == object:  # MATLAB's cells
        value = list(value.flat)
    if isinstance(value, list):
        value = _by_field(value) or {str(number): item for number, item in enumerate(value, 1)}
    if isinstance(value, dict):
        for field, item in value.items():
            if not field.startswith("__"):
                yield from _columns(f"{name}.{field}" if name else field, item)
    elif isinstance(value, np.ndarray) and value.dtype.kind in "iuf":
        array = value.squeeze()
        if array.ndim == 1:
            yield name, array
        elif array.ndim == 2 and min(array.shape) <= MAX_COLUMNS:
            for number, vector in enumerate(array.T if len(array) > len(array.T) else array, 1):
                yield f"{name}_{number}", vector


def _by_field(items: list[Any]) -> dict[str, np.ndarray]:
    """A structure for each row, as from `log(k).t = ...`, gives a vector for each field."""
    if not items or not all(isinstance(item, dict) for item in items):
        return {}
    if any(isinstance(v, dict | list) or np.size(v) > 1 for v in items[0].values()):
        return {}  # a structure for each signal or each run, as from Simulink
    return {
        field: np.array([_number(item.get(field)) for item in items])
        for field, first in items[0].items()
        if isinstance(first, int | float)
    }


def _number(value: object) -> float:
    return value if isinstance(value, int | float) else math.nan
