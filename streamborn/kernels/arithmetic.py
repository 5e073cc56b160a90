"""Logarithms, powers and sums in a form that the compiler can apply to many numbers at once.

A call to the C library's `log` or `exp` cannot be vectorised, and a step takes several for each
word and class.
"""

import math
from typing import Any

import numpy as np

from streamborn.kernels.jit import Array, inline_kernel, kernel
from streamborn.kernels.lanes import LANES, add_up, broadcast, load, widen

_LN_2 = math.log(2.0)
_LN_2_HIGH = 0.693359375  # it has few bits
_LN_2_LOW = -2.1219444005469058e-4
_BITS_OF_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_MANTISSA_BITS = 52
_ROUNDER = 1.5 * 2.0**_MANTISSA_BITS  # adding it leaves the nearest integer in the lowest bits
_SMALLEST_EXPONENT = -708.0


@inline_kernel
def log(x: float) -> float:
    """ln x for a positive normal float, to within a few units in the last place."""
    # x = m 2^e, with m between 1/sqrt(2) and sqrt(2).
    bits = np.float64(x).view(np.int64)
    e = (bits - _BITS_OF_ROOT_HALF) >> _MANTISSA_BITS
    m = np.int64(bits - (e << _MANTISSA_BITS)).view(np.float64)
    # ln m = 2 atanh(s) = 2 (s + s^3 / 3 + s^5 / 5 + ...), where |s| < 0.172.
    s = (m - 1.0) / (m + 1.0)
    z = s * s
    tail = 1 / 11 + z * (1 / 13 + z * (1 / 15 + z * (1 / 17 + z * (1 / 19))))
    series = 1.0 + z * (1 / 3 + z * (1 / 5 + z * (1 / 7 + z * (1 / 9 + z * tail))))
    return float(np.int32(e) * _LN_2 + 2.0 * s * series)


@inline_kernel
def exp(x: float) -> float:
    """e^x for x up to 709, as closely as `log`. What would be subnormal is 0."""
    # x = n ln 2 + r, where |r| < 0.347.
    rounded = np.float64(x * (1 / _LN_2) + _ROUNDER)
    n = rounded - _ROUNDER
    r = x - n * _LN_2_HIGH - n * _LN_2_LOW
    # e^r = (even + odd) / (even - odd), the Padé approximant of degree 6.
    z = r * r
    even = 665280.0 + z * (75600.0 + z * (840.0 + z))
    odd = r * (332640.0 + z * (10080.0 + z * 42.0))
    bits = np.float64((even + odd) / (even - odd)).view(np.uint64)
    bits += np.float64(rounded).view(np.uint64) << np.uint64(_MANTISSA_BITS)
    return 0.0 if x < _SMALLEST_EXPONENT else float(np.uint64(bits).view(np.float64))


@kernel
def take_logs(values: Array) -> None:
    for i in range(len(values)):
        values[i] = log(values[i])


@kernel
def raise_to(values: Array, exponent: float) -> None:
    """Raise non-negative values to a power, with short cuts for the default exponents."""
    if exponent == 0.5:
        for i in range(len(values)):
            values[i] = math.sqrt(values[i])
    elif exponent == 2.0:
        for i in range(len(values)):
            values[i] *= values[i]
    elif exponent != 1.0:
        for i in range(len(values)):
            power = exp(exponent * log(values[i]))
            values[i] = power if values[i] > 0.0 or exponent == 0.0 else 0.0


@kernel
def dot(x: Array, y: Array) -> float:
    sums, whole = widen(broadcast(0.0)), len(x) // LANES * LANES
    for i in range(0, whole, LANES):
        sums += load(x, i) * load(y, i)
    rest = 0.0
    for i in range(whole, len(x)):
        rest += x[i] * y[i]
    return add_up(sums) + rest


@kernel
def normalize(values: Array) -> None:
    sums, whole = widen(broadcast(0.0)), len(values) // LANES * LANES
    for i in range(0, whole, LANES):
        sums += load(values, i)
    total = add_up(sums)
    for i in range(whole, len(values)):
        total += values[i]
    for i in range(len(values)):
        values[i] /= total


@kernel
def maximum(values: Array, least: float) -> float:
    """The largest of some values and `least`. As integers they compare in vectors."""
    largest = _in_order(np.float64(least).view(np.int64))
    for i in range(len(values)):
        largest = max(largest, _in_order(np.float64(values[i]).view(np.int64)))
    return float(np.int64(_in_order(largest)).view(np.float64))


@inline_kernel
def _in_order(bits: Any) -> Any:
    """Turn a float's bits into an integer that sorts as the float does, or back."""
    return bits ^ (bits >> 63 & 0x7FFFFFFFFFFFFFFF)


@kernel
def argmax(values: Array) -> int:
    """Ties go to the earliest class."""
    best, largest = 0, values[0]
    for k in range(1, len(values)):
        if values[k] > largest:
            best, largest = k, values[k]
    return best


@kernel
def softmax(values: Array) -> None:
    largest = maximum(values, -math.inf)
    for k in range(len(values)):
        values[k] = exp(values[k] - largest)
    normalize(values)
