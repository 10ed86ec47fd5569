"""A table of action values in a few bits each.

The greedy action depends only on how far each value falls short of the best in its tile. Those gaps
are rounded to a few levels, which are whole numbers, so C and Python add them up exactly alike.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from policies.features.table import TileValues
from sim.dynamics import Floats

WIDTHS = (1, 2, 3, 4, 5, 6, 8, 12)  # bits
_LARGEST_GAP = 2**27  # one from each tiling still fits an int32_t


@dataclass(frozen=True, eq=False)
class QuantisedTable:
    bits: int
    gaps: NDArray[np.uint32]  # the gap that each code stands for; code 0 is no gap
    codes: NDArray[np.intp]  # a row for each tile, and a column for each action

    @classmethod
    def of(cls, q: TileValues, bits: int) -> Self:
        """Each level stands for an equal share of the gaps, and none is rounded to nothing."""
        values = q.weights.reshape(-1, len(q.actions))
        values = values / (abs(values).max() or 1.0)  # so that no difference overflows
        gaps = values.max(axis=1, keepdims=True) - values
        count = 2**bits - 1
        levels = np.ones(1)
        if gaps.any():
            levels = np.unique(np.quantile(gaps[gaps > 0], (np.arange(count) + 0.5) / count))
        nearest = np.searchsorted((levels[:-1] + levels[1:]) / 2, gaps)
        whole = np.ceil(levels / levels[-1] * _LARGEST_GAP)
        return cls(bits, np.append(0, whole).astype(np.uint32), np.where(gaps > 0, nearest + 1, 0))

    @property
    def weights(self) -> Floats:
        """Those of a policy that chooses as this table does."""
        return -self.gaps[self.codes].astype(np.float64).ravel()

    def packed(self) -> dict[str, NDArray[np.unsignedinteger]]:
        """The arrays that `c/table.h` describes."""
        has_row = self.codes.any(axis=1)
        groups = np.pad(has_row, (0, -len(self.codes) % 32)).reshape(-1, 32)
        rows = groups.sum(axis=1)
        digits = self.codes[has_row].reshape(-1, 1) >> np.arange(self.bits) & 1
        return {
            "gaps": self.gaps,
            "has_row": np.packbits(groups, bitorder="little").view("<u4"),
            "rows_before": (np.cumsum(rows) - rows).astype(np.uint32),
            "codes": np.packbits(np.append(digits, 0), bitorder="little"),  # C has no empty arrays
        }
