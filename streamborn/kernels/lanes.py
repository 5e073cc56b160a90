"""Eight floats that kernels add and multiply as one.

These are LLVM's own vectors, which it maps to whatever the processor has. No operation is fused
or reordered, so every processor gives the same bits.
"""

import operator
from collections.abc import Callable
from typing import Any, Protocol, Self

from llvmlite import ir
from numba import float32, float64, int64, types, void
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from streamborn.kernels.intrinsics import address, check_bounds

LANES = 8

_ORDER = ir.VectorType(ir.IntType(32), LANES)


class Lanes(Protocol):
    """The vector, as a type checker sees it."""

    def __add__(self, other: Self) -> Self: ...
    def __sub__(self, other: Self) -> Self: ...
    def __mul__(self, other: Self) -> Self: ...


class _LanesType(types.Type):  # type: ignore[misc]
    """Numba's type for an LLVM vector."""

    def __init__(self, number: Any, in_llvm: Any) -> None:
        super().__init__(f"Lanes({number})")
        self.number = number
        self.vector = ir.VectorType(in_llvm, LANES)


_SINGLES = _LanesType(float32, ir.FloatType())
_DOUBLES = _LanesType(float64, ir.DoubleType())
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.vector))


def _define(function: Any, instruction: str) -> None:
    def typer(left: Any, right: Any) -> Any:
        return left if isinstance(left, _LanesType) and left == right else None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments)

    type_callable(function)(lambda context: typer)
    lower_builtin(function, _LanesType, _LanesType)(emit)


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")


def _load(typing_context: Any, floats: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        check_bounds(context, builder, signature, arguments, LANES)
        return builder.load(address(context, builder, signature, arguments, kind.vector), align=4)

    kind = {float32: _SINGLES, float64: _DOUBLES}[floats.dtype]
    return kind(floats, int64), emit


def _store(typing_context: Any, floats: Any, at: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        check_bounds(context, builder, signature, arguments, LANES)
        pointer = address(context, builder, signature, arguments, lanes.vector)
        builder.store(arguments[2], pointer, align=4)
        return context.get_dummy_value()

    return (void(floats, int64, lanes), emit) if floats.dtype == lanes.number else None


def _broadcast(typing_context: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_SINGLES.vector(None), arguments[0], _ORDER.element(0))
        return builder.shuffle_vector(first, first, _ORDER(None))

    return _SINGLES(float32), emit


def _widen(typing_context: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fpext(arguments[0], _DOUBLES.vector)

    return _DOUBLES(_SINGLES), emit


def _add_up(typing_context: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        [sums] = arguments
        for distance in (4, 2, 1):
            partners = _ORDER([lane ^ distance for lane in range(LANES)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, partners))
        return builder.extract_element(sums, _ORDER.element(0))

    return lanes.number(lanes), emit


def _where_positive(typing_context: Any, tested: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        is_positive = builder.fcmp_ordered(">", arguments[0], lanes.vector(None))
        return builder.select(is_positive, arguments[1], lanes.vector(None))

    return lanes(lanes, lanes), emit


load: Callable[[Any, int], Lanes] = intrinsic(_load)
"""Read `floats[at:at + 8]`."""

store: Callable[[Any, int, Lanes], None] = intrinsic(_store)
"""Write `floats[at:at + 8]`."""

broadcast: Callable[[float], Lanes] = intrinsic(_broadcast)
"""Put one number in every lane, as float32."""

widen: Callable[[Lanes], Lanes] = intrinsic(_widen)
"""Turn float32 lanes into float64 ones."""

add_up: Callable[[Lanes], float] = intrinsic(_add_up)
"""Sum the lanes."""

where_positive: Callable[[Lanes, Lanes], Lanes] = intrinsic(_where_positive)
"""Keep the second vector's lanes where the first's are above zero, and zero the others."""
