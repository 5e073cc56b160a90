"""Owns the arrays of one model: makes room in them, and then calls the kernels."""

import math
from collections.abc import Iterable

import numpy as np

from streamborn._arrays import ranked, with_room
from streamborn._errors import StreambornError
from streamborn._jit import Array
from streamborn._tasks import NO_CLASS, NO_PROBABILITIES, TASK
from streamborn.born import counts as layout
from streamborn.born import upkeep
from streamborn.born.counts import Counts
from streamborn.born.decay import most_doublings
from streamborn.born.document import Scratch
from streamborn.born.explanation import global_weights, local_weights
from streamborn.born.forgetting import forget_document
from streamborn.born.packing import Settings, pack, unpack
from streamborn.born.snapshot import COUNT_ARRAYS, Snapshot, check
from streamborn.born.stream import NEEDS_UPKEEP, Mode, run_tasks
from streamborn.text.bags import Bags, unpad
from streamborn.text.featurizer import Chunk
from streamborn.text.vocabulary import Vocabulary

# A stream predicts a document and then learns it, and need not score it twice. This is the last
# prediction's model version, chunk and scratch. It is apart because predicting changes no model.
_LAST_PREDICTION: list[tuple[object, Chunk | None, Scratch | None]] = [(None, None, None)]

_EMPTY = {name: np.zeros(0, dtype) for name, (dtype, _) in COUNT_ARRAYS.items()}


class Engine:
    """The vocabulary and counts of a Born or hybrid model. Classes are numbers from 0."""

    _vocabulary: Vocabulary
    _counts: Counts
    _version: object  # replaced whenever the counts change
    _emptied_cells: int  # each can leave an unused word or part of a run behind
    _has_clock: bool
    _evicted_words: int

    def __init__(self, settings: Settings, hybrid: bool) -> None:
        self._settings, self._hybrid = settings, hybrid
        # For single documents. Making a record, or a view of a field, would take a microsecond.
        self._task = task = np.zeros(1, TASK)
        self._task_k, self._task_weight, self._task_best = task["k"], task["weight"], task["best"]
        self.restore(_EMPTY)

    @property
    def n_classes(self) -> int:
        return int(self._counts.totals["n_classes"][0])

    def class_weight(self, k: int) -> float:
        """Return the total weight of a class's documents; 0 for a class that is yet to come."""
        classes = self._counts.classes
        return float(classes["count"][k]) * layout.UNIT if k < len(classes) else 0.0

    def added_weight(self, total: float, largest: float) -> float:
        """Bound what documents of this total and largest weight can add to `class_weight`."""
        if not self._has_clock:
            return total
        half_life = self._settings.half_life
        remembered = min(total, largest * (1 + half_life / math.log(2))) if half_life else total
        return float(remembered * 2 ** (most_doublings(half_life) + 1))

    def why_inexact(self) -> str | None:
        """Say what keeps the counts from being the plain sum of their documents, if anything."""
        if self._evicted_words:
            return "it has evicted words"
        return "it has a half-life" if self._has_clock else None

    def predict_one(self, chunk: Chunk, probabilities: Array = NO_PROBABILITIES) -> int:
        """Return the best class, or `NO_CLASS` while there is none."""
        self._task_k[0] = NO_CLASS
        mode = Mode(self._hybrid, chunk.use_idf, True, False)
        scratch = self._run(chunk.bags, self._task, mode, probabilities)
        _LAST_PREDICTION[0] = self._version, chunk, scratch
        return int(self._task_best[0])

    def learn_one(self, chunk: Chunk, k: int, weight: float) -> None:
        version, predicted, scratch = _LAST_PREDICTION[0]
        scored = version is self._version and predicted is chunk
        self._task_k[0], self._task_weight[0], self._version = k, weight, object()
        mode = Mode(self._hybrid, chunk.use_idf, False, scored)
        self._run(chunk.bags, self._task, mode, NO_PROBABILITIES, scratch if scored else None)

    def run_many(
        self, chunks: Iterable[Chunk], tasks: Array, predict: bool, probabilities: Array
    ) -> None:
        """Carry out one task for each document, in order."""
        start, self._version = 0, object()
        for bags, use_idf in chunks:
            stop, mode = start + len(bags.bounds) - 1, Mode(self._hybrid, use_idf, predict, False)
            self._run(bags, tasks[start:stop], mode, probabilities[start:stop])
            start = stop

    def _run(
        self, bags: Bags, tasks: Array, mode: Mode, rows: Array, scratch: Scratch | None = None
    ) -> Scratch:
        done = 0
        while True:
            scratch = scratch or Scratch.of(bags, self._counts)
            done, cells = run_tasks(
                self._vocabulary, self._counts, bags, tasks, mode, rows, scratch, done
            )
            if cells == NEEDS_UPKEEP:
                self._keep_up()
            elif done < len(tasks):
                self._reserve(bags.terms[bags.bounds[done] : bags.bounds[done + 1]], cells)
            if done == len(tasks):
                return scratch
            scratch = scratch if mode.scored else None  # it may be too small for the classes now

    def _keep_up(self) -> None:
        snapshot, cap = self.snapshot(), self._settings.max_features
        if self._counts.totals["doublings"][0] >= self._counts.most_doublings:
            snapshot = upkeep.rescaled(snapshot)
        if cap and len(snapshot["word_cells"]) > cap:
            snapshot = upkeep.evicted(snapshot, cap)
        self.restore(snapshot)

    def _reserve(self, terms: Array, cells: int) -> None:
        counts = self._counts
        cells += int(counts.totals["n_cells"][0])
        if cells > layout.MAX_CELLS:
            raise StreambornError("the model is full: it has 2**31 pairs of a word and a class")
        limbs = terms["stop"][-1] - terms["start"][0]
        self._vocabulary = self._vocabulary.reserved(len(terms), limbs)
        self._counts = counts._replace(
            words=with_room(counts.words, self._vocabulary.size[0] + len(terms)),
            cells=with_room(counts.cells, cells, at_most=layout.MAX_CELLS),
            classes=with_room(counts.classes, self.n_classes + 1),
        )

    def forget(self, bags: Bags, k: int, weight: float, age: int) -> bool:
        """Remove one document, or return False if the counts do not hold it.

        If its class is left empty, that class goes and the later ones move down by one.
        """
        if self.added_weight(weight, weight) > layout.MAX_CLASS_WEIGHT:
            return False
        scratch, self._version = Scratch.of(bags, self._counts), object()
        removed, emptied_cells = forget_document(
            self._vocabulary, self._counts, bags, k, weight, age, not self.why_inexact(), scratch
        )
        self._emptied_cells += emptied_cells
        if self.class_weight(k) == 0 or 2 * self._emptied_cells > self._vocabulary.size[0]:
            self.restore(self.snapshot())
        return removed

    def weight_table(self) -> Array:
        """Give the global weights by word and class, in the order of a snapshot."""
        size = self._vocabulary.size[0]
        is_live = self._counts.words["n_cells"][:size] > 0
        table = np.empty((is_live.sum(), self.n_classes))
        for k in range(self.n_classes):
            table[:, k] = global_weights(self._counts, size, k)[is_live]
        return table

    def top_words(self, k: int, n: int) -> list[tuple[bytes, float]]:
        weights = global_weights(self._counts, self._vocabulary.size[0], k)
        return [(self._vocabulary.spelling(j), float(weights[j])) for j in ranked(weights)[:n]]

    def explain(self, chunk: Chunk, k: int) -> list[tuple[bytes, float]]:
        bags, mode = chunk.bags, Mode(self._hybrid, chunk.use_idf, predict=True, scored=False)
        scratch, weights = Scratch.of(bags, self._counts), np.zeros(bags.bounds[1])
        local_weights(self._vocabulary, self._counts, bags, mode, k, scratch, weights)
        starts, stops = bags.terms["start"], bags.terms["stop"]
        return [
            (unpad(bags.limbs[starts[i] : stops[i]]), float(weights[i])) for i in ranked(weights)
        ]

    def snapshot(self) -> Snapshot:
        snapshot = pack(self._vocabulary, self._counts, self._hybrid, self._has_clock)
        if self._evicted_words:
            snapshot["evicted_words"] = np.array([self._evicted_words], np.int64)
        return snapshot

    def check(self, snapshot: Snapshot, n_classes: int) -> None:
        check(snapshot, n_classes, self._hybrid)

    def restore(self, snapshot: Snapshot) -> None:
        self._vocabulary, self._counts = unpack(snapshot, self._settings)
        self._version, self._emptied_cells = object(), 0
        self._has_clock = bool(self._settings.half_life or "doublings" in snapshot)
        self._evicted_words = int(snapshot.get("evicted_words", [0])[0])
