"""Taking a document out of the counts again."""

from streamborn._jit import Array, entry_kernel, kernel
from streamborn.born.counts import (
    NO_CELL,
    Counts,
    cache_cell,
    cache_class,
    cache_word,
    find_cell,
    fixed_point_shares,
)
from streamborn.born.decay import boost
from streamborn.born.document import Scratch, lay_out, look_up
from streamborn.text.bags import Bags
from streamborn.text.vocabulary import Vocabulary


@entry_kernel
def forget_document(
    vocabulary: Vocabulary,
    counts: Counts,
    bags: Bags,
    k: int,
    weight: float,
    age: int,
    is_exact: bool,
    scratch: Scratch,
) -> tuple[bool, int]:
    """Remove the first document. Return whether that was done, and how many cells it emptied.

    Exact counts must hold it. From others it takes what is left of it, and stops at zero.
    """
    document = lay_out(scratch, bags.bounds[1], counts.totals[0].n_classes)
    look_up(vocabulary, counts, bags.limbs, bags.terms[: bags.bounds[1]], document)
    fixed_point_shares(document.values, weight * boost(counts, age), document.shares)
    if not is_exact:
        _fit_shares(counts, document.words, document.shares, k)
    elif not _holds_document(counts, document.words, document.shares, k):
        return False, 0
    return True, _remove_document(counts, document.words, document.shares, k)


@kernel
def _holds_document(counts: Counts, words: Array, shares: Array, k: int) -> bool:
    """Tell whether removing a document leaves counts that other documents could have made."""
    count_left = counts.classes[k].count
    for i in range(len(words)):
        at = find_cell(counts, words[i], k)
        if at == NO_CELL:
            return False
        word, left = counts.words[words[i]], counts.cells[at].count - shares[i]
        if left < 0 or not _can_fill(word.documents - 1, word.n_cells - (left == 0)):
            return False
        count_left -= shares[i]
    return _can_fill(counts.classes[k].documents - 1, min(count_left, 1))


@kernel
def _fit_shares(counts: Counts, words: Array, shares: Array, k: int) -> None:
    """Take no more than a cell has, and all of it if only this document or rounding can be left."""
    for i in range(len(words)):
        at = find_cell(counts, words[i], k)
        has = 0 if at == NO_CELL else counts.cells[at].count
        is_last = has and min(counts.words[words[i]].documents, counts.classes[k].documents) == 1
        if is_last or has - shares[i] <= 2 + (shares[i] >> 20):
            shares[i] = has


@kernel
def _can_fill(documents: int, cells: int) -> bool:
    return documents >= cells and (documents == 0) == (cells == 0)


@kernel
def _remove_document(counts: Counts, words: Array, shares: Array, k: int) -> int:
    """Undo `add_document`. Return how many cells that emptied."""
    emptied = 0
    for i in range(len(words)):
        if shares[i] == 0:
            continue
        word, at = counts.words[words[i]], find_cell(counts, words[i], k)
        counts.cells[at].count -= shares[i]
        counts.classes[k].count -= shares[i]
        if counts.cells[at].count:
            cache_cell(counts, at)
        else:
            word.n_cells -= 1
            for later in range(at, word.run + word.n_cells):
                counts.cells[later] = counts.cells[later + 1]
            emptied += 1
        word.documents = max(word.documents - 1, 1) if word.n_cells else 0
        cache_word(counts, words[i])
        if word.n_cells == 0:
            word.accumulator = 0.0
            counts.totals[0].n_words -= 1
    row = counts.classes[k]
    left = max(row.documents - 1, 1) if row.count else 0
    counts.totals[0].documents -= row.documents - left
    row.documents = left
    cache_class(counts, k)
    return emptied
