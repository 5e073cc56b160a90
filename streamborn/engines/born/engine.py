"""Owns the arrays of one model: makes room in them, and then calls the kernels."""

import math
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from streamborn.engines.born import compaction
from streamborn.engines.born.counts import CELL, MAX_CLASS_WEIGHT, UNIT, Counts
from streamborn.engines.born.decay import most_doublings
from streamborn.engines.born.document import Scratch
from streamborn.engines.born.explanation import cells_of_class, global_weights, local_weights
from streamborn.engines.born.forgetting import forget_document
from streamborn.engines.born.lookahead import Lookahead
from streamborn.engines.born.packing import Settings, fill, for_packing, pack, snapshot_of, unpack
from streamborn.engines.born.regrouping import regrouped
from streamborn.engines.born.room import size_without_rows, with_room_for
from streamborn.engines.born.snapshot import COUNT_ARRAYS, Snapshot, check
from streamborn.engines.born.stream import FINISHED, NEEDS_UPKEEP, NEEDS_WIDTH, Numbered, run_tasks
from streamborn.engines.tasks import NO_CLASS, NO_PROBABILITIES, NO_TARGETS, TASK
from streamborn.features.featurizer import Chunk
from streamborn.features.vocabulary import Vocabulary
from streamborn.kernels.arrays import ranked, with_room
from streamborn.kernels.jit import Array, compile_ahead

_EMPTY = {name: np.zeros(0, dtype) for name, (dtype, _) in COUNT_ARRAYS.items()}
_ADDS = np.ones(1, np.bool_)
_ONLY_LOOKS = np.zeros(1, np.bool_)
# A stream predicts a document and then learns it, and need not score it twice. This is the last
# prediction's engine version and chunk. It is apart because predicting changes no model.
_LAST_PREDICTION: list[tuple[object, Chunk | None]] = [(None, None)]
_USUAL_SIZE = 1 << 12  # words and cells of a document; a larger one has scratch of its own


def _room_for_one(size: int, use_idf: bool) -> Numbered:
    return Numbered(np.empty(size, np.int64), np.empty(size), np.zeros(2, np.int64), use_idf)


class Engine:
    """The vocabulary and counts of a Born or hybrid model. Classes are numbers from 0."""

    _vocabulary: Vocabulary
    _counts: Counts
    _emptied_cells: int  # each can leave an unused word or part of a run behind
    _version: object  # replaced whenever the counts or the last document change
    _has_clock: bool
    _evicted_words: int

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # For single documents. Making a record, or a view of a field, would take a microsecond.
        self.last_task = task = np.zeros(1, TASK)
        self._task_k = task["k"]
        self._task_weight = task["weight"]
        self._task_best = task["best"]
        self._one = _room_for_one(_USUAL_SIZE, use_idf=True)
        self.restore(_EMPTY)
        tables = self.last_task, NO_PROBABILITIES, NO_TARGETS
        compile_ahead(run_tasks, self._counts, self._scratch, self._one, *tables, 0, 0, False)

    @property
    def n_classes(self) -> int:
        return int(self._counts.totals["n_classes"][0])

    def class_weight(self, k: int) -> float:
        """Return the total weight of a class's documents; 0 for a class that is yet to come."""
        counts = self._counts.classes.counts
        return counts.item(k) * UNIT if k < len(counts) else 0.0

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
            return "it has evicted words, or retired a class"
        return "it has a half-life" if self._has_clock else None

    def warm_up(self, chunk: Chunk) -> None:
        """Have an empty engine compile all but `run_tasks`, which another core may be at."""
        self.forget(chunk, 0, 1.0, age=0)
        cells_of_class(self._counts, np.zeros(0, np.int64), 0)
        fill(self._counts, np.zeros(0, CELL))

    def predict_one(self, chunk: Chunk, probabilities: Array = NO_PROBABILITIES) -> int:
        """Return the best class, or `NO_CLASS` while there is none."""
        self._task_k[0] = NO_CLASS
        self._run(self._numbered(chunk, _ONLY_LOOKS), self.last_task, True, probabilities)
        _LAST_PREDICTION[0] = self._version, chunk
        best: int = self._task_best.item()
        return best

    def learn_one(self, chunk: Chunk, k: int, weight: float) -> None:
        version, predicted = _LAST_PREDICTION[0]
        is_scored = version is self._version and predicted is chunk
        self._task_k[0] = k
        self._task_weight[0] = weight
        documents = self._numbered(chunk, _ADDS, is_scored)
        done = self._run(documents, self.last_task, False, NO_PROBABILITIES, NO_TARGETS, is_scored)
        if done is not None:
            self._keep_up()

    def run_many(
        self,
        chunks: Iterable[Chunk],
        tasks: Array,
        predict: bool,
        probabilities: Array,
        targets: Array = NO_TARGETS,
    ) -> None:
        """Carry out one task for each document, in order."""
        self._version = object()
        learns = (tasks["k"] != NO_CLASS) & (tasks["weight"] > 0)
        try:
            with Lookahead(chunks, learns, self._settings.threads) as pieces:
                while piece := pieces.take(self._vocabulary):
                    self._make_records(piece.n_words)
                    own = slice(piece.first, piece.stop)
                    done = self._run(
                        piece.documents, tasks[own], predict, probabilities[own], targets[own]
                    )
                    if done is not None:
                        pieces.rewind(piece, done)
                        self._keep_up()
        except KeyboardInterrupt:
            self.restore(self.snapshot())  # or words numbered ahead would seem older than they are
            raise

    def _numbered(self, chunk: Chunk, adds: Array, again: bool = False) -> Numbered:
        """Number one document, in the arrays that are kept for that if it fits them."""
        one = self._one
        size = chunk.bags.bounds.item(1)
        if size > _USUAL_SIZE:
            one = _room_for_one(size, chunk.use_idf)
            again = False
        elif one.use_idf != chunk.use_idf:
            one = self._one = one._replace(use_idf=chunk.use_idf)
        one.bounds[1] = size
        self._version = object()
        n_words = self._vocabulary.number_into(one.words, one.values, chunk.bags, adds, again)
        self._make_records(n_words)
        return one

    def _looked_up(self, chunk: Chunk) -> tuple[Array, Array]:
        words, values, bounds, _ = self._numbered(chunk, _ONLY_LOOKS)
        return words[: bounds[1]], values[: bounds[1]]

    def _make_records(self, n_words: int) -> None:
        if n_words >= len(self._counts.words):
            self._counts = self._counts._replace(words=with_room(self._counts.words, n_words + 1))

    def _run(
        self,
        documents: Numbered,
        tasks: Array,
        predict: bool,
        probabilities: Array,
        targets: Array = NO_TARGETS,
        is_scored: bool = False,
    ) -> int | None:
        """Do the tasks. If compaction falls due, stop there, and return how many were done."""
        scratch = self._scratch
        d = 0
        first_to_answer = 0 if predict else len(tasks)
        while True:
            d, reason, size = run_tasks(
                self._counts,
                scratch,
                documents,
                tasks,
                probabilities,
                targets,
                d,
                first_to_answer,
                is_scored,
            )
            if reason == FINISHED:
                return None
            if reason == NEEDS_UPKEEP:
                return d
            if reason == NEEDS_WIDTH:
                n_words = min(len(self._vocabulary), len(self._counts.words) - 1)
                arrays = pack(self._counts, slice(n_words))
                self._take_over(self._vocabulary, unpack(arrays, self._settings, new_classes=1))
                first_to_answer = max(first_to_answer, d + 1)  # its answer came from the old rows
            elif tasks["k"][d] != NO_CLASS:
                self._counts = with_room_for(self._counts, size)
            length = max(size, self._counts.rows.width)
            if length > scratch.floats.shape[1]:
                scratch = Scratch.of(2 * length)
            is_scored = False

    def _take_over(self, vocabulary: Vocabulary, counts: Counts) -> None:
        self._scratch = Scratch.of(max(_USUAL_SIZE, counts.rows.width))
        self._version = object()
        self._vocabulary, self._counts = vocabulary, counts  # at once, in case of a Ctrl-C

    def _keep_up(self) -> None:
        snapshot = self.snapshot()
        cap = self._settings.max_features
        if self._counts.totals["doublings"][0] >= self._counts.most_doublings:
            snapshot = compaction.rescaled(snapshot)
        self.restore(compaction.within_caps(snapshot, cap) if cap else snapshot)

    def forget(self, chunk: Chunk, k: int, weight: float, age: int) -> bool:
        """Remove one document, or return False if the counts do not hold it.

        If its class is left empty, that class goes and the later ones move down by one.
        """
        if self.added_weight(weight, weight) > MAX_CLASS_WEIGHT:
            return False
        words, values = self._looked_up(chunk)
        counts = self._counts = with_room_for(self._counts, size_without_rows(self._counts, words))
        n_cells = int(counts.totals["n_cells"][0])
        shares = np.empty(len(words), np.int64)
        is_exact = not self.why_inexact()
        removed = forget_document(counts, words, values, k, weight, age, is_exact, shares)
        # A saved model lacks the words that are gone. If one kept its number here, it would seem
        # older on its return than it does after a restart, and eviction goes by age.
        known = words[words >= 0]
        self._vocabulary.release(known[counts.words["n_cells"][known] == 0])
        self._emptied_cells += n_cells - int(counts.totals["n_cells"][0])
        if self.class_weight(k) == 0 or 2 * self._emptied_cells > len(self._vocabulary):
            self.restore(self.snapshot())
        return removed

    def regroup(self, groups: Array) -> None:
        self.restore(regrouped(self.snapshot(), groups))

    def weight_table(self) -> Array:
        """Give the global weights by word and class, in the order of a snapshot."""
        is_live = self._counts.words["n_cells"] > 0
        table = np.empty((is_live.sum(), self.n_classes))
        for k in range(self.n_classes):
            table[:, k] = global_weights(self._counts, k)[is_live]
        return table

    def top_words(self, k: int, n: int) -> list[tuple[bytes, float]]:
        weights = global_weights(self._counts, k)
        return [(self._vocabulary.spelling(j), float(weights[j])) for j in ranked(weights)[:n]]

    def explain(self, chunk: Chunk, k: int) -> list[tuple[bytes, float]]:
        bags = chunk.bags
        numbered = Numbered(*self._looked_up(chunk), bags.bounds, chunk.use_idf)
        largest = bags.terms["value"][: bags.bounds[1]].max(initial=0)
        weights = local_weights(self._counts, numbered, largest, k)
        order = ranked(weights)
        return list(zip(bags.spellings(order), weights[order].tolist(), strict=True))

    def snapshot(self) -> Snapshot:
        return snapshot_of(self._vocabulary, self._counts, self._has_clock, self._evicted_words)

    def snapshot_later(self) -> Callable[[], Snapshot]:
        vocabulary = self._vocabulary.for_export()
        counts = for_packing(self._counts)
        return partial(snapshot_of, vocabulary, counts, self._has_clock, self._evicted_words)

    def check(self, snapshot: Snapshot, n_classes: int) -> None:
        check(snapshot, n_classes, self._settings.hybrid)

    def restore(self, snapshot: Snapshot) -> None:
        vocabulary = Vocabulary(snapshot["spellings"], snapshot["spelling_lengths"])
        self._take_over(vocabulary, unpack(snapshot, self._settings))
        self._emptied_cells = 0
        self._has_clock = bool(self._settings.half_life or "doublings" in snapshot)
        self._evicted_words = int(snapshot.get("evicted_words", [0])[0])
