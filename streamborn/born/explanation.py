"""Which words speak for a class, in the whole model and in one document."""

import math

import numpy as np

from streamborn._jit import Array, allocating_kernel, entry_kernel, kernel
from streamborn.born.arithmetic import power
from streamborn.born.correction import AMPLITUDE_FLOOR
from streamborn.born.counts import NO_CELL, Counts, find_cell
from streamborn.born.document import Scratch, lay_out, look_up
from streamborn.born.scoring import word_factors
from streamborn.born.stream import Mode, score
from streamborn.text.bags import Bags
from streamborn.text.vocabulary import Vocabulary


@allocating_kernel
def global_weights(counts: Counts, n_words: int, k: int) -> Array:
    """H^h q^a for every word."""
    weights = np.empty(n_words)
    word_factors(counts, np.arange(n_words), weights, np.empty(n_words))
    for j in range(n_words):
        at = find_cell(counts, j, k)
        weights[j] *= 0.0 if at == NO_CELL else _class_factor(counts, at)
    return weights


@entry_kernel
def local_weights(
    vocabulary: Vocabulary,
    counts: Counts,
    bags: Bags,
    mode: Mode,
    k: int,
    scratch: Scratch,
    weights: Array,
) -> None:
    """What each term of the first document adds to the amplitude, or to the hybrid's logit."""
    document = lay_out(scratch, len(weights), counts.totals[0].n_classes)
    look_up(vocabulary, counts, bags.limbs, bags.terms[: len(weights)], document)
    score(counts, document, mode)
    for i in range(len(weights)):
        term, at = document.terms[i], find_cell(counts, document.words[i], k)
        if at == NO_CELL:
            continue
        weight = document.weights[i] * _class_factor(counts, at)
        if mode.hybrid:
            # The words share what the amplitude adds to the logit as they share the amplitude.
            added = counts.totals[0].tau * (document.logs[k] - math.log(AMPLITUDE_FLOOR))
            share = weight / document.amplitudes[k] if weight else 0.0
            weight = share * added + counts.cells[at].correction * document.point[i]
        elif weight:  # undo the scaling of the document's values
            weight *= power(bags.terms[term].value / document.values[i], counts.a)
        weights[term] = weight


@kernel
def _class_factor(counts: Counts, at: int) -> float:
    """P^a N^-ab"""
    return float(counts.cells[at].power * counts.classes[counts.cells[at].k].power_scale)
