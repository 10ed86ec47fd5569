"""The one way that our functions are compiled.

Only a `kernel` is entered from Python. The other decorators let a kernel call a function, and
leave it plain Python for every other caller. A kernel is compiled for the classes of the records
that it is given, so it holds the code of one policy, one integrator and one reward, and no other.
"""

import inspect
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import cgutils, event
from numba.extending import lower_builtin, overload_method, register_jitable, type_callable
from numpy.typing import NDArray

from sim.kernel_cache import KernelCache
from sim.kernel_parts import PartCompiler

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

SCRATCH = 32_768  # 256 kB, which any thread's stack has room for

_OPTIONS = {
    "error_model": "numpy",
    "fastmath": {"contract"},  # full fastmath would delete the guard's test for NaN
    "no_cfunc_wrapper": True,
    "_nrt": False,  # kernels allocate nothing, so no references need counting
}
_PART_OPTIONS = {**_OPTIONS, "pipeline_class": PartCompiler}
_ARRAY = numba.types.Array(numba.float64, 1, "C")
_kernels: list[Any] = []
_methods: set[str] = set()


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the result on disk."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    dispatcher._cache = KernelCache(function)
    _kernels.append(dispatcher)
    return cast(Function, dispatcher)


def inline(function: Function) -> Function:
    """It dissolves into the kernels that call it, so that their loops over lanes vectorise."""
    return cast(Function, register_jitable(forceinline=True, **_PART_OPTIONS)(function))


def subroutine(function: Function) -> Function:
    """Like `inline`, for a function that has loops of its own and is called in several places."""
    return cast(Function, register_jitable(forceinline=False, **_PART_OPTIONS)(function))


def compiled(record: Class) -> Class:
    """Like `inline`, for the methods of a NamedTuple that has at least one field.

    All methods of one name take the same arguments, whichever record they belong to. No record
    may have a field with the name of such a method, since compiled code would find the method.
    """
    for name, function in vars(record).items():
        if inspect.isfunction(function) and not name.startswith("_") and name not in _methods:
            _methods.add(name)
            _register(function)
    return record


def _register(method: Callable[..., Any]) -> None:
    @wraps(method)
    def of_its_class(record: Any, *_: object) -> object:
        return getattr(record.instance_class, method.__name__, None)

    options = {"jit_options": {"forceinline": True, **_PART_OPTIONS}, "strict": False}
    overload_method(numba.types.BaseNamedTuple, method.__name__, **options)(of_its_class)


def scratch() -> NDArray[np.float64]:
    """SCRATCH numbers on the stack: the thread's own, until the calling function returns."""
    return np.empty(SCRATCH)


def _build_scratch(context: Any, builder: Any, *_: object) -> object:
    array = context.make_array(_ARRAY)(context, builder)
    data = cgutils.alloca_once(builder, context.get_data_type(_ARRAY.dtype), size=SCRATCH)
    length, stride = (context.get_constant(numba.intp, n) for n in (SCRATCH, 8))
    context.populate_array(
        array, data=data, shape=[length], strides=[stride], itemsize=stride, meminfo=None
    )
    return array._getvalue()


type_callable(scratch)(lambda _: lambda: _ARRAY)
lower_builtin(scratch)(_build_scratch)


def freeze() -> None:
    """Make it an error to compile another version of any kernel that has been used."""
    for dispatcher in _kernels:
        if dispatcher.signatures:
            dispatcher.disable_compile()


def on_first_compile(notify: Callable[[], object]) -> None:
    """Call `notify` once, when a kernel is first missing from the cache."""
    once = cache(notify)
    handlers = {"on_start": lambda *_: once(), "on_end": lambda *_: None}
    event.register("numba:compile", type("Notice", (event.Listener,), handlers)())
