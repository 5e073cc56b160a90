"""The layout of the joint counts P[j, k] of word j and class k.

Counts are integers in units of 2**-32, so their sums commute and cancel exactly. A rare word keeps
them in sparse *cells*, and a common word in a dense *row*. Fields marked "cached" follow from the
others.
"""

from typing import NamedTuple

import numpy as np

from streamborn.kernels.jit import Array

UNIT = 2.0**-32
MAX_CLASS_WEIGHT = 2**31 - 2**16  # N must fit 63 bits, with room for shares that round up
MAX_CELLS = 2**31 - 1
NO_RUN = NO_ROW = 0  # the first cell and the first row are never used

# Half a cache line, since scoring mostly waits for words to arrive from memory.
WORD = np.dtype(
    [
        ("run", np.int32),  # without a row, its cells are cells[run:run + n_cells]
        ("n_cells", np.int32),  # the classes that it was seen in, with or without a row
        ("row", np.int64),
        ("documents", np.int64),  # df
        ("accumulator", np.float64),  # hybrid: what AdaGrad has added for this word
    ]
)
CELL = np.dtype(
    [
        ("k", np.uint32),
        ("correction", np.float32),  # hybrid: D
        ("count", np.int64),  # P; in a free run, the next free run of that size
    ]
)
TOTALS = np.dtype(
    [
        ("documents", np.int64),  # n
        ("n_classes", np.int64),  # K
        ("n_words", np.int64),  # that have a count
        ("n_cells", np.int64),  # counts above zero, in rows too
        ("pool_used", np.int64),  # cells that have been handed out
        ("rows_used", np.int64),
        ("free_row", np.int64),  # the first that a word has given back; its count names the next
        ("doublings", np.float64),  # of a document's weight, up to the last tick of the clock
        ("since_tick", np.int64),  # documents
        ("tau", np.float64),  # hybrid
        ("tau_accumulator", np.float64),  # hybrid: what AdaGrad has added for tau
        ("rho", np.float64),  # hybrid
        ("rho_accumulator", np.float64),
        ("first_run", np.int64),  # hybrid: 1 until another label follows those of the newest class
    ]
)


class Pool(NamedTuple):
    """Each word without a row owns a run of cells, sorted by class."""

    cells: Array
    free_runs: Array  # by log2 of their size: the first run that a word has given back


class Rows(NamedTuple):
    """Row `r` has `counts[k, r]` for class `k`, and its floats from `r * stride` on.

    The floats are planes of `width` float32 each: the cached sqrt(P) and ln P, and the hybrid's D.
    All are zero where P is. The counts go by class, since a document changes those of only one.
    """

    counts: Array
    floats: Array
    width: int  # whole vectors
    stride: int
    fewest_cells: int  # of a word with a row


class Classes(NamedTuple):
    """Each array is as long as a row is wide, and zero past the last class."""

    counts: Array  # N, the sum of P over words
    documents: Array
    idle: Array  # half-lives since its last document
    scales: Array  # cached: N^-b, and less if it has faded
    log_scales: Array  # cached: ln N^-b
    power_scales: Array  # cached: N^-ab
    biases: Array  # hybrid: beta
    accumulators: Array  # hybrid: what AdaGrad has added for beta
    recent: Array  # hybrid: its share of the last few documents


class Counts(NamedTuple):
    """All that a model has learned about its numbered words, and its fixed settings."""

    words: Array  # the last is always empty, and stands in for unknown words
    pool: Pool
    rows: Rows
    classes: Classes
    totals: Array  # one record
    hybrid: bool
    multi_label: bool
    a: float
    b: float
    h: float
    decay_rate: float  # half-lives a document
    most_doublings: float
    most_words: int  # past which some are evicted
    most_cells: int
