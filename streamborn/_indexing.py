"""A numba compiler for which `array[i]` never means "count from the end".

Supporting negative indices puts a test on every access, and that costs the kernels a tenth of their
time. Unsigned indices need none, but they turn into floats when mixed with signed integers. So the
kernels use plain integers, and this pass reads them as unsigned where they index an array.
"""

from typing import Any

from numba.core import compiler, compiler_machinery, ir, typed_passes, types


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class _UnsignedIndices(compiler_machinery.FunctionPass):  # type: ignore[misc]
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


class ForwardIndexing(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_UnsignedIndices, typed_passes.NopythonRewrites)
        passes.finalize()
        return [passes]
