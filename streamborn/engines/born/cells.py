"""Runs of sparse cells in one pool. A run has room for the next power of two."""

import numpy as np

from streamborn.engines.born.counts import NO_RUN, Pool
from streamborn.kernels.intrinsics import trailing_zeros
from streamborn.kernels.jit import Array, inline_kernel, kernel

NO_CELL = -1


@inline_kernel
def find_cell(cells: Array, word: np.record, k: int) -> int:
    """Return where a word without a row has its cell for class `k`, or `NO_CELL`."""
    for at in range(word.run, word.run + word.n_cells):
        if cells[at].k == k:
            return at
    return NO_CELL


@inline_kernel
def insert_cell(pool: Pool, totals: np.record, word: np.record, place: int, k: int) -> int:
    """Give a word an empty cell for class `k` after its first `place`, and return where it is."""
    cells, old, size = pool.cells, word.run, word.n_cells
    if size & size - 1 == 0:  # zero or a power of two: the run is full
        word.run = take_run(pool, totals, size + 1)
        for i in range(place):
            cells[word.run + i] = cells[old + i]
    for i in range(size, place, -1):
        cells[word.run + i] = cells[old + i - 1]
    if size and word.run != old:
        release_run(pool, old, size)
    word.n_cells += 1
    cell = cells[word.run + place]
    cell.k, cell.count = k, 0
    return int(word.run + place)


@kernel
def delete_cell(cells: Array, word: np.record, at: int) -> None:
    word.n_cells -= 1
    for later in range(at, word.run + word.n_cells):
        cells[later] = cells[later + 1]


@inline_kernel
def take_run(pool: Pool, totals: np.record, n_cells: int) -> int:
    room = _room_for(n_cells)
    run: int = pool.free_runs[trailing_zeros(room)]
    if run != NO_RUN:
        pool.free_runs[trailing_zeros(room)] = pool.cells[run].count
    else:
        run = totals.pool_used
        totals.pool_used += room
    return run


@inline_kernel
def release_run(pool: Pool, run: int, n_cells: int) -> None:
    shelf = trailing_zeros(_room_for(n_cells))
    pool.cells[run].count = pool.free_runs[shelf]
    pool.free_runs[shelf] = run


@inline_kernel
def _room_for(n_cells: int) -> int:
    room = 1
    while room < n_cells:
        room *= 2
    return room
