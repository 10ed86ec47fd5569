"""The one way that our functions are compiled.

Only a `kernel` is entered from Python. The other decorators let a kernel call a function, and
leave it plain Python for every other caller. A kernel is compiled for the classes of the records
that it is given, so it holds the code of one policy, one integrator and one reward, and no other.
"""

import hashlib
import secrets
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core import event
from numba.extending import overload_method, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {
    "error_model": "numpy",
    "fastmath": {"contract"},  # full fastmath would delete the guard's test for NaN
    "no_cfunc_wrapper": True,
    "_nrt": False,  # kernels allocate nothing, so no references need counting
}
_kernels: list[Any] = []
_method_names: set[str] = set()


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the result on disk."""
    # numba misses a change to a callee in another file, so the folder is named by the sources.
    theirs = numba.config.CACHE_DIR
    base = Path(theirs or platformdirs.user_cache_dir("cartpole"))
    numba.config.CACHE_DIR = str(base / "kernels" / source_digest())
    try:
        compiled = numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = theirs
    # numba counts its files, so two processes might give two versions of a kernel the same one.
    compiled._cache._cache_file._data_name = lambda _: f"{secrets.token_hex(8)}.nbc"
    _kernels.append(compiled)
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """It dissolves into the kernels that call it, so that their loops over lanes vectorise."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def subroutine(function: Function) -> Function:
    """Like `inline`, for a function that has loops of its own and is called in several places."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def method(function: Function) -> Function:
    """Like `inline`, for a method of a NamedTuple that has at least one field.

    All methods of one name take the same arguments.
    """

    @wraps(function)
    def of_its_class(record: Any, *_: object) -> object:
        return getattr(record.instance_class, function.__name__, None)

    if function.__name__ not in _method_names:
        _method_names.add(function.__name__)
        options = {"forceinline": True, **_OPTIONS}
        overload_method(
            numba.types.BaseNamedTuple, function.__name__, jit_options=options, strict=False
        )(of_its_class)
    return function


def freeze() -> None:
    """Make it an error to compile another version of any kernel that has been used."""
    for compiled in _kernels:
        if compiled.signatures:
            compiled.disable_compile()


def on_first_compile(notify: Callable[[], object]) -> None:
    """Call `notify` once, when a kernel is first missing from the cache."""
    once = cache(notify)
    handlers = {"on_start": lambda *_: once(), "on_end": lambda *_: None}
    event.register("numba:compile", type("Notice", (event.Listener,), handlers)())


@cache
def source_digest() -> str:
    """A hash of the two packages that hold kernels."""
    root = Path(__file__).parent.parent
    files = [*root.glob("sim/**/*.py"), *root.glob("policies/**/*.py")]
    text = "".join(file.read_text(encoding="utf-8") for file in sorted(files, key=Path.as_posix))
    return hashlib.sha256(text.encode()).hexdigest()[:16]
