"""Born's rule: from counts to amplitudes and probabilities.

    q[j, k] = P[j, k] / (N[k]^b (sum_k P[j, k])^(1 - b))
    A[k]    = sum_j H[j]^h q[j, k]^a x[j]^a,        p[k] ~ A[k]^(1/a)

One document changes N, and with it every entropy weight H. So H is never stored: it is computed
for the words that are being scored.
"""

from streamborn.engines.born.counts import UNIT, Counts, Rows
from streamborn.engines.born.document import Gathered
from streamborn.engines.born.rows import ROOTS, entropy_sums, weighted_sum
from streamborn.kernels.arithmetic import log, maximum, normalize, raise_to, take_logs
from streamborn.kernels.jit import Array, inline_kernel, kernel

# Below this, H is rounding noise, which a small h would blow up.
_ZERO_ENTROPY_WEIGHT = 1e-13
# A row's float32 caches give H to about 1e-6. One below this is worked out from the counts.
_LEAST_ROW_WEIGHT = 1e-3
_SMALLEST_WEIGHT = 1e-300


@inline_kernel
def inverse_document_frequencies(counts: Counts, document: Gathered, use_idf: bool) -> None:
    """idf = 1 + ln((1 + n) / (1 + df))"""
    frequencies, idf = document.frequencies, document.idf
    log_documents = log(1.0 + counts.totals[0].documents)
    for i in range(len(idf)):
        idf[i] = 1.0 + max(0.0, log_documents - log(1.0 + frequencies[i])) if use_idf else 1.0


@inline_kernel
def entropy_weights(counts: Counts, document: Gathered) -> None:
    """H = 1 + sum_k r ln r / ln K, where r is q normalised over the classes.

    With S = sum_k q and T = sum_k q ln q, that is 1 + (T / S - ln S) / ln K. Any factor that all
    classes share cancels, so q is taken as P N^-b.
    """
    sums, weights, scales = document.spare, document.weights, counts.classes.scales
    log_sums = weights  # each gives way to its word's H
    for i in range(len(document.rows), len(sums)):
        sums[i] = log_sums[i] = 0.0
    logs = document.cell_spare
    for c in range(len(logs)):
        logs[c] = document.counts[c] * scales[document.classes[c]]
    take_logs(logs)
    for c in range(len(logs)):
        q = document.counts[c] * scales[document.classes[c]]
        sums[document.owners[c]] += q
        log_sums[document.owners[c]] += q * logs[c]
    entropy_sums(counts.rows, document.starts, counts.classes, sums, log_sums)

    per_log_classes = 1.0 / log(max(counts.totals[0].n_classes, 2))
    for i in range(len(weights)):
        weights[i] = _entropy_weight(sums[i], log_sums[i], per_log_classes)
    for i in range(len(document.rows)):
        if weights[i] < _LEAST_ROW_WEIGHT:
            weights[i] = _exact_entropy_weight(
                counts.rows, document.rows[i], scales, per_log_classes
            )


@inline_kernel
def _entropy_weight(s: float, t: float, per_log_classes: float) -> float:
    """An unknown word's 0 / 0 fails the comparison."""
    weight = 1.0 + (t / s - log(s)) * per_log_classes
    return weight if weight > _ZERO_ENTROPY_WEIGHT else 0.0


@kernel
def _exact_entropy_weight(rows: Rows, row: int, scales: Array, per_log_classes: float) -> float:
    s = t = 0.0
    for k in range(rows.width):
        q = rows.counts[k, row] * UNIT * scales[k]
        if q:
            s, t = s + q, t + q * log(q)
    return _entropy_weight(s, t, per_log_classes)


@inline_kernel
def word_weights(counts: Counts, document: Gathered) -> None:
    """H^h x^a, where x = t idf^2."""
    weights, x, idf = document.weights, document.spare, document.idf
    raise_to(weights, counts.h)
    for i in range(len(weights)):
        x[i] = document.values[i] * idf[i] * idf[i]
    raise_to(x, counts.a)
    for i in range(len(weights)):
        weights[i] *= x[i]


@inline_kernel
def weigh_by_totals(counts: Counts, document: Gathered) -> None:
    """Multiply each weight by (sum_k P)^(a (b - 1)), the rest of what no class changes."""
    totals, rows = document.spare, counts.rows
    for i in range(len(totals)):
        totals[i] = 0.0
    for k in range(len(document.amplitudes)):
        for i in range(len(document.rows)):
            totals[i] += rows.counts[k, document.rows[i]] * UNIT
    for c in range(len(document.owners)):
        totals[document.owners[c]] += document.counts[c]
    raise_to(totals, counts.a * (counts.b - 1.0))
    for i in range(len(totals)):
        document.weights[i] *= totals[i]


@inline_kernel
def born_amplitudes(counts: Counts, document: Gathered) -> None:
    """A = N^-ab sum_j weight P^a"""
    amplitudes, powers = document.amplitudes, document.cell_spare
    for c in range(len(powers)):
        powers[c] = document.counts[c]
    raise_to(powers, counts.a)
    sum_over_words(counts.rows, document, document.weights, ROOTS, powers, amplitudes)
    for k in range(len(amplitudes)):
        amplitudes[k] *= counts.classes.power_scales[k]


@inline_kernel
def sum_over_words(
    rows: Rows, document: Gathered, weights: Array, plane: int, of_cells: Array, sums: Array
) -> None:
    """sums[k] = sum_j weights[j] X[j, k], where rows have X in a plane, and cells in `of_cells`."""
    # Dividing by the largest keeps any weights within the range of a float32.
    largest = maximum(weights[: len(document.rows)], _SMALLEST_WEIGHT)
    factor = 1.0 / largest
    for i in range(len(document.rows)):
        document.row_weights[i] = weights[i] * factor
    weighted_sum(rows, document.starts, plane, document.row_weights, document.lanes)
    for k in range(len(sums)):
        sums[k] = document.lanes[k] * largest
    for c in range(len(of_cells)):
        sums[document.classes[c]] += weights[document.owners[c]] * of_cells[c]


@inline_kernel
def born_probabilities(counts: Counts, document: Gathered) -> None:
    """p ~ A^(1/a), or the prior N / sum(N) when every amplitude is zero."""
    amplitudes, probabilities = document.amplitudes, document.probabilities
    largest = maximum(amplitudes, 0.0)
    if largest > 0.0:
        for k in range(len(amplitudes)):
            probabilities[k] = amplitudes[k] / largest
        raise_to(probabilities, 1.0 / counts.a)
    else:
        for k in range(len(amplitudes)):
            probabilities[k] = counts.classes.counts[k]
    normalize(probabilities)
