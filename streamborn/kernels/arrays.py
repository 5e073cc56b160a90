"""What several kinds of model do with plain arrays."""

import hashlib
import sys
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import DTypeLike

from streamborn.kernels.jit import Array as Array

Layout = Mapping[str, tuple[type[np.generic], tuple[int, ...]]]

_CACHE_LINE = 64  # bytes


def check_layout(arrays: Mapping[str, Array], layout: Layout) -> None:
    """Raise `ValueError` unless these are just the arrays wanted, and all are finite."""
    if arrays.keys() != layout.keys():
        raise ValueError(f"it should hold the arrays {', '.join(layout)}")
    for name, (dtype, shape) in layout.items():
        array = arrays[name]
        if array.dtype != dtype or array.shape != shape or not np.isfinite(array).all():
            raise ValueError(f"its array {name} has the wrong type, shape or values")


def digest_in_order(arrays: Mapping[str, Array], class_names: Sequence[str]) -> str:
    """Hash a model whose every weight the order of arrival has shaped, so sort nothing."""
    sha = hashlib.sha256("\n".join(class_names).encode())
    for name, array in sorted(arrays.items()):
        sha.update(f"\n{name} {array.shape}\n".encode())
        sha.update(array.tobytes())
    return sha.hexdigest()


def ranked(weights: Array) -> Array:
    """List the places of the non-zero weights, largest first."""
    places = np.flatnonzero(weights)
    return places[np.argsort(-weights[places], kind="stable")]


def group_sums(values: Array, groups: Array) -> Array:
    """Add up the rows of each group, in their own type. A row of the group -1 is left out."""
    sums = np.zeros((groups.max(initial=-1) + 1, *values.shape[1:]), values.dtype)
    np.add.at(sums, groups[groups >= 0], values[groups >= 0])
    return sums


def group_means(values: Array, groups: Array, weights: Array) -> Array:
    weights = np.maximum(weights, np.finfo(float).tiny)
    shares = weights / np.append(group_sums(weights, groups), np.inf)[groups]
    return group_sums((values.T * shares).T, groups).astype(values.dtype)


def aligned_zeros(length: int, dtype: DTypeLike) -> Array:
    """Make an array that starts on a cache line, so that no record or vector lies across two."""
    size = length * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype)


def copied(records: Array) -> Array:
    """As such, records copy slowly."""
    return records.view(np.uint8).copy().view(records.dtype)


def with_room(array: Array, length: int, at_most: int = sys.maxsize) -> Array:
    """Return `array` if it has `length` items, or else a copy with room to grow, zero-filled."""
    if length <= len(array):
        return array
    larger = aligned_zeros(max(length, min(2 * len(array), at_most)), array.dtype)
    larger.view(np.uint8)[: array.nbytes] = array.view(np.uint8)  # records copy slowly as such
    return larger
