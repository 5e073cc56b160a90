"""All that the semantic model learns from vectors."""

from collections.abc import Mapping, Sequence

import numpy as np

from streamborn.engines.dense.cascade import Cascade
from streamborn.engines.dense.means import ClassMeans
from streamborn.engines.dense.memory import EXCERPTS, IDS, Example, Memory, ids_before_format_3
from streamborn.engines.dense.pool import Pool, SeveralLabelsPool
from streamborn.engines.dense.receipts import MOST_RECEIPTS, Receipts
from streamborn.kernels.arrays import Array, check_layout

_LEAST_FADING = 1e-6
_PARTS = Cascade, ClassMeans, Memory, Pool, Receipts


class Experts:
    """The class means, the memory, the pool of those two and the words, and their cascade."""

    def __init__(
        self, encode_below: float, max_examples: int, half_life: float | None, multi_label: bool
    ) -> None:
        self.cascade = Cascade(encode_below)
        self._half_life = half_life
        self.means = ClassMeans()
        self.memory = Memory(max_examples)
        self.pool = SeveralLabelsPool() if multi_label else Pool()
        self.receipts = Receipts()
        self._parts = self.cascade, self.means, self.memory, self.pool, self.receipts

    def grow(self, n_classes: int, length: int) -> None:
        """The length of a vector is known only once one has come."""
        if n_classes > len(self.means.centres) or length > len(self.means.scatter):
            for part in self._parts:
                part.grow(classes=n_classes, length=length)

    def opinions(self, by_words: Array, x: Array, similarities: Array) -> Array:
        """Give each expert's log-probabilities. The `similarities` are to the memory's examples."""
        by_memory = self.memory.probabilities(similarities, len(by_words))
        return self.pool.opinions(by_words, self.means.probabilities(x), by_memory)

    def keep(self, examples: Sequence[Example], elapsed: int) -> None:
        """Learn one document, which is an example for each of its classes."""
        self.means.invert_if_due()  # first, as a snapshot before this would have
        if self._half_life:
            for part in (self.means, self.memory, self.pool, self.receipts):
                part.fade(max(0.5 ** (elapsed / self._half_life), _LEAST_FADING))
        for example in examples:
            self.grow(example.k + 1, len(example.vector))
            self.means.add(example.vector, example.k, example.weight)
            self.memory.add(example)
            self.receipts.add(example)

    def subtract(self, receipt: int, x: Array, k: int) -> None:
        self.means.subtract(x, k, self.receipts.redeem(receipt))
        self.cascade.kept[k] -= 1

    def regroup(self, groups: Array) -> None:
        weights = self.means.weights
        for part in self._parts:
            part.regroup(groups, weights)

    def snapshot(self) -> dict[str, Array]:
        self.means.invert_if_due()
        return {name: array for part in self._parts for name, array in part.snapshot().items()}

    def restore(self, snapshot: Mapping[str, Array]) -> None:
        for part in self._parts:
            part.restore(snapshot)


def split(snapshot: Mapping[str, Array]) -> tuple[dict[str, Array], dict[str, Array]]:
    """Part a semantic model's arrays into the words' and the experts'."""
    prefixes = tuple(part.prefix for part in _PARTS)
    own = {name: array for name, array in snapshot.items() if name.startswith(prefixes)}
    if IDS not in own:
        own[IDS] = ids_before_format_3(own[EXCERPTS])
    return {name: array for name, array in snapshot.items() if name not in own}, own


def check(snapshot: Mapping[str, Array], n_classes: int, length: int) -> None:
    """Raise `ValueError` unless the arrays fit each other."""
    sizes = {"classes": n_classes, "length": length}
    sizes |= {"slots": snapshot["memory_keys"].size, "receipts": snapshot["receipts_keys"].size}
    check_layout(snapshot, {k: v for part in _PARTS for k, v in part.layout(sizes).items()})
    names = "memory_classes", "receipts_classes", "cascade_last_class"
    classes = np.concatenate([snapshot[name] for name in names])
    has_room = 0 <= min(snapshot["receipts_issued"][0], MOST_RECEIPTS) <= sizes["receipts"]
    if not (has_room and classes.min() >= 0 and classes.max() < max(n_classes, 1)):
        raise ValueError("its vectors do not match its classes")
