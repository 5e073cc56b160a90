"""The joint counts P[j, k] of word j and class k: their layout, and how a document changes them.

Counts are integers in units of 2**-32, so their sums commute and cancel exactly. Each word owns a
run of cells, sorted by class, in one pool. A run has room for the next power of two.
"""

from typing import NamedTuple

import numpy as np

from streamborn._intrinsics import trailing_zeros
from streamborn._jit import Array, inline_kernel, kernel
from streamborn.born.arithmetic import log, power, raise_to, take_logs

UNIT = 2.0**-32
MAX_CLASS_WEIGHT = 2**31 - 2**16  # N must fit 63 bits, with room for shares that round up
MAX_CELLS = 2**31 - 1
MOST_FADING = 100.0  # halvings; enough to silence a class, and no power of it underflows
NO_CELL = -1
NO_RUN = 0  # the pool's first cell is never used

# Fields marked "cached" follow from the others. They save logarithms and roots when scoring.
# Words and cells take 32 bytes each, since scoring mostly waits for them to arrive from memory.
WORD = np.dtype(
    [
        ("run", np.int32),  # its cells are cells[run:run + n_cells]
        ("n_cells", np.int32),
        ("documents", np.int64),  # df
        ("log_documents", np.float64),  # cached: ln(1 + df)
        ("accumulator", np.float64),  # hybrid: what AdaGrad has added for this word
    ]
)
CELL = np.dtype(
    [
        ("k", np.uint32),
        ("correction", np.float32),  # hybrid: D
        ("count", np.int64),  # P; in a free run, the next free run of that size
        ("log", np.float64),  # cached: ln P
        ("power", np.float64),  # cached: P^a
    ]
)
CLASS = np.dtype(
    [
        ("count", np.int64),  # N, the sum of P over words
        ("documents", np.int64),
        ("idle", np.float64),  # half-lives since its last document
        ("scale", np.float64),  # cached: N^-b, and less if it has faded
        ("log_scale", np.float64),  # cached: ln N^-b
        ("power_scale", np.float64),  # cached: N^-ab
        ("bias", np.float64),  # hybrid: beta
        ("accumulator", np.float64),  # hybrid: what AdaGrad has added for this class
    ]
)
TOTALS = np.dtype(
    [
        ("documents", np.int64),  # n
        ("n_classes", np.int64),  # K
        ("n_words", np.int64),  # that have a cell
        ("n_cells", np.int64),  # how much of the pool has been handed out
        ("most_words", np.int64),  # past which some are evicted
        ("doublings", np.float64),  # of a document's weight, up to the last tick of the clock
        ("since_tick", np.int64),  # documents
        ("tau", np.float64),  # hybrid
        ("accumulator", np.float64),  # hybrid: what AdaGrad has added for tau
    ]
)


class Counts(NamedTuple):
    words: Array
    cells: Array
    classes: Array
    totals: Array  # one record
    free_runs: Array  # by log2 of their size: the first run that a word has outgrown
    a: float
    b: float
    h: float
    decay_rate: float  # half-lives a document
    most_doublings: float


class Spare(NamedTuple):
    """Room for a kernel's own use, with one item for each word of a document."""

    places: Array
    first: Array
    second: Array
    third: Array


@kernel
def fixed_point_shares(values: Array, weight: float, shares: Array) -> None:
    """w t / sum(t) for values t of at most 1, in units, and never rounded to zero."""
    # Summed as integers, because a float sum would depend on the order of the words.
    grid, total = 2.0**62 / len(values), 0
    for i in range(len(values)):
        total += int(values[i] * grid)
    units = weight / UNIT * (grid / total)
    for i in range(len(values)):
        shares[i] = max(1, int(values[i] * units + 0.5))


@kernel
def add_document(counts: Counts, words: Array, shares: Array, k: int, spare: Spare) -> None:
    """Add a document of class `k`, which may be the next new class. The caller has made room."""
    for i in range(len(words)):
        word = counts.words[words[i]]
        at = find_cell(counts, words[i], k)
        if at == NO_CELL:
            at = _insert_cell(counts, words[i], k)
        counts.cells[at].count += shares[i]
        counts.classes[k].count += shares[i]
        word.documents += 1
        spare.places[i] = at
    _cache_document(counts, words, spare)
    counts.classes[k].documents += 1
    counts.classes[k].idle = 0.0
    cache_class(counts, k)
    totals = counts.totals[0]
    totals.documents += 1
    totals.n_classes = max(totals.n_classes, k + 1)


@kernel
def cells_needed(counts: Counts, words: Array) -> int:
    """Bound the cells that `add_document` takes from the pool: every run might move."""
    needed = 0
    for i in range(len(words)):
        needed += 2 * counts.words[words[i]].n_cells + 1 if words[i] >= 0 else 1
    return needed


@inline_kernel
def find_cell(counts: Counts, j: int, k: int) -> int:
    """Return where word `j`, which may be unknown, has its cell for class `k`, or `NO_CELL`."""
    if j < 0:
        return NO_CELL
    word, at = counts.words[j], _place_of_cell(counts, j, k)
    return at if at < word.run + word.n_cells and counts.cells[at].k == k else NO_CELL


@inline_kernel
def _place_of_cell(counts: Counts, j: int, k: int) -> int:
    """Return where word `j` has its cell for class `k`, or where that cell belongs."""
    word = counts.words[j]
    at, width = int(word.run), int(word.n_cells)
    if width == counts.totals[0].n_classes:  # common words have every class
        return at + k
    while width > 1:  # a binary search with no branch to mispredict
        half = width >> 1
        at += half * (counts.cells[at + half - 1].k < k)
        width -= half
    return at + int(width == 1 and counts.cells[at].k < k)


@inline_kernel
def _insert_cell(counts: Counts, j: int, k: int) -> int:
    word, cells = counts.words[j], counts.cells
    old, size = word.run, word.n_cells
    place = _place_of_cell(counts, j, k) - old
    if size & size - 1 == 0:  # zero or a power of two: the run is full
        word.run = _take_run(counts, max(1, 2 * size))
        for i in range(place):
            cells[word.run + i] = cells[old + i]
    for i in range(size, place, -1):
        cells[word.run + i] = cells[old + i - 1]
    if size and word.run != old:
        _release_run(counts, old, size)
    word.n_cells += 1
    counts.totals[0].n_words += size == 0
    cell = cells[word.run + place]
    cell.k, cell.count, cell.correction = k, 0, 0.0
    return int(word.run + place)


@inline_kernel
def _take_run(counts: Counts, size: int) -> int:
    shelf = trailing_zeros(size)
    run: int = counts.free_runs[shelf]
    if run != NO_RUN:
        counts.free_runs[shelf] = counts.cells[run].count
    else:
        run = counts.totals[0].n_cells
        counts.totals[0].n_cells += size
    return run


@inline_kernel
def _release_run(counts: Counts, run: int, size: int) -> None:
    shelf = trailing_zeros(size)
    counts.cells[run].count = counts.free_runs[shelf]
    counts.free_runs[shelf] = run


@kernel
def _cache_document(counts: Counts, words: Array, spare: Spare) -> None:
    """Do `cache_cell` and `cache_word` for a whole document, with the arithmetic in bulk."""
    places, logs, powers, log_documents = spare
    for i in range(len(words)):
        logs[i] = powers[i] = counts.cells[places[i]].count * UNIT
        log_documents[i] = 1.0 + counts.words[words[i]].documents
    take_logs(logs)
    raise_to(powers, counts.a)
    take_logs(log_documents)
    for i in range(len(words)):
        counts.cells[places[i]].log, counts.cells[places[i]].power = logs[i], powers[i]
        counts.words[words[i]].log_documents = log_documents[i]


@kernel
def cache_cell(counts: Counts, at: int) -> None:
    cell = counts.cells[at]
    cell.log = log(cell.count * UNIT)
    cell.power = power(cell.count * UNIT, counts.a)


@kernel
def cache_word(counts: Counts, j: int) -> None:
    counts.words[j].log_documents = log(1.0 + counts.words[j].documents)


@kernel
def cache_class(counts: Counts, k: int) -> None:
    row = counts.classes[k]
    row.scale = 1.0 / power(row.count * UNIT, counts.b)
    if row.idle > 1.0:
        row.scale *= 2.0 ** -min(row.idle - 1.0, MOST_FADING)
    row.log_scale = log(row.scale)
    row.power_scale = power(row.scale, counts.a)
