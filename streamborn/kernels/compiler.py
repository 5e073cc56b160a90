"""Numba's compiler with three changes: two make the kernels faster, and one their compilation."""

from typing import Any

from llvmlite import ir as llvm
from numba.core import compiler, compiler_machinery, ir, lowering, typed_passes, types
from numba.core.codegen import JITCodeLibrary

_ONE = llvm.IntType(32)(1)


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class _UnsignedIndices(compiler_machinery.FunctionPass):  # type: ignore[misc]
    """Makes `array[i]` never mean "count from the end", which puts a test on every access.

    Unsigned indices need no test, but they turn into floats when mixed with signed integers. So the
    kernels use plain integers, and this pass reads them as unsigned where they index an array.
    """

    _name = "streamborn_unsigned_indices"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for access, signature in list(state.calltypes.items()):
            if isinstance(access, ir.SetItem) or getattr(access, "op", None) == "getitem":
                array, index, *value = signature.args
                if isinstance(array, types.common.Buffer) and index == types.intp:
                    del state.calltypes[access]
                    state.calltypes[access] = signature.replace(args=(array, types.uintp, *value))
        return True


class _LowerWithoutUnrolling(lowering.Lower):  # type: ignore[misc]
    """Tells LLVM to vectorise loops, but not to unroll them.

    A loop over a document's words or classes is short. Unrolled, it spends its time in the
    scalar remainder.
    """

    def post_lower(self) -> None:
        super().post_lower()
        add = self.module.add_metadata
        hints = add(["llvm.loop.unroll.disable"]), add(["llvm.loop.interleave.count", _ONE])
        loop = add([self.function.name])
        loop.operands = (loop, *hints)  # LLVM wants it to begin with itself
        for block in self.function.blocks:
            if isinstance(block.terminator, llvm.Branch | llvm.ConditionalBranch):
                block.terminator.set_metadata("llvm.loop", loop)  # only a loop's last one counts


class _NoMachineCode:
    """Stands in for the code generator of a library that has none."""

    def __init__(self, codegen: Any) -> None:
        self._codegen = codegen

    def __getattr__(self, name: str) -> Any:
        return getattr(self._codegen, name)

    def set_env(self, name: str, environment: Any) -> None:
        pass


class _InnerLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Holds a kernel that only other kernels call.

    It becomes machine code as a part of each of those. Numba would also make that for it alone,
    with all that it calls, at every level of calls.
    """

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):  # type: ignore[misc]
    """Numba's lowering pass, without unrolling."""

    _name = "streamborn_lowering"
    lowering_class = _LowerWithoutUnrolling

    def run_pass(self, state: Any) -> bool:
        if state.flags.no_cpython_wrapper:
            codegen = _NoMachineCode(state.targetctx.codegen())
            state.library = _InnerLibrary(codegen, state.func_id.func_qualname)
        return bool(super().run_pass(state))


class KernelCompiler(compiler.CompilerBase):  # type: ignore[misc]
    """Numba's pipeline, with the two passes above."""

    def define_pipelines(self) -> list[Any]:
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_UnsignedIndices, typed_passes.NopythonRewrites)
        passes.passes = [
            (_Lowering if step is typed_passes.NativeLowering else step, about)
            for step, about in passes.passes
        ]
        passes.finalize()
        return [passes]
