"""Single machine instructions that kernels need and numba does not offer."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import int64, void
from numba.core import cgutils
from numba.extending import intrinsic

_INT64 = ir.IntType(64)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, of: Any) -> Any:
    """Point at `array[index]`, the first two arguments."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), of.as_pointer())


def _check_eight(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    """Honour NUMBA_BOUNDSCHECK, as plain indexing does."""
    if context.enable_boundscheck:
        length = context.make_array(signature.args[0])(context, builder, arguments[0]).nitems
        cgutils.do_boundscheck(context, builder, builder.add(arguments[1], _INT64(7)), length)


def _prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, cgutils.int8_t)
        flags = [cgutils.int32_t(flag) for flag in (0, 3, 1)]  # to read, into every cache, data
        kind = ir.FunctionType(ir.VoidType(), [address.type, *(flag.type for flag in flags)])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *flags])
        return context.get_dummy_value()

    return void(array, int64), emit


def _load_eight(typing_context: Any, octets: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _check_eight(context, builder, signature, arguments)
        return builder.load(_address(context, builder, signature, arguments, _INT64), align=1)

    return int64(octets, int64), emit


def _store_eight(typing_context: Any, octets: Any, at: Any, eight: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _check_eight(context, builder, signature, arguments)
        address = _address(context, builder, signature, arguments, _INT64)
        builder.store(arguments[2], address, align=1)
        return context.get_dummy_value()

    return void(octets, int64, int64), emit


def _trailing_zeros(typing_context: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return int64(int64), emit


prefetch: Callable[[Any, int], None] = intrinsic(_prefetch)
"""Start loading `array[index]` into the cache. Any index is harmless."""

load_eight: Callable[[Any, int], int] = intrinsic(_load_eight)
"""Read `octets[at:at + 8]` as one integer, first byte lowest."""

store_eight: Callable[[Any, int, int], None] = intrinsic(_store_eight)
"""Write one integer to `octets[at:at + 8]`, lowest byte first."""

trailing_zeros: Callable[[int], int] = intrinsic(_trailing_zeros)
"""Count the zero bits below the lowest one; 64 for zero."""
