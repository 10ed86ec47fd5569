"""Compiled kernels on disk. A file that cannot be read or written costs a compilation, no more.

It takes the place of numba's own cache, which misses a change to a callee in another file, lets
two processes give two kernels one file, and fails for good on a damaged file. numba has no public
way to replace it, so `pyproject.toml` admits only the releases with which this has been tested.
"""

import hashlib
import inspect
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import serialize
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

from sim.files.storage import can_write_in, write_whole


class KernelCache:
    """A file for each version of one kernel. numba calls the two public methods."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__}.{function.__name__}"
        self._source = Path(inspect.getfile(function))
        self.cache_path = cache_folder()

    def load_overload(self, signature: object, context: Any) -> object:
        """The compiled kernel for these types of argument, or None."""
        rtsys.initialize(context)  # all that loading needs; `context.refresh()` takes 0.3 s
        try:
            packed = self._file(signature, context.codegen()).read_bytes()
            stored_for, parts = serialize.loads(zlib.decompress(packed))  # zlib has a checksum
        except (OSError, zlib.error, ImportError, AttributeError):
            return None
        # Two classes of one name share a file, and the last two errors mean that it is the other's.
        return CompileResult._rebuild(context, *parts) if stored_for == signature else None

    def save_overload(self, signature: object, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses, which hold in this process only
            return
        packed = zlib.compress(serialize.dumps((signature, result._reduce())), level=1)
        with suppress(OSError, ValueError):
            self.cache_path.mkdir(parents=True, exist_ok=True)
            write_whole(self._file(signature, result.codegen), packed)

    def _file(self, signature: object, codegen: Any) -> Path:
        made_by = numba.__version__, sys.implementation.cache_tag, codegen.magic_tuple()
        key = repr((self._name, signature, made_by)).encode() + self._source.read_bytes()
        return self.cache_path / f"{hashlib.sha256(key).hexdigest()[:32]}.kernel"


def cache_folder() -> Path:
    base = Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("cartpole"))
    return base / "kernels" / source_digest()


def is_writable() -> bool:
    return can_write_in(cache_folder())


@cache
def source_digest() -> str:
    """A hash of the two packages that hold kernels."""
    root = Path(__file__).parent.parent
    files = [*root.glob("sim/**/*.py"), *root.glob("policies/**/*.py")]
    text = "".join(file.read_text(encoding="utf-8") for file in sorted(files, key=Path.as_posix))
    return hashlib.sha256(text.encode()).hexdigest()[:16]
