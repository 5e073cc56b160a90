"""A document's own vector: how it is read from a field."""

import re
from typing import Any

import numpy as np

from streamborn._errors import RecordError

MAX_VECTOR_LENGTH = 4096
_LONGEST_NUMBER = 32  # characters, with its separator
_BRACKETED = re.compile(r"\s*[\[({](.*)[\])}]\s*", re.DOTALL)


def unit_vector(value: Any, what: str = "the vector") -> bytes:
    """Take a list of numbers, or one that is spelled out as in a table's cell."""
    if value is None or (isinstance(value, str) and not value.strip()):
        raise RecordError(f"{what} is empty")
    try:
        most = MAX_VECTOR_LENGTH * (_LONGEST_NUMBER if isinstance(value, str) else 1)
        is_short = len(value) <= most
        if is_short:
            numbers = np.array(_cut(value) if isinstance(value, str) else value, np.float64)
    except (TypeError, ValueError, OverflowError):
        cause = " was saved with its middle left out" if "..." in str(value) else ""
        raise RecordError(f"{what}{cause or ' is not a list of numbers'}: {value!r:.60}") from None
    if not is_short or numbers.size > MAX_VECTOR_LENGTH:
        raise RecordError(f"{what} has more than {MAX_VECTOR_LENGTH:,} numbers")
    if numbers.ndim != 1 or not numbers.size:
        raise RecordError(
            f"{what} {'holds lists, and not numbers' if numbers.size else 'is empty'}"
        )
    largest = abs(numbers).max()
    if not np.isfinite(largest):
        raise RecordError(f"{what} holds a NaN, a null or an infinity")
    if not largest:
        raise RecordError(f"{what} is all zeros")
    numbers /= largest  # so that no square overflows
    return bytes((numbers / np.sqrt((numbers**2).sum())).astype("<f4").tobytes())


def as_numbers(vector: bytes) -> list[float]:
    """Give numbers from which `unit_vector` makes these very bytes.

    Rounding has left the length a little off 1, so each number moves within its last bit.
    """
    rounded = np.frombuffer(vector, "<f4")
    numbers = rounded.astype(np.float64)
    last_bits = np.spacing(rounded).astype(np.float64) * (rounded != 0)
    numbers += last_bits * (1 - numbers @ numbers) / (2 * numbers @ last_bits)
    return list(numbers.tolist())


def _cut(spelled: str) -> list[str]:
    """Between semicolons, a comma is a decimal one."""
    match = _BRACKETED.fullmatch(spelled)
    inside = match[1] if match else spelled
    if ";" in inside:
        return inside.replace(",", ".").split(";")
    return inside.split("," if "," in inside else None)
