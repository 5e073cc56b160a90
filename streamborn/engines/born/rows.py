"""Dense rows: which words have one, and the formulas that run over them in vectors.

A row changes the order and precision of sums. So whether a word has one follows from what a
snapshot holds, and never from its history, or a resumed job would differ from a calm one.
"""

import math
from typing import cast

import numpy as np

from streamborn.engines.born.cells import release_run, take_run
from streamborn.engines.born.counts import MAX_CELLS, NO_ROW, NO_RUN, UNIT, Classes, Pool, Rows
from streamborn.kernels.arithmetic import log
from streamborn.kernels.intrinsics import prefetch
from streamborn.kernels.jit import Array, inline_kernel, kernel
from streamborn.kernels.lanes import LANES, add_up, broadcast, load, store, where_positive, widen

# The planes of a row. Numba would compile a kernel anew for each plain integer that it is given.
ROOTS, LOGS, CORRECTIONS = cast(list[int], np.arange(3))

# A row takes more memory than cells, which only a word that keeps coming repays.
FEWEST_DOCUMENTS = 16
_MOST_LANES_A_CELL = 6
_ROWS_AHEAD = 8
_FLOATS_A_CACHE_LINE = 16


def width_for(n_classes: int) -> int:
    """Grow by about a quarter, since each new width costs a pass over the counts."""
    width = LANES
    while width < n_classes:
        width += LANES * max(1, width // (4 * LANES))
    return width


def fewest_cells_for(width: int, a: float) -> int:
    """A row caches P^a as sqrt(P), whose square it also needs. So other exponents get no rows."""
    return max(2, width // _MOST_LANES_A_CELL) if a == 0.5 else MAX_CELLS


@inline_kernel
def deserves_row(rows: Rows, word: np.record) -> bool:
    return bool((word.n_cells >= rows.fewest_cells) & (word.documents >= FEWEST_DOCUMENTS))


@kernel
def move_to_row(pool: Pool, rows: Rows, totals: np.record, word: np.record) -> None:
    if totals.free_row != NO_ROW:
        word.row = totals.free_row
        totals.free_row = rows.counts[0, word.row]
        rows.counts[0, word.row] = 0
    else:
        word.row = totals.rows_used
        totals.rows_used += 1
    for at in range(word.run, word.run + word.n_cells):
        cell = pool.cells[at]
        rows.counts[cell.k, word.row] = cell.count
        rows.floats[place(rows, word, ROOTS, cell.k)] = math.sqrt(cell.count * UNIT)
        rows.floats[place(rows, word, LOGS, cell.k)] = log(cell.count * UNIT)
        if has_corrections(rows):
            rows.floats[place(rows, word, CORRECTIONS, cell.k)] = cell.correction
    release_run(pool, word.run, word.n_cells)
    word.run = NO_RUN


@kernel
def move_to_cells(pool: Pool, rows: Rows, totals: np.record, word: np.record) -> None:
    word.run = take_run(pool, totals, word.n_cells)
    copy_row(rows, word, pool.cells[word.run :])
    for k in range(rows.width):
        rows.counts[k, word.row] = 0
    for offset in range(rows.stride):
        rows.floats[word.row * rows.stride + offset] = 0.0
    rows.counts[0, word.row] = totals.free_row
    totals.free_row, word.row = word.row, NO_ROW


@kernel
def copy_row(rows: Rows, word: np.record, cells: Array) -> None:
    """Write a word's row as cells."""
    n = 0
    for k in range(rows.width):
        count = rows.counts[k, word.row]
        if count:
            cells[n].k, cells[n].count = k, count
            cells[n].correction = correction_in(rows, word, k)
            n += 1


@inline_kernel
def place(rows: Rows, word: np.record, plane: int, k: int) -> int:
    return int(word.row * rows.stride + plane * rows.width + k)


@inline_kernel
def has_corrections(rows: Rows) -> bool:
    return rows.stride > CORRECTIONS * rows.width


@inline_kernel
def correction_in(rows: Rows, word: np.record, k: int) -> float:
    return float(rows.floats[place(rows, word, CORRECTIONS, k)]) if has_corrections(rows) else 0.0


@kernel
def entropy_sums(rows: Rows, starts: Array, classes: Classes, sums: Array, log_sums: Array) -> None:
    """S = sum_k q and T = sum_k q ln q for each row, where q = P N^-b.

    These are taken in float64, or the order in which classes arrived would show in the result.
    This is the first pass over the rows, so it also starts loading those that come next.
    """
    floats, width = rows.floats, rows.width
    for i in range(len(starts)):
        later = starts[min(i + _ROWS_AHEAD, len(starts) - 1)]
        for offset in range(0, rows.stride, _FLOATS_A_CACHE_LINE):
            prefetch(floats, later + offset)
        s = t = widen(broadcast(0.0))
        for k in range(0, width, LANES):
            roots, logs = load(floats, starts[i] + k), load(floats, starts[i] + LOGS * width + k)
            q = widen(roots * roots) * load(classes.scales, k)
            s += q
            t += q * (widen(logs) + load(classes.log_scales, k))
        sums[i], log_sums[i] = add_up(s), add_up(t)


@kernel
def weighted_sum(rows: Rows, starts: Array, plane: int, weights: Array, sums: Array) -> None:
    """sums[k] = sum_i weights[i] plane[i, k]"""
    floats, n = rows.floats[plane * rows.width :], len(starts)
    for k in range(0, rows.width, LANES):
        even = odd = broadcast(0.0)  # two chains, since each addition waits for the last
        for i in range(0, n - 1, 2):
            even += broadcast(weights[i]) * load(floats, starts[i] + k)
            odd += broadcast(weights[i + 1]) * load(floats, starts[i + 1] + k)
        if n % 2:
            even += broadcast(weights[n - 1]) * load(floats, starts[n - 1] + k)
        store(sums, k, even + odd)


@kernel
def step_corrections(rows: Rows, starts: Array, steps: Array, gradient: Array) -> None:
    """D[i, k] -= steps[i] gradient[k], wherever P is above zero."""
    floats, corrections = rows.floats, CORRECTIONS * rows.width
    for i in range(len(starts)):
        step = broadcast(steps[i])
        for k in range(0, rows.width, LANES):
            at = starts[i] + k
            change = where_positive(load(floats, at), step * load(gradient, k))
            store(floats, at + corrections, load(floats, at + corrections) - change)
