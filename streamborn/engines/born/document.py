"""One document, with what it needs of the counts gathered so that the formulas run in vectors."""

from typing import NamedTuple

import numpy as np

from streamborn.engines.born.counts import NO_ROW, UNIT, Counts
from streamborn.features.vocabulary import UNKNOWN
from streamborn.kernels.intrinsics import choose, prefetch
from streamborn.kernels.jit import Array, inline_kernel

_N_WORDS, _N_ROWS, _N_CELLS = range(3)


class Gathered(NamedTuple):
    """A document's words, those with rows first, and the results on the way to its answer."""

    terms: Array  # by word: where it stood in the document
    words: Array  # its record
    frequencies: Array  # df
    shares: Array  # what it adds to a count
    values: Array  # t / max(t)
    idf: Array
    weights: Array
    point: Array
    new_corrections: Array  # D, if the document gives the word its first count in the class
    spare: Array
    spare_integers: Array
    rows: Array  # by word with a row
    starts: Array  # where its floats are
    row_weights: Array  # float32
    owners: Array  # by cell of the other words: which of the document's words it belongs to
    places: Array  # where in the pool it is
    classes: Array
    counts: Array  # P
    cell_spare: Array
    amplitudes: Array  # by class
    logs: Array
    probabilities: Array
    gradient: Array
    class_spare: Array
    lanes: Array  # float32, as wide as a row


class Scratch(NamedTuple):
    """The memory behind one `Gathered` after another."""

    integers: Array
    floats: Array
    singles: Array
    sizes: Array  # the last document's words, rows and cells

    @staticmethod
    def of(length: int) -> "Scratch":
        length |= 8  # lines of a power of two would compete for the same places in the cache
        return Scratch(
            np.empty((9, length), np.int64),
            np.empty((14, length)),
            np.empty((2, length), np.float32),
            np.zeros(3, np.int64),
        )


@inline_kernel
def lay_out(scratch: Scratch, n_classes: int, width: int) -> Gathered:
    """View the document that was gathered last."""
    integers, floats, singles, sizes = scratch
    n_words, n_rows, n_cells = sizes[_N_WORDS], sizes[_N_ROWS], sizes[_N_CELLS]
    return Gathered(
        terms=integers[0, :n_words],
        words=integers[1, :n_words],
        shares=integers[2, :n_words],
        spare_integers=integers[3, :n_words],
        rows=integers[4, :n_rows],
        starts=integers[5, :n_rows],
        owners=integers[6, :n_cells],
        places=integers[7, :n_cells],
        classes=integers[8, :n_cells],
        frequencies=floats[0, :n_words],
        values=floats[1, :n_words],
        idf=floats[2, :n_words],
        weights=floats[3, :n_words],
        point=floats[4, :n_words],
        new_corrections=floats[5, :n_words],
        spare=floats[6, :n_words],
        counts=floats[7, :n_cells],
        cell_spare=floats[8, :n_cells],
        amplitudes=floats[9, :n_classes],
        logs=floats[10, :n_classes],
        probabilities=floats[11, :n_classes],
        gradient=floats[12, :n_classes],
        class_spare=floats[13, :n_classes],
        row_weights=singles[0, :n_rows],
        lanes=singles[1, :width],
    )


@inline_kernel
def gather_words(counts: Counts, words: Array, values: Array, scratch: Scratch) -> None:
    """Put a document's words in order, and note what their records say.

    These loops have no branch that depends on a record, so the waits for them all overlap.
    """
    sizes, records = scratch.sizes, counts.words
    sizes[_N_WORDS] = sizes[_N_ROWS] = len(words)
    document = lay_out(scratch, counts.totals[0].n_classes, counts.rows.width)
    places, rows = document.spare_integers, document.shares  # the shares come later
    for i in range(len(words)):
        places[i] = choose(words[i] == UNKNOWN, len(records) - 1, words[i])
        rows[i] = records[places[i]].row
    first, last, n_cells = 0, len(words) - 1, 0
    for i in range(len(words)):
        has_row = rows[i] != NO_ROW
        document.terms[choose(has_row, first, last)] = i
        first, last = first + has_row, last - (not has_row)
    for i in range(len(words)):
        term = document.terms[i]
        word = records[places[term]]
        document.words[i], document.values[i] = places[term], values[term]
        document.frequencies[i], document.rows[i] = word.documents, word.row
        document.starts[i] = word.row * counts.rows.stride
    for i in range(first, len(words)):
        word = records[document.words[i]]
        n_cells += word.n_cells
        prefetch(counts.pool.cells, word.run)
        prefetch(counts.pool.cells, word.run + word.n_cells - 1)
    sizes[_N_ROWS], sizes[_N_CELLS] = first, n_cells


@inline_kernel
def note_new_words(document: Gathered, words: Array) -> None:
    """Take the numbers that unknown words have been given since they were gathered."""
    for i in range(len(document.rows), len(words)):
        document.words[i] = words[document.terms[i]]


@inline_kernel
def size_of(scratch: Scratch) -> int:
    """Count the words and sparse cells of the document that was gathered last."""
    return int(scratch.sizes[_N_WORDS] + scratch.sizes[_N_CELLS])


@inline_kernel
def gather_cells(counts: Counts, document: Gathered) -> None:
    """List the cells of the words without rows.

    A loop for each word would end unpredictably. So this marks where each begins, and fills in.
    """
    owners, offsets, n = document.owners, document.spare_integers, 0
    for c in range(len(owners)):
        owners[c] = 0
    for i in range(len(document.rows), len(document.words)):
        word = counts.words[document.words[i]]
        if n < len(owners):
            owners[n], offsets[i] = i, word.run - n
        n += word.n_cells
    owner = 0
    for c in range(len(owners)):
        owners[c] = owner = max(owner, owners[c])
        document.places[c] = offsets[owner] + c
        cell = counts.pool.cells[document.places[c]]
        document.classes[c], document.counts[c] = cell.k, cell.count * UNIT
