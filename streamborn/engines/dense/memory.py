"""Born's rule on a memory of recent vectors, whose nearest ones are also an explanation."""

from typing import ClassVar, NamedTuple

import numpy as np

from streamborn.engines.dense.part import Entries, Table
from streamborn.kernels.arrays import Array

EXCERPT_BYTES = 240
_POWER = 16
_LEAST_RATIO = 0.3  # to the largest similarity; any less would add nothing at that power
_NEVER = np.iinfo(np.int64).max


class Example(NamedTuple):
    """A document with its vector, as the experts learn it."""

    vector: Array
    k: int
    weight: float
    key: int
    excerpt: bytes
    is_name: bool  # of its class, and so never dropped


class Memory(Entries):
    """Slots that a new example takes over from the largest class's oldest, if none is free."""

    prefix, axis = "memory_", "slots"
    tables: ClassVar = {
        "vectors": Table(np.float32, ("slots", "length")),
        "classes": Table(np.int64, ("slots",)),
        "weights": Table(np.float64, ("slots",)),
        "keys": Table(np.int64, ("slots",)),
        "times": Table(np.int64, ("slots",)),  # of arrival; _NEVER for a name
        "excerpts": Table(np.uint8, ("slots", EXCERPT_BYTES)),
        "clock": Table(np.int64),
    }
    vectors: Array
    classes: Array
    weights: Array
    keys: Array
    times: Array
    excerpts: Array
    clock: Array

    def __init__(self, capacity: int) -> None:
        super().__init__()
        self._capacity = capacity

    def probabilities(self, x: Array, n_classes: int) -> Array:
        similarities = self.vectors @ x
        if (largest := similarities.max(initial=0)) <= 0:
            return np.zeros(n_classes)
        near = np.flatnonzero(similarities > _LEAST_RATIO * largest)
        amplitudes = self.weights[near] * (similarities[near] / largest) ** _POWER
        sums = np.bincount(self.classes[near], amplitudes, n_classes)
        return sums / (sums.sum() or 1)

    def nearest(self, x: Array, k: int, n: int) -> list[tuple[str, float]]:
        own = np.flatnonzero((self.classes == k) & (self.weights > 0))
        similarities = self.vectors[own] @ x
        return [
            (_decoded(self.excerpts[own[i]]), min(float(similarities[i]), 1.0))
            for i in np.argsort(-similarities, kind="stable")[:n]
        ]

    def add(self, example: Example) -> None:
        slot, excerpt = self._free_slot(), example.excerpt[:EXCERPT_BYTES]
        self.clock += 1
        self.vectors[slot], self.classes[slot], self.weights[slot], self.keys[slot] = example[:4]
        self.times[slot] = _NEVER if example.is_name else self.clock[0]
        self.excerpts[slot] = np.frombuffer(excerpt.ljust(EXCERPT_BYTES, b"\0"), np.uint8)

    def remove(self, key: int, k: int) -> None:
        self.clear(np.flatnonzero((self.keys == key) & (self.classes == k))[:1])

    def fade(self, factor: float) -> None:
        self.weights[self.times != _NEVER] *= factor

    def _free_slot(self) -> int:
        size = len(self.times)
        if size and self.times[oldest := int(self.times.argmin())] == 0:
            return oldest
        if size >= self._capacity:
            counts = np.bincount(self.classes[self.times != _NEVER], minlength=1)
            if counts.max() > 1:
                return int(np.where(self.classes == counts.argmax(), self.times, _NEVER).argmin())
        self.grow(slots=size + max(min(size // 4, self._capacity - size), 1))
        return size


def _decoded(excerpt: Array) -> str:
    return excerpt.tobytes().rstrip(b"\0").decode(errors="ignore")  # it may end in half a letter
