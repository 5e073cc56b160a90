"""The loop over documents: gather, score, answer, learn."""

from typing import NamedTuple

from streamborn.engines.born.bursts import damping, log_loss_gradient, note_label, takes_step
from streamborn.engines.born.correction import (
    BIAS_RATE,
    corrected_logits,
    follow_prior,
    log_amplitudes,
    sphere_point,
    step_classes,
    step_words,
)
from streamborn.engines.born.counting import add_document
from streamborn.engines.born.counts import Counts
from streamborn.engines.born.decay import advance_clock, boost
from streamborn.engines.born.document import (
    Gathered,
    Scratch,
    gather_cells,
    gather_words,
    lay_out,
    note_new_words,
    size_of,
)
from streamborn.engines.born.overlap import is_sampled, word_familiarity
from streamborn.engines.born.room import has_room
from streamborn.engines.born.scoring import (
    born_amplitudes,
    born_probabilities,
    entropy_weights,
    inverse_document_frequencies,
    weigh_by_totals,
    word_weights,
)
from streamborn.engines.born.several import correct_several, move_to_next_label, sigmoids
from streamborn.engines.tasks import NO_CLASS
from streamborn.kernels.arithmetic import argmax, softmax
from streamborn.kernels.jit import Array, entry_kernel, fixed_types, inline_kernel, pasted_kernel

# Why the loop stopped.
FINISHED, NEEDS_ROOM, NEEDS_WIDTH, NEEDS_UPKEEP = range(4)


class Numbered(NamedTuple):
    """Document `d` has `values` for the `words` from `bounds[d] - bounds[0]` on."""

    words: Array
    values: Array
    bounds: Array
    use_idf: bool


@fixed_types
@entry_kernel
def run_tasks(
    counts: Counts,
    scratch: Scratch,
    documents: Numbered,
    tasks: Array,
    probabilities: Array,
    targets: Array,
    first: int,
    first_to_answer: int,
    is_scored: bool,
) -> tuple[int, int, int]:
    """Do the tasks from `first` on, and fill any rows of `probabilities`.

    With `is_scored`, the scratch still holds the only document, as predicting it left it.

    Return the task at which it stopped, why, and that document's size.
    """
    bounds, d = documents.bounds, first
    while d < len(tasks):
        task, start, stop = tasks[d], bounds[d] - bounds[0], bounds[d + 1] - bounds[0]
        n_classes, words = counts.totals[0].n_classes, documents.words[start:stop]
        learns = task.k != NO_CLASS and task.weight > 0.0 and stop > start
        if len(words) > scratch.floats.shape[1]:
            return d, NEEDS_ROOM, len(words)
        if not is_scored:
            gather_words(counts, words, documents.values[start:stop], scratch)
        size = size_of(scratch)
        if size > scratch.floats.shape[1] or (learns and not has_room(counts, size)):
            return d, NEEDS_ROOM, size
        document = lay_out(scratch, n_classes, counts.rows.width)
        if is_scored:
            note_new_words(document, words)
        else:
            gather_cells(counts, document)

        answers = d >= first_to_answer and not task.is_further
        corrects = counts.hybrid and learns and takes_step(counts, task.k) and not task.is_further
        task.is_evidence = task.is_evidence and task.is_further
        measures = corrects if counts.hybrid else learns and is_sampled(counts)
        if n_classes and (answers or measures) and not is_scored:
            _score(counts, document, documents.use_idf)
            task.familiarity = word_familiarity(counts, document, argmax(document.probabilities))
        if answers:
            task.best, task.n_classes = NO_CLASS, n_classes
            if n_classes:
                task.best = argmax(document.probabilities)
                task.probability = document.probabilities[task.best]
                task.any_known = len(document.starts) + len(document.places) > 0
            for k in range(n_classes if len(probabilities) else 0):
                probabilities[d, k] = document.probabilities[k]

        if learns:
            if task.k >= counts.rows.width:
                return d, NEEDS_WIDTH, size
            if counts.multi_label:
                correct_several(
                    counts, document, task, probabilities[d], targets[d], documents.use_idf
                )
            else:
                _correct(counts, document, task.k, task.weight, corrects)
            weight, upcoming = task.weight * boost(counts, 0), documents.words[stop - 1 :]
            n_cells = counts.totals[0].n_cells
            add_document(counts, document, task.k, weight, upcoming)
            if not task.is_further:
                task.is_evidence = measures and task.k < n_classes
                task.is_repeat = counts.totals[0].n_cells == n_cells
            if counts.multi_label and move_to_next_label(task, targets[d]):
                continue
            if counts.decay_rate:
                advance_clock(counts)
            if _needs_compaction(counts):
                return d + 1, NEEDS_UPKEEP, size
        d += 1
    return len(tasks), FINISHED, 0


@inline_kernel
def _needs_compaction(counts: Counts) -> bool:
    totals = counts.totals[0]
    least = 4 * totals.n_classes  # each class keeps a word, so a smaller cap could not be met
    return bool(
        totals.doublings >= counts.most_doublings
        or totals.n_words > max(counts.most_words, least)
        or totals.n_cells > max(counts.most_cells, least)
    )


@pasted_kernel
def _score(counts: Counts, document: Gathered, use_idf: bool) -> None:
    inverse_document_frequencies(counts, document, use_idf)
    entropy_weights(counts, document)
    word_weights(counts, document)
    if counts.b != 1.0:
        weigh_by_totals(counts, document)
    born_amplitudes(counts, document)
    if counts.hybrid:
        log_amplitudes(document.amplitudes, document.logs, counts.multi_label)
        sphere_point(document.values, document.idf, document.point)
        corrected_logits(counts, document)
        if counts.multi_label:
            sigmoids(document.probabilities)
        else:
            softmax(document.probabilities)
    else:
        born_probabilities(counts, document)


@pasted_kernel
def _correct(counts: Counts, document: Gathered, k: int, weight: float, corrects: bool) -> None:
    """Do the hybrid's part of learning a document, which comes before counting it."""
    if corrects:
        log_loss_gradient(counts, document, k, weight)
        step_classes(counts, document, BIAS_RATE)
        step_words(counts, document, document.gradient[k], damping(counts, k))
    else:
        for i in range(len(document.words)):
            document.new_corrections[i] = 0.0
    if counts.hybrid:
        follow_prior(counts.classes, k)
        note_label(counts, k)
