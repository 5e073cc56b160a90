"""Which words speak for a class, in the whole model and in one document.

Both are read from what scoring works out on its way, so that no formula is written twice.
"""

import math

import numpy as np

from streamborn.engines.born.cells import NO_CELL, find_cell
from streamborn.engines.born.correction import AMPLITUDE_FLOOR
from streamborn.engines.born.counts import CELL, NO_ROW, UNIT, Counts, Pool, Rows
from streamborn.engines.born.document import Gathered, Scratch, lay_out
from streamborn.engines.born.room import size_without_rows
from streamborn.engines.born.rows import correction_in
from streamborn.engines.born.stream import Numbered, run_tasks
from streamborn.engines.tasks import NO_CLASS, NO_PROBABILITIES, NO_TARGETS, TASK
from streamborn.kernels.jit import Array, entry_kernel, uncompiled

_WORDS_AT_ONCE = 1024


def global_weights(counts: Counts, k: int) -> Array:
    """H^h q^a for every word: what it would add to the amplitude of a document with x = 1."""
    weights = np.zeros(len(counts.words))
    words = np.flatnonzero(cells_of_class(counts, np.arange(len(weights)), k)["count"])
    for some in np.array_split(words, 1 + len(words) // _WORDS_AT_ONCE):
        as_document = Numbered(some, np.ones(len(some)), np.array([0, len(some)]), use_idf=False)
        document = _scored(counts, as_document)
        cells = cells_of_class(counts, document.words, k)
        weights[document.words] = _amplitude_shares(counts, document, cells, k)
    return weights


def local_weights(counts: Counts, numbered: Numbered, largest_value: float, k: int) -> Array:
    """What each term of a document adds to the amplitude, or to the hybrid's logit."""
    document = _scored(counts, numbered)
    cells = cells_of_class(counts, document.words, k)
    shares = _amplitude_shares(counts, document, cells, k)
    weights = np.empty(len(cells))
    if counts.hybrid:
        # The words share what the amplitude adds to the logit as they share the amplitude.
        added = counts.totals["tau"][0] * (document.logs[k] - math.log(AMPLITUDE_FLOOR))
        shares *= added / (shares.sum() or 1.0)
        weights[document.terms] = shares + cells["correction"] * document.point
    else:  # undo the scaling of the document's values
        weights[document.terms] = shares * largest_value**counts.a
    return weights


def _scored(counts: Counts, numbered: Numbered) -> Gathered:
    width = counts.rows.width
    task = np.zeros(1, TASK)
    scratch = Scratch.of(max(size_without_rows(counts, numbered.words), width))
    task["k"] = NO_CLASS
    run_tasks(counts, scratch, numbered, task, NO_PROBABILITIES, NO_TARGETS, 0, 0, False)
    return uncompiled(lay_out)(scratch, int(task["n_classes"][0]), width)


def _amplitude_shares(counts: Counts, document: Gathered, cells: Array, k: int) -> Array:
    factors: Array = (cells["count"] * UNIT) ** counts.a * counts.classes.power_scales[k]
    return factors * document.weights


def cells_of_class(counts: Counts, words: Array, k: int) -> Array:
    """Give each word's cell for a class, or an empty one."""
    found = np.zeros(len(words), CELL)
    _find_cells(counts.words, counts.pool, counts.rows, words, k, found)
    return found


@entry_kernel
def _find_cells(records: Array, pool: Pool, rows: Rows, words: Array, k: int, found: Array) -> None:
    for i in range(len(words)):
        word = records[words[i]]
        if word.row != NO_ROW:
            found[i].count = rows.counts[k, word.row]
            found[i].correction = correction_in(rows, word, k)
        else:
            at = find_cell(pool.cells, word, k)
            if at != NO_CELL:
                found[i] = pool.cells[at]
