"""Which words speak for a class, in the whole model and in one document."""

import math

import numpy as np

from streamborn._jit import Array, entry_kernel, kernel
from streamborn.born.correction import AMPLITUDE_FLOOR
from streamborn.born.counts import NO_CELL, Counts, find_cell, power
from streamborn.born.document import Scratch, look_up, make_scratch
from streamborn.born.scoring import word_factor
from streamborn.born.stream import Mode, score
from streamborn.text.bags import Bags
from streamborn.text.vocabulary import Vocabulary


@entry_kernel
def global_weights(counts: Counts, n_words: int, k: int) -> Array:
    """H^h q^a for every word."""
    weights = np.zeros(n_words)
    for j in range(n_words):
        if (at := find_cell(counts, j, k)) != NO_CELL:
            weights[j] = _weight(counts, j, at)
    return weights


@entry_kernel
def local_weights(vocabulary: Vocabulary, counts: Counts, bags: Bags, mode: Mode, k: int) -> Array:
    """What each term of the first document adds to the amplitude, or to the hybrid's logit."""
    weights = np.zeros(bags.bounds[1])
    scratch = make_scratch(len(weights), len(counts.classes))
    _fill_local_weights(vocabulary, counts, bags, mode, k, scratch, weights)
    return weights


@kernel
def _fill_local_weights(
    vocabulary: Vocabulary,
    counts: Counts,
    bags: Bags,
    mode: Mode,
    k: int,
    scratch: Scratch,
    weights: Array,
) -> None:
    document = look_up(vocabulary, counts, bags.limbs, bags.terms[: len(weights)], scratch)
    score(counts, document, mode)
    for i in range(len(weights)):
        j, term = document.words[i], document.terms[i]
        if (at := find_cell(counts, j, k)) == NO_CELL:
            continue
        t = document.values[i] if mode.hybrid else bags.terms[term].value
        weight = _weight(counts, j, at) * power(t * document.idf[i] ** 2, counts.a)
        if mode.hybrid:
            # The words share what the amplitude adds to the logit as they share the amplitude.
            added = counts.totals[0].tau * (document.logs[k] - math.log(AMPLITUDE_FLOOR))
            share = weight / document.amplitudes[k] if weight else 0.0
            weight = share * added + counts.cells[at].correction * document.point[i]
        weights[term] = weight


@kernel
def _weight(counts: Counts, j: int, at: int) -> float:
    cell, log_classes = counts.cells[at], math.log(counts.totals[0].n_classes)
    q_to_the_a: float = cell.power * counts.classes[cell.k].power_scale
    return word_factor(counts, j, log_classes) * q_to_the_a
