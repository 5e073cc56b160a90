"""The loop over documents: look up, score, answer, learn."""

from typing import NamedTuple

from streamborn._jit import Array, entry_kernel, fixed_types, kernel
from streamborn._tasks import NO_CLASS
from streamborn.born.correction import (
    adagrad_step,
    corrected_probabilities,
    log_amplitudes,
    log_loss_gradient,
    sphere_point,
)
from streamborn.born.counts import (
    Counts,
    add_document,
    cells_needed,
    fixed_point_shares,
)
from streamborn.born.decay import advance_clock, boost, needs_rescaling
from streamborn.born.document import Document, Scratch, lay_out, look_up
from streamborn.born.scoring import (
    argmax,
    born_amplitudes,
    born_probabilities,
    inverse_document_frequencies,
    word_weights,
)
from streamborn.text.bags import Bags
from streamborn.text.vocabulary import UNKNOWN, Vocabulary, add_word, has_room_for

NEEDS_UPKEEP = -1


class Mode(NamedTuple):
    hybrid: bool
    use_idf: bool
    predict: bool
    scored: bool  # the scratch still holds the only document, as predicting it left it


@fixed_types
@entry_kernel
def run_tasks(
    vocabulary: Vocabulary,
    counts: Counts,
    bags: Bags,
    tasks: Array,
    mode: Mode,
    probabilities: Array,
    scratch: Scratch,
    first: int,
) -> tuple[int, int]:
    """Predict and learn the documents from `first` on, filling any rows of `probabilities`.

    Return where it stopped, and why: `NEEDS_UPKEEP`, or how many cells the next document may need.
    """
    for d in range(first, len(tasks)):
        task, terms = tasks[d], bags.terms[bags.bounds[d] : bags.bounds[d + 1]]
        n_classes = counts.totals[0].n_classes
        document = lay_out(scratch, len(terms), n_classes)
        if not mode.scored:
            look_up(vocabulary, counts, bags.limbs, terms, document)
        learns = task.k != NO_CLASS and task.weight > 0.0 and len(terms) > 0
        if learns:
            needed = cells_needed(counts, document.words)
            if not _has_room(vocabulary, counts, terms, task.k, needed):
                return d, needed

        corrects = mode.hybrid and learns and task.k < n_classes
        task.best, task.n_classes = NO_CLASS, n_classes
        if n_classes and (mode.predict or corrects) and not mode.scored:
            task.any_known = score(counts, document, mode)
            task.best = argmax(document.probabilities)
            task.probability = document.probabilities[task.best]
            for k in range(n_classes if len(probabilities) else 0):
                probabilities[d, k] = document.probabilities[k]

        if learns:
            _add_new_words(vocabulary, bags.limbs, terms, document)
            _learn(counts, document, task.k, task.weight, corrects)
            if needs_rescaling(counts) or _has_too_many_words(counts):
                return d + 1, NEEDS_UPKEEP
    return len(tasks), 0


@kernel
def _has_room(vocabulary: Vocabulary, counts: Counts, terms: Array, k: int, cells: int) -> bool:
    return bool(
        has_room_for(vocabulary, len(terms), terms[len(terms) - 1].stop - terms[0].start)
        and vocabulary.size[0] + len(terms) <= len(counts.words)
        and counts.totals[0].n_cells + cells <= len(counts.cells)
        and k < len(counts.classes)
    )


@kernel
def _has_too_many_words(counts: Counts) -> bool:
    totals = counts.totals[0]  # each class keeps a word, so a smaller cap could not be met
    return bool(totals.n_words > max(totals.most_words, 4 * totals.n_classes))


@kernel
def score(counts: Counts, document: Document, mode: Mode) -> bool:
    """Fill in the document up to its probabilities. Return whether any of its words is known."""
    words, amplitudes = document.words, document.amplitudes
    inverse_document_frequencies(counts, words, mode.use_idf, document.idf)
    word_weights(
        counts, words, document.values, document.idf, document.weights, document.spare.first
    )
    any_known = born_amplitudes(counts, words, document.weights, amplitudes)
    if mode.hybrid:
        log_amplitudes(amplitudes, document.logs)
        sphere_point(document.values, document.idf, document.point)
        corrected_probabilities(
            counts, words, document.point, document.logs, document.probabilities
        )
    else:
        born_probabilities(counts, amplitudes, document.probabilities)
    return any_known


@kernel
def _add_new_words(vocabulary: Vocabulary, limbs: Array, terms: Array, document: Document) -> None:
    for i in range(len(terms)):
        if document.words[i] == UNKNOWN:
            term = terms[document.terms[i]]
            document.words[i] = add_word(vocabulary, limbs, term.start, term.stop, term.hash)


@kernel
def _learn(counts: Counts, document: Document, k: int, weight: float, corrects: bool) -> None:
    fixed_point_shares(document.values, weight * boost(counts, 0), document.shares)
    add_document(counts, document.words, document.shares, k, document.spare)
    if corrects:
        gradient = document.amplitudes  # which are no longer needed
        log_loss_gradient(document.probabilities, k, weight, gradient)
        adagrad_step(counts, document.words, document.point, document.logs, gradient)
    if counts.decay_rate:
        advance_clock(counts)
