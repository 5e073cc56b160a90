"""From the arrays that kernels work on to a snapshot, and back."""

import math
import sys
from typing import NamedTuple

import numpy as np

from streamborn.engines.born.cells import take_run
from streamborn.engines.born.compaction import most_cells
from streamborn.engines.born.correction import INITIAL_TAU
from streamborn.engines.born.counting import cache_class
from streamborn.engines.born.counts import CELL, NO_ROW, TOTALS, WORD, Classes, Counts, Pool, Rows
from streamborn.engines.born.decay import most_doublings
from streamborn.engines.born.rows import (
    FEWEST_DOCUMENTS,
    copy_row,
    deserves_row,
    fewest_cells_for,
    move_to_row,
    width_for,
)
from streamborn.engines.born.snapshot import (
    ALL_ARRAYS,
    BURST_ARRAYS,
    CORRECTION_ARRAYS,
    COUNT_ARRAYS,
    DECAY_ARRAYS,
    EVICTION_ARRAYS,
    Snapshot,
)
from streamborn.features.vocabulary import Vocabulary
from streamborn.kernels.arrays import aligned_zeros, copied
from streamborn.kernels.jit import Array, entry_kernel

# Where a snapshot's arrays are kept, besides those of words and cells.
_OF_CLASSES = {
    "class_documents": "documents",
    "class_idle": "idle",
    "class_biases": "biases",
    "class_accumulators": "accumulators",
    "class_recent": "recent",
}
_OF_TOTALS = ALL_ARRAYS.keys() & set(TOTALS.names or ())


class Settings(NamedTuple):
    """The options that the engine needs."""

    hybrid: bool
    a: float
    b: float
    h: float
    half_life: float | None
    max_features: int | None
    threads: int | None
    multi_label: bool = False


def snapshot_of(
    vocabulary: Vocabulary, counts: Counts, has_clock: bool, evicted: int
) -> dict[str, Array]:
    is_live = counts.words["n_cells"] > 0
    arrays = pack(counts, is_live)
    arrays["spellings"], arrays["spelling_lengths"] = vocabulary.export(is_live)
    names = [*COUNT_ARRAYS]
    if counts.hybrid:
        names += CORRECTION_ARRAYS
    if any(arrays[name].any() for name in BURST_ARRAYS):
        names += BURST_ARRAYS
    if has_clock:
        names += DECAY_ARRAYS
    if evicted:
        arrays["evicted_words"] = np.array([evicted], np.int64)
        names += EVICTION_ARRAYS
    return {name: arrays[name] for name in names}


def for_packing(counts: Counts) -> Counts:
    """Copy only what `pack` reads, which takes a third of the time that packing does."""
    rows = counts.rows
    cells = counts.pool.cells[: counts.totals["pool_used"][0]]
    floats = rows.floats[: counts.totals["rows_used"][0] * rows.stride]
    return counts._replace(
        words=copied(counts.words),
        pool=counts.pool._replace(cells=copied(cells)),
        rows=rows._replace(counts=rows.counts.copy(), floats=floats.copy()),
        classes=Classes(*map(np.copy, counts.classes)),
        totals=counts.totals.copy(),
    )


def pack(counts: Counts, words: Array | slice) -> dict[str, Array]:
    """Give every array of the counts that a snapshot can have. `words` must cover all cells."""
    cells = np.empty(counts.totals["n_cells"][0], CELL)
    _copy_cells(counts.words, counts.pool.cells, counts.rows, cells)
    is_live = counts.classes.documents > 0
    renumbered = (np.cumsum(is_live) - 1).astype(np.uint32)
    return {
        "word_documents": counts.words["documents"][words],
        "word_cells": counts.words["n_cells"][words].astype(np.uint32),
        "word_accumulators": counts.words["accumulator"][words],
        "cell_classes": renumbered[cells["k"]],
        "cell_counts": cells["count"].copy(),
        "cell_corrections": cells["correction"].copy(),
        **{name: getattr(counts.classes, field)[is_live] for name, field in _OF_CLASSES.items()},
        **{name: counts.totals[name].copy() for name in _OF_TOTALS},
    }


def unpack(snapshot: Snapshot, settings: Settings, new_classes: int = 0) -> Counts:
    sizes = snapshot["word_cells"].astype(np.int32)
    n_classes = len(snapshot["class_documents"])
    records = aligned_zeros(len(sizes) + 1, WORD)
    words = records[:-1]
    words["n_cells"] = sizes
    words["documents"] = snapshot["word_documents"]
    words["accumulator"] = snapshot.get("word_accumulators", 0.0)
    cells = np.empty(len(snapshot["cell_counts"]), CELL)
    cells["k"] = snapshot["cell_classes"]
    cells["count"] = snapshot["cell_counts"]
    cells["correction"] = snapshot.get("cell_corrections", 0.0)

    width = width_for(n_classes + new_classes)
    stride = (3 if settings.hybrid else 2) * width
    fewest_cells = fewest_cells_for(width, settings.a)
    has_row = (sizes >= fewest_cells) & (snapshot["word_documents"] >= FEWEST_DOCUMENTS)
    n_rows = 1 + int(has_row.sum())
    rooms = 1 << np.frexp(sizes[~has_row] - 1)[1]
    row_counts = np.zeros((width, n_rows), np.int64)
    rows = Rows(row_counts, aligned_zeros(n_rows * stride, np.float32), width, stride, fewest_cells)
    # On its way to a row a word borrows a run, and those of one size can all borrow the same.
    pool = Pool(aligned_zeros(1 + rooms.sum() + 4 * width, CELL), np.zeros(32, np.int64))

    classes = _no_classes(width)
    totals = np.zeros(1, TOTALS)
    totals["tau"] = INITIAL_TAU
    totals["pool_used"] = 1
    totals["rows_used"] = 1
    for name in snapshot.keys() & _OF_CLASSES.keys():
        getattr(classes, _OF_CLASSES[name])[:n_classes] = snapshot[name]
    for name in snapshot.keys() & _OF_TOTALS:
        totals[name] = snapshot[name]
    totals["documents"] = classes.documents.sum()
    totals["n_classes"] = n_classes
    totals["n_words"] = np.count_nonzero(sizes)
    totals["n_cells"] = len(cells)

    half_life = settings.half_life
    cap = settings.max_features
    exponents = settings.a, settings.b, settings.h
    decay = 1 / (half_life or math.inf), most_doublings(half_life)
    caps = (cap, most_cells(cap)) if cap else (sys.maxsize, sys.maxsize)
    kind = settings.hybrid, settings.multi_label
    counts = Counts(records, pool, rows, classes, totals, *kind, *exponents, *decay, *caps)
    if n_classes:  # so that making a model compiles nothing
        fill(counts, cells)
    return counts


def _no_classes(width: int) -> Classes:
    memory = aligned_zeros(len(Classes._fields) * width, np.float64)
    counts, documents, *others = memory.reshape(-1, width)
    return Classes(counts.view(np.int64), documents.view(np.int64), *others)


@entry_kernel
def _copy_cells(words: Array, pool: Array, rows: Rows, cells: Array) -> None:
    at = 0
    for j in range(len(words)):
        word = words[j]
        if word.row != NO_ROW:
            copy_row(rows, word, cells[at:])
        else:
            for i in range(word.n_cells):
                cells[at + i] = pool[word.run + i]
        at += word.n_cells


@entry_kernel
def fill(counts: Counts, cells: Array) -> None:
    """Give each word its cells or its row, and each class its count and its caches."""
    pool, totals, at = counts.pool, counts.totals[0], 0
    for j in range(len(counts.words)):
        word = counts.words[j]
        if word.n_cells:
            word.run = take_run(pool, totals, word.n_cells)
        for i in range(word.n_cells):
            pool.cells[word.run + i] = cells[at + i]
            counts.classes.counts[cells[at + i].k] += cells[at + i].count
        at += word.n_cells
        if deserves_row(counts.rows, word):
            move_to_row(pool, counts.rows, totals, word)
    for k in range(totals.n_classes):
        cache_class(counts.classes, k, counts.a, counts.b)
