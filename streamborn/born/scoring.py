"""Born's rule: from counts to amplitudes and probabilities.

    q[j, k] = P[j, k] / (N[k]^b (sum_k P[j, k])^(1 - b))
    A[k]    = sum_j H[j]^h q[j, k]^a x[j]^a,        p[k] ~ A[k]^(1/a)

One document changes N, and with it every entropy weight H. So H is never stored: it is computed
for the words that are being scored.
"""

import math

from streamborn._jit import Array, kernel
from streamborn.born.counts import UNIT, Counts, power

# Below this, H is rounding noise, which a small h would blow up.
_ZERO_ENTROPY_WEIGHT = 1e-13


@kernel
def is_known(counts: Counts, j: int) -> bool:
    return bool(j >= 0 and counts.words[j].n_cells > 0)


@kernel
def inverse_document_frequencies(counts: Counts, words: Array, use_idf: bool, idf: Array) -> None:
    """idf = 1 + ln((1 + n) / (1 + df))"""
    log_documents = math.log(1.0 + counts.totals[0].documents)
    for i in range(len(words)):
        log_df = counts.words[words[i]].log_documents if words[i] >= 0 else 0.0
        idf[i] = 1.0 + max(0.0, log_documents - log_df) if use_idf else 1.0


@kernel
def entropy_weight(counts: Counts, j: int, log_classes: float) -> float:
    """H = 1 + sum_k r ln r / ln K, where r is q normalised over the classes."""
    word = counts.words[j]
    if word.n_cells == 1:
        return 1.0
    cells, classes = counts.cells[word.run : word.run + word.n_cells], counts.classes
    total = weighted_logs = 0.0
    for i in range(len(cells)):
        cell = cells[i]
        q = cell.count * classes[cell.k].scale
        total += q
        weighted_logs += q * (cell.log + classes[cell.k].log_scale)
    weight = 1.0 + (weighted_logs / total - math.log(total * UNIT)) / log_classes
    return weight if weight > _ZERO_ENTROPY_WEIGHT else 0.0


@kernel
def word_factor(counts: Counts, j: int, log_classes: float) -> float:
    """H^h (sum_k P)^(a (b - 1)): the part of the weight H^h q^a that no class changes."""
    factor = power(entropy_weight(counts, j, log_classes), counts.h)
    if counts.b != 1.0:
        word, total = counts.words[j], 0.0
        for at in range(word.run, word.run + word.n_cells):
            total += counts.cells[at].count
        factor *= math.pow(total * UNIT, counts.a * (counts.b - 1.0))
    return factor


@kernel
def born_amplitudes(
    counts: Counts, words: Array, values: Array, idf: Array, amplitudes: Array
) -> bool:
    """A, with x = t idf^2. Return whether any word is known."""
    for k in range(len(amplitudes)):
        amplitudes[k] = 0.0
    log_classes, any_known = math.log(len(amplitudes)), False
    for i in range(len(words)):
        if is_known(counts, words[i]):
            any_known = True
            x = values[i] * idf[i] * idf[i]
            weight = word_factor(counts, words[i], log_classes) * power(x, counts.a)
            word = counts.words[words[i]]
            cells = counts.cells[word.run : word.run + word.n_cells]
            for c in range(len(cells)):
                amplitudes[cells[c].k] += weight * cells[c].power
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
