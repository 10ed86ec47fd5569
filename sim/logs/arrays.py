"""Columns of numbers from MATLAB's and NumPy's files."""

import math
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sim.dynamics import Floats
from sim.logs.table import check_file, check_unpacked

ENDINGS = (".mat", ".npz", ".npy")
MAX_COLUMNS = 100  # a wider matrix is no log


@dataclass(frozen=True)
class Arrays:
    path: Path
    names: list[str]
    vectors: list[np.ndarray]

    def read(self, columns: Sequence[int]) -> tuple[Floats, str | None]:
        """An array for each column, and a note on any rows that are not numbers."""
        if len({len(self.vectors[column]) for column in columns}) > 1:
            sizes = ", ".join(f"{self.names[c]} has {len(self.vectors[c]):,}" for c in columns)
            raise ValueError(f"{self.path}: the columns differ in length ({sizes})")
        with _reading(self.path):  # bytes become doubles
            check_unpacked(8 * len(columns) * len(self.vectors[columns[0]]))
        table = np.array([self.vectors[column] for column in columns], dtype=float)
        whole = np.isfinite(table).all(axis=0)
        note = f"left out {np.sum(~whole):,} of {len(whole):,} rows that are not numbers"
        return table[:, whole], None if whole.all() else note


def open_arrays(path: Path) -> Arrays:
    """Each vector is a column, and so is each column of a matrix, in the order of the file."""
    check_file(path)
    with _reading(path):
        contents = _load_mat(path) if path.suffix.lower() == ".mat" else _load_numpy(path)
        columns = dict(_columns("", contents))
    if not columns:
        raise ValueError(
            f"{path} holds no vectors of numbers; a table or a timeseries must be saved as plain "
            "arrays, or as CSV"
        )
    # A field of a structure goes by its own name, unless another has that too.
    fields = {name: name.rpartition(".")[2] for name in columns}
    uses = Counter(fields.values())
    names = [f if uses[f] == 1 and not f.isdigit() else name for name, f in fields.items()]
    return Arrays(path, names, list(columns.values()))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the readers raise a dozen kinds over a damaged file
        raise ValueError(f"cannot read the log {path}: {error}") from None


def _load_mat(path: Path) -> object:
    from sim.logs.mat_file import load_mat  # slow to load

    return load_mat(path)


def _load_numpy(path: Path) -> object:
    if path.suffix.lower() == ".npy":
        return {"data": np.lib.format.open_memmap(path, "r")}
    with zipfile.ZipFile(path) as archive:
        check_unpacked(sum(member.file_size for member in archive.infolist()))
    contents = {}
    with np.load(path, allow_pickle=False) as arrays:
        for name in arrays:
            with suppress(ValueError):  # it is pickled, as a dict of settings would be
                contents[name] = arrays[name]
    return contents


def _columns(name: str, value: object) -> Iterator[tuple[str, np.ndarray]]:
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
