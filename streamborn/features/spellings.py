"""A feature's UTF-8 as two integers, its *head* and *tail*, so that it compares with no loop.

Up to 15 bytes lie in the integers themselves, and the tail's top byte is their length. A longer
spelling stays in a buffer: the head is where it starts, and the tail is minus its length.
"""

import secrets

import numpy as np

from streamborn.kernels.intrinsics import load_eight, store_eight
from streamborn.kernels.jit import Array, inline_kernel, kernel

LONGEST_INLINE = 15
SLACK = 16  # bytes after a buffer's last spelling, which keep wide reads and writes in bounds

# No result depends on the hashes. They are keyed so that a feed cannot aim at one slot.
HASH_KEY = secrets.randbits(63)

_LENGTH_SHIFT = 56
_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
# By length: which bytes of the head and of the tail are used.
_HEAD_MASKS, _TAIL_MASKS = (0xFF * np.tri(16, k=-1, dtype=np.uint8)).view(np.int64).T.copy()


def unpack(head: int, tail: int, octets: Array) -> bytes:
    if tail < 0:
        return octets[head : head - tail].tobytes()
    both = head.to_bytes(8, "little", signed=True) + tail.to_bytes(8, "little")
    return both[: tail >> _LENGTH_SHIFT]


def lengths_of(tails: Array) -> Array:
    return np.where(tails < 0, -tails, tails >> _LENGTH_SHIFT)


@inline_kernel
def pack(octets: Array, at: int, length: int) -> tuple[int, int]:
    """Give the head and tail of `octets[at:at + length]`."""
    if length > LONGEST_INLINE:
        return at, -length
    return pack_inline(octets, at, length)


@inline_kernel
def pack_inline(octets: Array | bytes, at: int, length: int) -> tuple[int, int]:
    head = load_eight(octets, at) & _HEAD_MASKS[length]
    return head, load_eight(octets, at + 8) & _TAIL_MASKS[length] | length << _LENGTH_SHIFT


@inline_kernel
def write(head: int, tail: int, octets: Array, target: Array, at: int) -> int:
    """Write a spelling to `target[at:]`, with junk in the slack after it. Return where it ends."""
    if tail < 0:
        return copy_octets(octets, head, -tail, target, at)
    store_eight(target, at, head)
    store_eight(target, at + 8, tail)
    return at + (tail >> _LENGTH_SHIFT)


@inline_kernel
def copy_octets(source: Array | bytes, start: int, length: int, target: Array, at: int) -> int:
    for offset in range(0, length, 8):
        store_eight(target, at + offset, load_eight(source, start + offset))
    return at + length


@inline_kernel
def hash_spelling(head: int, tail: int, octets: Array, key: int) -> int:
    """Return 31 well-mixed bits."""
    if tail < 0:
        for at in range(head, head - tail - 8, 8):
            key = _mix(key, load_eight(octets, at))
        head = load_eight(octets, head - tail - 8)
    return hash_inline(head, tail, key)


@inline_kernel
def hash_inline(head: int, tail: int, key: int) -> int:
    return int(np.int64(np.uint64(_mix(_mix(key, head), tail)) * _ODD_MULTIPLIER >> np.uint64(33)))


@inline_kernel
def _mix(mixed: int, eight: int) -> int:
    product = np.uint64(mixed ^ eight) * _ODD_MULTIPLIER  # a signed product must not overflow
    return int(np.int64(product ^ product >> np.uint64(29)))


@inline_kernel
def is_same(
    head: int, tail: int, octets: Array, other_head: int, other_tail: int, other_octets: Array
) -> bool:
    if tail >= 0:
        return (head ^ other_head) | (tail ^ other_tail) == 0
    return tail == other_tail and _match(octets, head, other_octets, other_head, -tail)


@kernel
def _match(left: Array, start: int, right: Array, at: int, length: int) -> bool:
    for offset in range(0, length, 8):
        offset = min(offset, length - 8)
        if load_eight(left, start + offset) != load_eight(right, at + offset):
            return False
    return True
