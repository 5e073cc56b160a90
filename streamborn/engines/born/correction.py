"""The hybrid's logistic correction of Born's amplitudes, and its AdaGrad step.

    p = softmax(tau l[k] + beta[k] + sum_j D[j, k] s[j])

D exists only where a word has a count, so it adds one float to each.
"""

import math

from streamborn.engines.born.counts import Classes, Counts
from streamborn.engines.born.document import Gathered
from streamborn.engines.born.rows import CORRECTIONS, step_corrections
from streamborn.engines.born.scoring import sum_over_words
from streamborn.kernels.arithmetic import dot, log, maximum, normalize, raise_to
from streamborn.kernels.jit import Array, inline_kernel, kernel

AMPLITUDE_FLOOR = 0.01
INITIAL_TAU = 2.0
PRIOR_WEIGHT = 0.25

# Each parameter's rate, and where its accumulator starts.
TAU_RATE = 0.5
TAU_START = 1.0
BIAS_RATE = 0.2
BIAS_START = 1.0
WORD_RATE = 1.0
WORD_START = 0.01

_LEAST_GRADIENT = 1e-20  # a smaller one could make a subnormal float32, which is slow


@kernel
def log_amplitudes(amplitudes: Array, logs: Array, by_largest: bool) -> None:
    """l = ln(A / |A| + 0.01), where |A| is the length or else the largest amplitude."""
    largest = maximum(amplitudes, 0.0) or 1.0
    for k in range(len(logs)):
        logs[k] = amplitudes[k] / largest
    inverse_norm = 1.0 if by_largest else 1.0 / math.sqrt(max(dot(logs, logs), 1.0))
    for k in range(len(logs)):
        logs[k] = log(logs[k] * inverse_norm + AMPLITUDE_FLOOR)


@kernel
def sphere_point(values: Array, idf: Array, point: Array) -> None:
    """s = sqrt(t idf / sum(t idf)), over known and unknown words alike."""
    for i in range(len(point)):
        point[i] = values[i] * idf[i]
    normalize(point)
    raise_to(point, 0.5)


@inline_kernel
def corrected_logits(counts: Counts, document: Gathered) -> None:
    """tau l + beta + D s, in the place of the probabilities"""
    logits, corrections, tau = document.probabilities, document.cell_spare, counts.totals[0].tau
    for c in range(len(corrections)):
        corrections[c] = counts.pool.cells[document.places[c]].correction
    sum_over_words(counts.rows, document, document.point, CORRECTIONS, corrections, logits)
    for k in range(len(logits)):
        logits[k] += tau * document.logs[k] + counts.classes.biases[k]


@inline_kernel
def follow_prior(classes: Classes, label: int) -> None:
    """Keep 0.25 ln(documents) within beta.

    Born's rule evens the classes out, and a sorted stream gives no steps that would undo that.
    """
    if classes.documents[label]:
        classes.biases[label] += PRIOR_WEIGHT * log(1.0 + 1.0 / classes.documents[label])


@inline_kernel
def step_classes(counts: Counts, document: Gathered, bias_rate: float) -> None:
    """Step tau and beta along the document's gradient."""
    gradient, classes, totals = document.gradient, counts.classes, counts.totals[0]
    along_logs = dot(gradient, document.logs)
    totals.tau_accumulator += along_logs * along_logs
    totals.tau -= TAU_RATE * along_logs / math.sqrt(TAU_START + totals.tau_accumulator)
    for k in range(len(gradient)):
        g = gradient[k]
        classes.accumulators[k] += g * g
        classes.biases[k] -= bias_rate * g / math.sqrt(BIAS_START + classes.accumulators[k])


@inline_kernel
def step_words(counts: Counts, document: Gathered, own: float, damping: float) -> None:
    """Step D, with one accumulator for each word. `own` is the slope of the document's class."""
    gradient, point, steps = document.gradient, document.point, document.spare
    squared_norm = dot(gradient, gradient) + damping
    for i in range(len(steps)):
        word = counts.words[document.words[i]]
        steps[i] = word.accumulator = word.accumulator + squared_norm * point[i] * point[i]
    for i in range(len(steps)):
        steps[i] = WORD_RATE * point[i] / math.sqrt(WORD_START + steps[i])
        document.new_corrections[i] = 0.0 - steps[i] * own

    for k in range(len(document.lanes)):
        document.lanes[k] = 0.0
    for k in range(len(gradient)):
        document.lanes[k] = gradient[k] if abs(gradient[k]) > _LEAST_GRADIENT else 0.0
    step_corrections(counts.rows, document.starts, steps, document.lanes)
    for c in range(len(document.places)):
        change = steps[document.owners[c]] * gradient[document.classes[c]]
        counts.pool.cells[document.places[c]].correction -= change
