"""The hybrid's logistic correction of Born's amplitudes, and its AdaGrad step.

    p = softmax(tau l[k] + beta[k] + sum_j D[j, k] s[j])

D exists only where a word has a cell, so it adds one float to each count.
"""

import math

from streamborn._jit import Array, kernel
from streamborn.born.arithmetic import log, raise_to
from streamborn.born.counts import Counts
from streamborn.born.scoring import argmax, normalize

AMPLITUDE_FLOOR = 0.01
INITIAL_TAU = 2.0

# Each parameter's rate, and where its accumulator starts.
TAU_RATE, TAU_START = 0.5, 1.0
BIAS_RATE, BIAS_START = 0.2, 1.0
WORD_RATE, WORD_START = 1.0, 0.01


@kernel
def log_amplitudes(amplitudes: Array, logs: Array) -> None:
    """l = ln(A / |A| + 0.01)"""
    largest, squares = amplitudes[argmax(amplitudes)], 0.0
    for k in range(len(amplitudes)):
        logs[k] = amplitudes[k] / largest if largest > 0.0 else 0.0
        squares += logs[k] * logs[k]
    inverse_norm = 1.0 / math.sqrt(max(squares, 1.0))
    for k in range(len(amplitudes)):
        logs[k] = log(logs[k] * inverse_norm + AMPLITUDE_FLOOR)


@kernel
def sphere_point(values: Array, idf: Array, point: Array) -> None:
    """s = sqrt(t idf / sum(t idf)), over known and unknown words alike."""
    for i in range(len(point)):
        point[i] = values[i] * idf[i]
    normalize(point)
    raise_to(point, 0.5)


@kernel
def corrected_probabilities(
    counts: Counts, words: Array, point: Array, logs: Array, probabilities: Array
) -> None:
    """p = softmax(tau l + beta + D s)"""
    logits = probabilities
    for k in range(len(logits)):
        logits[k] = counts.totals[0].tau * logs[k] + counts.classes[k].bias
    for i in range(len(words)):
        if words[i] >= 0:
            word, s = counts.words[words[i]], point[i]
            for at in range(word.run, word.run + word.n_cells):
                logits[counts.cells[at].k] += counts.cells[at].correction * s
    largest = logits[argmax(logits)]
    for k in range(len(logits)):
        probabilities[k] = math.exp(logits[k] - largest)
    normalize(probabilities)


@kernel
def log_loss_gradient(probabilities: Array, label: int, weight: float, gradient: Array) -> None:
    """g = w (p - onehot(y))"""
    for k in range(len(gradient)):
        gradient[k] = weight * (probabilities[k] - (k == label))


@kernel
def adagrad_step(counts: Counts, words: Array, point: Array, logs: Array, gradient: Array) -> None:
    """Step tau, beta and D. The document has been added, so its class has a cell in each word."""
    along_logs = squared_norm = 0.0
    for k in range(len(gradient)):
        g, row = gradient[k], counts.classes[k]
        along_logs += g * logs[k]
        squared_norm += g * g
        row.accumulator += g * g
        row.bias -= BIAS_RATE * g / math.sqrt(BIAS_START + row.accumulator)

    totals = counts.totals[0]
    totals.accumulator += along_logs * along_logs
    totals.tau -= TAU_RATE * along_logs / math.sqrt(TAU_START + totals.accumulator)

    for i in range(len(words)):
        word = counts.words[words[i]]
        word.accumulator += squared_norm * point[i] * point[i]
        step = WORD_RATE * point[i] / math.sqrt(WORD_START + word.accumulator)
        for at in range(word.run, word.run + word.n_cells):
            counts.cells[at].correction -= step * gradient[counts.cells[at].k]
