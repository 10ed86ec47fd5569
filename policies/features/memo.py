"""A table's greedy action in many lanes, remembered for the cells that were met lately.

A standing pole stays within a few cells, so most steps need not add up any weights.
"""

import numpy as np

from policies.features.base import greedy
from policies.features.table import TileValues
from sim.dynamics import Floats
from sim.jit import inline
from sim.lanes import LANES, Record, allocate, state_in

SLOTS = 16_381  # a prime, so that neighbouring cells seldom share one

_SLOT = np.dtype([("key", np.int64), ("action", np.int64)])
_MEMO = np.dtype([("cells", np.int64, (LANES,)), ("slots", _SLOT, (SLOTS,))])


def empty_memo() -> Record:
    memo = allocate(_MEMO)
    memo["slots"]["key"] = -1
    return memo


@inline
def act_in_lanes(table: TileValues, memo: Record, seen: Record, u: Floats, count: int) -> None:
    """Leave `table.act` of each state in `u`. A memo serves one table, whose weights stay fixed."""
    for i in range(count):  # on its own, so that it vectorises
        memo.cells[i] = table.cell(state_in(seen, i))
    for i in range(count):
        cell = memo.cells[i]
        slot = memo.slots[np.uint64(cell) % np.uint64(SLOTS)]
        if slot.key != cell:
            slot.key, slot.action = cell, greedy(table, table.coder.active(cell))[0]
        u[i] = table.command(state_in(seen, i), slot.action)
