"""Logarithms and powers in a form that the compiler can apply to many numbers at once."""

import math

import numpy as np

from streamborn._jit import Array, inline_kernel, kernel

_LN_2 = math.log(2.0)
_BITS_OF_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_MANTISSA_BITS = 52


@inline_kernel
def log(x: float) -> float:
    """ln x for a positive normal float, to within a few units in the last place.

    Unlike a call to the C library's, it can be vectorised. That matters, since a step takes three
    logarithms for each word.
    """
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
def power(base: float, exponent: float) -> float:
    """`base ** exponent`, with short cuts for the default exponents."""
    if exponent == 0.5:
        return math.sqrt(base)
    if exponent == 1.0:
        return base
    if exponent == 2.0:
        return base * base
    return math.pow(base, exponent)


@kernel
def raise_to(values: Array, exponent: float) -> None:
    """Apply `power` in place, choosing the short cut once for all."""
    if exponent == 0.5:
        for i in range(len(values)):
            values[i] = math.sqrt(values[i])
    elif exponent != 1.0:
        for i in range(len(values)):
            values[i] = power(values[i], exponent)


@kernel
def take_logs(values: Array) -> None:
    for i in range(len(values)):
        values[i] = log(values[i])
