"""Born's rule: from counts to amplitudes and probabilities.

    q[j, k] = P[j, k] / (N[k]^b (sum_k P[j, k])^(1 - b))
    A[k]    = sum_j H[j]^h q[j, k]^a x[j]^a,        p[k] ~ A[k]^(1/a)

One document changes N, and with it every entropy weight H. So H is never stored: it is computed
for the words that are being scored.
"""

import math

from streamborn._jit import Array, inline_kernel, kernel
from streamborn.born.arithmetic import log, power, raise_to
from streamborn.born.counts import UNIT, Counts

# Below this, H is rounding noise, which a small h would blow up.
_ZERO_ENTROPY_WEIGHT = 1e-13


@inline_kernel
def is_known(counts: Counts, j: int) -> bool:
    return bool(j >= 0 and counts.words[j].n_cells > 0)


@kernel
def inverse_document_frequencies(counts: Counts, words: Array, use_idf: bool, idf: Array) -> None:
    """idf = 1 + ln((1 + n) / (1 + df))"""
    log_documents = log(1.0 + counts.totals[0].documents)
    for i in range(len(words)):
        log_df = counts.words[words[i]].log_documents if words[i] >= 0 else 0.0
        idf[i] = 1.0 + max(0.0, log_documents - log_df) if use_idf else 1.0


@kernel
def entropy_weights(counts: Counts, words: Array, weights: Array, totals: Array) -> None:
    """H = 1 + sum_k r ln r / ln K, where r is q normalised over the classes.

    With S = sum_k q and T = sum_k q ln q, that is 1 + (T / S - ln S) / ln K.
    """
    for i in range(len(words)):
        totals[i], weights[i] = _entropy_sums(counts, words[i])
    per_log_classes = 1.0 / log(max(counts.totals[0].n_classes, 2))
    for i in range(len(words)):
        weight = 1.0 + (weights[i] / totals[i] - log(totals[i])) * per_log_classes
        weights[i] = weight if weight > _ZERO_ENTROPY_WEIGHT else 0.0


@inline_kernel
def _entropy_sums(counts: Counts, j: int) -> tuple[float, float]:
    """S and T. Any factor that all classes share cancels, so q is taken as P N^-b."""
    if j < 0 or counts.words[j].n_cells <= 1:
        return 1.0, 0.0
    word, total, weighted_logs = counts.words[j], 0.0, 0.0
    for at in range(word.run, word.run + word.n_cells):
        cell, row = counts.cells[at], counts.classes[counts.cells[at].k]
        q = cell.count * row.scale
        total += q
        weighted_logs += q * (cell.log + row.log_scale)
    return total * UNIT, weighted_logs * UNIT


@kernel
def word_factors(counts: Counts, words: Array, factors: Array, spare: Array) -> None:
    """H^h (sum_k P)^(a (b - 1)): the part of the weight H^h q^a that no class changes."""
    entropy_weights(counts, words, factors, spare)
    raise_to(factors, counts.h)
    if counts.b == 1.0:
        return
    for i in range(len(words)):
        if is_known(counts, words[i]):
            word, total = counts.words[words[i]], 0.0
            for at in range(word.run, word.run + word.n_cells):
                total += counts.cells[at].count
            factors[i] *= math.pow(total * UNIT, counts.a * (counts.b - 1.0))


@kernel
def word_weights(
    counts: Counts, words: Array, values: Array, idf: Array, weights: Array, spare: Array
) -> None:
    """Each word's factor times x^a, where x = t idf^2."""
    word_factors(counts, words, weights, spare)
    for i in range(len(words)):
        spare[i] = values[i] * idf[i] * idf[i]
    raise_to(spare, counts.a)
    for i in range(len(words)):
        weights[i] *= spare[i]


@kernel
def born_amplitudes(counts: Counts, words: Array, weights: Array, amplitudes: Array) -> bool:
    """A = N^-ab sum_j weight P^a. Return whether any word is known."""
    for k in range(len(amplitudes)):
        amplitudes[k] = 0.0
    any_known = False
    for i in range(len(words)):
        if is_known(counts, words[i]):
            word, weight, any_known = counts.words[words[i]], weights[i], True
            for at in range(word.run, word.run + word.n_cells):
                amplitudes[counts.cells[at].k] += weight * counts.cells[at].power
    for k in range(len(amplitudes)):
        amplitudes[k] *= counts.classes[k].power_scale
    return any_known


@kernel
def born_probabilities(counts: Counts, amplitudes: Array, probabilities: Array) -> None:
    """p ~ A^(1/a), or the prior N / sum(N) when every amplitude is zero."""
    largest = amplitudes[argmax(amplitudes)]
    for k in range(len(amplitudes)):
        if largest > 0.0:
            probabilities[k] = power(amplitudes[k] / largest, 1.0 / counts.a)
        else:
            probabilities[k] = counts.classes[k].count
    normalize(probabilities)


@kernel
def argmax(values: Array) -> int:
    """Ties go to the earliest class."""
    best = 0
    for k in range(1, len(values)):
        if values[k] > values[best]:
            best = k
    return best


@kernel
def normalize(values: Array) -> None:
    total = 0.0
    for k in range(len(values)):
        total += values[k]
    for k in range(len(values)):
        values[k] /= total
