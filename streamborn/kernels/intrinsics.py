"""Single machine instructions that kernels need and numba does not offer."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import boolean, int64, void
from numba.core import cgutils
from numba.extending import intrinsic

_INT64 = ir.IntType(64)


def address(context: Any, builder: Any, signature: Any, arguments: Any, of: Any) -> Any:
    """Point at `array[index]`, the first two arguments."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), of.as_pointer())


def check_bounds(context: Any, builder: Any, signature: Any, arguments: Any, items: int) -> None:
    """Honour NUMBA_BOUNDSCHECK for `array[index:index + items]`, as plain indexing does."""
    if context.enable_boundscheck:
        length = context.make_array(signature.args[0])(context, builder, arguments[0]).nitems
        for offset in (0, items - 1):
            index = builder.add(arguments[1], _INT64(offset))
            cgutils.do_boundscheck(context, builder, index, length)


def _prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = address(context, builder, signature, arguments, cgutils.int8_t)
        flags = [cgutils.int32_t(flag) for flag in (0, 3, 1)]  # to read, into every cache, data
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, *(flag.type for flag in flags)])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [pointer, *flags])
        return context.get_dummy_value()

    return void(array, int64), emit


def _load_eight(typing_context: Any, octets: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        check_bounds(context, builder, signature, arguments, 8)
        return builder.load(address(context, builder, signature, arguments, _INT64), align=1)

    return int64(octets, int64), emit


def _store_eight(typing_context: Any, octets: Any, at: Any, eight: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        check_bounds(context, builder, signature, arguments, 8)
        pointer = address(context, builder, signature, arguments, _INT64)
        builder.store(arguments[2], pointer, align=1)
        return context.get_dummy_value()

    return void(octets, int64, int64), emit


def _nonzero_bytes(count: int) -> Any:
    def typed(typing_context: Any, octets: Any, at: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            check_bounds(context, builder, signature, arguments, count)
            kind = ir.VectorType(cgutils.int8_t, count)
            vector = builder.load(address(context, builder, signature, arguments, kind), align=1)
            flags = builder.icmp_unsigned("!=", vector, kind(None))
            return builder.zext(builder.bitcast(flags, ir.IntType(count)), _INT64)

        return int64(octets, int64), emit

    typed.__name__ = f"nonzero_of_{count}"
    return typed


def _choose(typing_context: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        choice = builder.select(*arguments)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    return int64(boolean, int64, int64), emit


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

nonzero_of_16: Callable[[Any, int], int] = intrinsic(_nonzero_bytes(16))
"""Set bit `i` if `octets[at + i]` is not zero, for 16 bytes at once."""

nonzero_of_64: Callable[[Any, int], int] = intrinsic(_nonzero_bytes(64))
"""The same for 64 bytes."""

choose: Callable[[bool, int, int], int] = intrinsic(_choose)
"""`if_true if condition else if_false`, with no branch for the processor to mispredict."""

trailing_zeros: Callable[[int], int] = intrinsic(_trailing_zeros)
"""Count the zero bits below the lowest one; 64 for zero."""
