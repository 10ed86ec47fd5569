"""Reading a binary file in a process of its own.

A small or damaged file may claim any size, and some make their reader crash the interpreter.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from joblib.externals import loky

MAX_MEMORY = 2_000_000_000  # bytes: the largest log, with a reader's copies of it

Contents = TypeVar("Contents")


def unpacked(read: Callable[[Path], Contents], path: Path) -> Contents:
    try:
        contents: Contents = _process().submit(read, path.absolute()).result()
        return contents
    except MemoryError:
        why = f"it is damaged, or too large when unpacked: the limit is {MAX_MEMORY:,} bytes"
    except loky.BrokenProcessPool:
        _process.cache_clear()
        why = "it is damaged, or too large when unpacked; copy or save it again"
    except Exception as error:  # the readers raise a dozen kinds over a damaged file
        why = str(error)
    raise ValueError(f"cannot read the log {path}: {why}")


@cache
def _process() -> Any:
    quiet = {"PYTHONFAULTHANDLER": "", "PYTHONWARNINGS": "ignore", "OPENBLAS_NUM_THREADS": "1"}
    return loky.ProcessPoolExecutor(1, timeout=5, env=quiet, initializer=_limit_memory)


def _limit_memory() -> None:
    if sys.platform == "linux":  # no other system holds to such a limit
        import resource

        with suppress(ValueError):  # there is a lower one already
            resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
