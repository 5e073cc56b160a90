"""A batch of documents as flat arrays: what every kind of input becomes before a kernel sees it.

A feature is spelled as UTF-8, padded to whole 64-bit *limbs* with a byte that UTF-8 never uses.
So spellings hash, compare and copy eight bytes at a time, and need no separate length.
"""

import secrets
from typing import NamedTuple

import numpy as np

from streamborn._jit import Array, entry_kernel, inline_kernel

PADDING = 0xFF
PADDING_LIMB = -1

TERM = np.dtype(
    [
        ("start", np.int64),  # the spelling is limbs[start:stop]
        ("stop", np.int64),
        ("hash", np.int64),
        ("value", np.float64),  # t in the formulas; always positive
    ]
)

# No result depends on the hashes. They are keyed so that a feed cannot aim at one slot.
HASH_KEY = secrets.randbits(63)

_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Bags(NamedTuple):
    """Document `d` holds the distinct features `terms[bounds[d]:bounds[d + 1]]`."""

    limbs: Array
    terms: Array
    bounds: Array


def pad(spelling: bytes) -> bytes:
    return spelling + b"\xff" * (-len(spelling) % 8)


def unpad(limbs: Array) -> bytes:
    return limbs.tobytes().rstrip(b"\xff")


def make_bags(padded: list[bytes], values: Array, bounds: Array) -> Bags:
    """Build bags from each term's padded spelling and value."""
    lengths = np.fromiter(map(len, padded), np.int64, len(padded)) // 8
    limbs = np.frombuffer(bytearray().join(padded), np.int64)
    terms = np.empty(len(padded), TERM)
    terms["value"] = values
    place_terms(terms, limbs, lengths, HASH_KEY)
    return Bags(limbs, terms, bounds)


@entry_kernel
def place_terms(terms: Array, limbs: Array, lengths: Array, key: int) -> None:
    """Point the terms at spellings that follow one another in `limbs`, and hash them."""
    start = 0
    for i in range(len(terms)):
        term = terms[i]
        term.start, term.stop = start, start + lengths[i]
        term.hash = hash_spelling(limbs, term.start, term.stop, key)
        start = term.stop


@inline_kernel
def hash_spelling(limbs: Array, start: int, stop: int, key: int) -> int:
    """Return 31 well-mixed bits."""
    mixed = np.uint64(key)  # unsigned, because a signed product must not overflow
    for at in range(start, stop):
        mixed = (mixed ^ np.uint64(limbs[at])) * _ODD_MULTIPLIER
        mixed ^= mixed >> np.uint64(29)
    return int(np.int64(mixed * _ODD_MULTIPLIER >> np.uint64(33)))


@inline_kernel
def same_spelling(left: Array, start: int, stop: int, right: Array, at: int, end: int) -> bool:
    if stop - start != end - at:
        return False
    for offset in range(stop - start):  # noqa: SIM110
        if left[start + offset] != right[at + offset]:
            return False
    return True
