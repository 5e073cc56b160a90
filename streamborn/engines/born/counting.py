"""Adding a document to the counts."""

import math

from streamborn.engines.born.cells import insert_cell
from streamborn.engines.born.counts import UNIT, Classes, Counts
from streamborn.engines.born.document import Gathered
from streamborn.engines.born.rows import (
    CORRECTIONS,
    LOGS,
    ROOTS,
    deserves_row,
    has_corrections,
    move_to_row,
)
from streamborn.kernels.arithmetic import log, take_logs
from streamborn.kernels.intrinsics import prefetch
from streamborn.kernels.jit import Array, inline_kernel, kernel, pasted_kernel

MOST_FADING = 100.0  # halvings; enough to silence a class, and no power of it underflows


@kernel
def fixed_point_shares(values: Array, weight: float, shares: Array) -> int:
    """w t / sum(t) for values t of at most 1, in units, and never zero. Return their sum."""
    # Summed as integers, because a float sum would depend on the order of the words.
    grid, total = 2.0**62 / len(values), 0
    for i in range(len(values)):
        total += int(values[i] * grid)
    units, added = weight / UNIT * (grid / total), 0
    for i in range(len(values)):
        shares[i] = share = max(1, int(values[i] * units + 0.5))
        added += share
    return added


@pasted_kernel
def add_document(
    counts: Counts, document: Gathered, k: int, weight: float, upcoming: Array
) -> None:
    """Add a document of class `k`, which may be the next new class. The caller has made room.

    These loops leave the memory idle, so they also start loading the `upcoming` words.
    """
    classes, totals = counts.classes, counts.totals[0]
    classes.counts[k] += fixed_point_shares(document.values, weight, document.shares)
    classes.documents[k] += 1
    classes.idle[k] = 0.0
    cache_class(classes, k, counts.a, counts.b)
    totals.documents += 1
    totals.n_classes = max(totals.n_classes, k + 1)
    _add_to_cells(counts, document, k, upcoming)
    _add_to_rows(counts, document, k, upcoming)


@inline_kernel
def _add_to_cells(counts: Counts, document: Gathered, k: int, upcoming: Array) -> None:
    cells, totals = counts.pool.cells, counts.totals[0]
    earlier = document.spare_integers  # how many of a word's cells come before that of `k`
    for i in range(len(document.rows), len(document.words)):
        earlier[i] = 0
    for c in range(len(document.owners)):
        earlier[document.owners[c]] += document.classes[c] < k
    for i in range(len(document.rows), len(document.words)):
        prefetch(counts.words, upcoming[min(i, len(upcoming) - 1)])
        word = counts.words[document.words[i]]
        at = word.run + earlier[i]
        if (earlier[i] == word.n_cells) | (cells[at].k != k):
            totals.n_words += word.n_cells == 0
            totals.n_cells += 1
            at = insert_cell(counts.pool, totals, word, earlier[i], k)
            cells[at].correction = document.new_corrections[i]
        cells[at].count += document.shares[i]
        word.documents += 1
        if deserves_row(counts.rows, word):
            move_to_row(counts.pool, counts.rows, totals, word)


@inline_kernel
def _add_to_rows(counts: Counts, document: Gathered, k: int, upcoming: Array) -> None:
    rows, starts, of_class = counts.rows, document.starts, counts.rows.counts[k]
    roots, logs = document.weights[: len(starts)], document.spare[: len(starts)]
    for i in range(len(starts)):
        of_class[document.rows[i]] += document.shares[i]
        logs[i] = of_class[document.rows[i]] * UNIT
    for i in range(len(starts)):
        prefetch(counts.words, upcoming[min(i, len(upcoming) - 1)])
        word = counts.words[document.words[i]]
        word.documents += 1
        if of_class[word.row] == document.shares[i]:  # it was zero
            word.n_cells += 1
            counts.totals[0].n_cells += 1
            if has_corrections(rows):
                rows.floats[starts[i] + CORRECTIONS * rows.width + k] = document.new_corrections[i]
    for i in range(len(starts)):
        roots[i] = math.sqrt(logs[i])
    take_logs(logs)
    for i in range(len(starts)):
        rows.floats[starts[i] + ROOTS * rows.width + k] = roots[i]
        rows.floats[starts[i] + LOGS * rows.width + k] = logs[i]


@kernel
def cache_class(classes: Classes, k: int, a: float, b: float) -> None:
    count = classes.counts[k] * UNIT
    scale = 1.0 / (count if b == 1.0 else count**b)
    if classes.idle[k] > 1.0:
        scale *= 2.0 ** -min(classes.idle[k] - 1.0, MOST_FADING)
    classes.scales[k], classes.log_scales[k] = scale, log(scale)
    classes.power_scales[k] = math.sqrt(scale) if a == 0.5 else scale**a
