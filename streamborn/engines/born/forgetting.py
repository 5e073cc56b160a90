"""Taking a document out of the counts again."""

from streamborn.engines.born.cells import NO_CELL, delete_cell, find_cell
from streamborn.engines.born.counting import cache_class, fixed_point_shares
from streamborn.engines.born.counts import NO_ROW, Counts
from streamborn.engines.born.decay import boost
from streamborn.engines.born.rows import deserves_row, move_to_cells, move_to_row
from streamborn.kernels.jit import Array, entry_kernel, inline_kernel, kernel


@entry_kernel
def forget_document(
    counts: Counts,
    words: Array,
    values: Array,
    k: int,
    weight: float,
    age: int,
    is_exact: bool,
    shares: Array,
) -> bool:
    """Remove a document, and return whether that was done. The caller has made room for cells.

    Exact counts must hold it. From others it takes what is left of it, and stops at zero. Its
    words spend the time in cells, since some will no longer deserve their rows.
    """
    pool, rows, totals = counts.pool, counts.rows, counts.totals[0]
    for i in range(len(words)):
        if words[i] >= 0 and counts.words[words[i]].row != NO_ROW:
            move_to_cells(pool, rows, totals, counts.words[words[i]])
    fixed_point_shares(values, weight * boost(counts, age), shares)
    if not is_exact:
        _fit_shares(counts, words, shares, k)
    is_held = not is_exact or _holds_document(counts, words, shares, k)
    if is_held:
        _remove_document(counts, words, shares, k)
    for i in range(len(words)):
        if words[i] >= 0 and deserves_row(rows, counts.words[words[i]]):
            move_to_row(pool, rows, totals, counts.words[words[i]])
    return is_held


@inline_kernel
def _count_of(counts: Counts, j: int, k: int) -> int:
    at = NO_CELL if j < 0 else find_cell(counts.pool.cells, counts.words[j], k)
    return 0 if at == NO_CELL else int(counts.pool.cells[at].count)


@inline_kernel
def _holds_document(counts: Counts, words: Array, shares: Array, k: int) -> bool:
    """Tell whether removing a document leaves counts that other documents could have made."""
    count_left = counts.classes.counts[k]
    for i in range(len(words)):
        left = _count_of(counts, words[i], k) - shares[i]
        if left < 0:
            return False
        word = counts.words[words[i]]
        if not _can_fill(word.documents - 1, word.n_cells - (left == 0)):
            return False
        count_left -= shares[i]
    return _can_fill(counts.classes.documents[k] - 1, min(count_left, 1))


@inline_kernel
def _fit_shares(counts: Counts, words: Array, shares: Array, k: int) -> None:
    """Take no more than a cell has, and all of it if only this document or rounding can be left."""
    for i in range(len(words)):
        has = _count_of(counts, words[i], k)
        is_last = has and min(counts.words[words[i]].documents, counts.classes.documents[k]) == 1
        if is_last or has - shares[i] <= 2 + (shares[i] >> 20):
            shares[i] = has


@kernel
def _can_fill(documents: int, cells: int) -> bool:
    return documents >= cells and (documents == 0) == (cells == 0)


@inline_kernel
def _remove_document(counts: Counts, words: Array, shares: Array, k: int) -> None:
    """Undo `add_document`."""
    cells, classes, totals = counts.pool.cells, counts.classes, counts.totals[0]
    for i in range(len(words)):
        if shares[i] == 0:
            continue
        word = counts.words[words[i]]
        at = find_cell(cells, word, k)
        cells[at].count -= shares[i]
        classes.counts[k] -= shares[i]
        if cells[at].count == 0:
            delete_cell(cells, word, at)
            totals.n_cells -= 1
        word.documents = max(word.documents - 1, 1) if word.n_cells else 0
        if word.n_cells == 0:
            word.accumulator = 0.0
            totals.n_words -= 1
    left = max(classes.documents[k] - 1, 1) if classes.counts[k] else 0
    totals.documents -= classes.documents[k] - left
    classes.documents[k] = left
    cache_class(classes, k, counts.a, counts.b)
