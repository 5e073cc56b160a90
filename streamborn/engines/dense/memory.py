"""Born's rule on a memory of recent vectors, whose nearest ones are also an explanation."""

from collections.abc import Mapping
from typing import ClassVar, NamedTuple

import numpy as np

from streamborn.engines.dense.part import Entries, Table
from streamborn.kernels.arrays import Array

EXCERPT_BYTES = 240  # of a text, and of an id
# The names of two of a model's arrays.
IDS = "memory_ids"
EXCERPTS = "memory_excerpts"
_BEFORE_IDS = (0, 1)  # how the id of an example from before format 3 begins; no real one does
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
    id: bytes  # or the name of its class, or nothing if it came from Python
    is_name: bool  # of its class, and so never dropped


class Memory(Entries):
    """Slots that a new example takes over from the largest class's oldest, if none is free."""

    prefix = "memory_"
    axis = "slots"
    tables: ClassVar = {
        "vectors": Table(np.float32, ("slots", "length")),
        "classes": Table(np.int64, ("slots",)),
        "weights": Table(np.float64, ("slots",)),
        "keys": Table(np.int64, ("slots",)),
        "times": Table(np.int64, ("slots",)),  # of arrival; _NEVER for a name
        "excerpts": Table(np.uint8, ("slots", EXCERPT_BYTES)),
        "ids": Table(np.uint8, ("slots", EXCERPT_BYTES)),
        "clock": Table(np.int64),
    }
    vectors: Array
    classes: Array
    weights: Array
    keys: Array
    times: Array
    excerpts: Array
    ids: Array
    clock: Array

    def __init__(self, capacity: int) -> None:
        super().__init__()
        self._capacity = capacity

    def spread(self) -> float:
        """Give one less the cosine between two examples of a class, on average over the classes."""
        is_held = self.weights > 0
        cosines = []
        for k in np.unique(self.classes[is_held]):
            vectors = self.vectors[is_held & (self.classes == k)]
            n = len(vectors)
            if n > 1:
                cosines.append((np.square(vectors.sum(0)).sum() - n) / (n * (n - 1)))
        return 1 - float(np.mean(cosines or 0))

    def probabilities(self, similarities: Array, n_classes: int) -> Array:
        largest = similarities.max(initial=0)
        if largest <= 0:
            return np.zeros(n_classes)
        near = np.flatnonzero(similarities > _LEAST_RATIO * largest)
        amplitudes = self.weights[near] * (similarities[near] / largest) ** _POWER
        sums = np.bincount(self.classes[near], amplitudes, n_classes)
        return sums / (sums.sum() or 1)

    def nearest(self, x: Array, k: int, n: int, as_ids: bool) -> list[tuple[str, float]]:
        """With `as_ids`, examples that have none are left out. Otherwise one with no excerpt gives
        its id in place of that."""
        is_listed = (self.classes == k) & (self.weights > 0)
        if as_ids:
            is_listed &= self.ids[:, 0] > 0
        own = np.flatnonzero(is_listed)
        similarities = self.vectors[own] @ x
        found = []
        for i in np.argsort(-similarities, kind="stable")[:n]:
            excerpt = "" if as_ids else _decoded(self.excerpts[own[i]])
            found.append((excerpt or _decoded(self.ids[own[i]]), min(float(similarities[i]), 1.0)))
        return found

    def add(self, example: Example) -> None:
        slot = self._free_slot()
        self.clock += 1
        self.vectors[slot], self.classes[slot], self.weights[slot], self.keys[slot] = example[:4]
        self.times[slot] = _NEVER if example.is_name else self.clock[0]
        self.excerpts[slot] = _padded(example.excerpt)
        self.ids[slot] = _padded(example.id)

    def remove(self, key: int, k: int, id_: bytes) -> None:
        """Of several examples with the same text, prefer the one with this id."""
        same_text = np.flatnonzero((self.keys == key) & (self.classes == k))
        same_id = same_text[(self.ids[same_text] == _padded(id_)).all(1)]
        self.clear(same_id[:1] if len(same_id) else same_text[:1])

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


def ids_before_format_3(excerpts: Array) -> Array:
    ids = np.zeros_like(excerpts)
    ids[:, :2] = _BEFORE_IDS
    return ids


def as_learned(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """For a digest, leave out the examples' ids and excerpts, which are no part of the learning.

    The excerpts from before format 3 still count, so that a stored model keeps its digest.
    """
    is_old = (arrays[IDS][:, :2] == _BEFORE_IDS).all(1, keepdims=True)
    learned = {name: array for name, array in arrays.items() if name != IDS}
    return learned | {EXCERPTS: arrays[EXCERPTS] * is_old}


def _padded(text: bytes) -> Array:
    return np.frombuffer(text[:EXCERPT_BYTES].ljust(EXCERPT_BYTES, b"\0"), np.uint8)


def _decoded(excerpt: Array) -> str:
    return excerpt.tobytes().rstrip(b"\0").decode(errors="ignore")  # it may end in half a letter
