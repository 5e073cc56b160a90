"""How much room a document needs in the counts, and making that room.

A document's *size* is its words plus their sparse cells. Learning it might double and move every
run of cells, or turn each into a row.
"""

import numpy as np

from streamborn._errors import StreambornError
from streamborn.engines.born.counts import MAX_CELLS, Counts, Rows
from streamborn.kernels.arrays import with_room
from streamborn.kernels.jit import Array, inline_kernel


@inline_kernel
def has_room(counts: Counts, size: int) -> bool:
    rows, totals = counts.rows, counts.totals[0]
    return bool(
        totals.pool_used + 2 * size < len(counts.pool.cells)
        and totals.rows_used + size // rows.fewest_cells <= rows.counts.shape[1]
    )


def with_room_for(counts: Counts, size: int) -> Counts:
    n_cells = int(counts.totals["pool_used"][0]) + 2 * size + 1
    n_rows = int(counts.totals["rows_used"][0]) + size // counts.rows.fewest_cells
    if n_cells > MAX_CELLS:
        raise StreambornError("the model is full: it has 2**31 pairs of a word and a class")
    pool = counts.pool._replace(cells=with_room(counts.pool.cells, n_cells, at_most=MAX_CELLS))
    return counts._replace(pool=pool, rows=_with_rows(counts.rows, n_rows))


def _with_rows(rows: Rows, n_rows: int) -> Rows:
    if n_rows <= rows.counts.shape[1]:
        return rows
    floats = with_room(rows.floats, n_rows * rows.stride)
    counts = np.zeros((rows.width, len(floats) // rows.stride), np.int64)
    counts[:, : rows.counts.shape[1]] = rows.counts
    return rows._replace(counts=counts, floats=floats)


def size_without_rows(counts: Counts, words: Array) -> int:
    """Give the size that a document would have if none of its words had a row."""
    return len(words) + int(counts.words["n_cells"][words].sum())  # UNKNOWN is the last record
