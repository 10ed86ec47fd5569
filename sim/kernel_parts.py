"""Compiling the functions that a kernel calls, without the work that only the kernel needs.

numba would optimise each function together with all that it calls, and make machine code of it. A
function ten calls deep would go through that ten times, though only the kernel's copy ever runs.
Like `sim.kernel_cache`, this uses numba's insides.
"""

from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

# numba's passes for closures and for sums of whole arrays, which a kernel cannot have
_IDLE_PASSES = {"inline_closure_likes", "nopython_rewrites", "inline_overloads"}

_parts: dict[object, Any] = {}  # numba asks again for each kind of caller


class PartCompiler(Compiler):  # type: ignore[misc]
    """numba's `pipeline_class` for a function that Python never enters."""

    def compile_extra(self, function: Any) -> Any:
        key = function, tuple(self.state.args)
        if key not in _parts:
            self.state.library = _Part(self.state.targetctx.codegen(), function.__qualname__)
            _parts[key] = super().compile_extra(function)
        return _parts[key]._replace(metadata={})  # each asker notes its own timings there

    def define_pipelines(self) -> Any:
        pipelines = super().define_pipelines()
        for pipeline in pipelines:
            pipeline.passes = [p for p in pipeline.passes if p[0].name() not in _IDLE_PASSES]
        return pipelines


class _Part(JITCodeLibrary):  # type: ignore[misc]
    """LLVM code that is only ever linked into its callers, and so has no address."""

    codegen = SimpleNamespace(set_env=lambda *_: None)  # numba's would write to that address

    def add_ir_module(self, module: Any) -> None:
        """What need not be inlined is not, or each copy would be optimised anew."""
        for function in module.functions:
            if function.blocks and "alwaysinline" not in function.attributes:
                function.attributes.add("noinline")
        super().add_ir_module(module)

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
