"""The hybrid with several labels for a document: a sigmoid for each class, and no softmax.

    p[k] = sigmoid(tau ln(A[k] / max A + 0.01) + beta[k] + sum_j D[j, k] s[j])

A document takes one step, and is then counted once for each of its classes.
"""

import math
from typing import Any

from streamborn.engines.born.correction import (
    WORD_RATE,
    WORD_START,
    sphere_point,
    step_classes,
    step_words,
)
from streamborn.engines.born.counts import Counts
from streamborn.engines.born.document import Gathered
from streamborn.engines.born.scoring import inverse_document_frequencies
from streamborn.kernels.arithmetic import exp
from streamborn.kernels.jit import Array, inline_kernel, pasted_kernel

BIAS_RATE = 1.0
_LARGEST_LOGIT = 700.0


@inline_kernel
def sigmoids(logits: Array) -> None:
    for k in range(len(logits)):
        logits[k] = 1.0 / (1.0 + exp(min(-logits[k], _LARGEST_LOGIT)))


@pasted_kernel
def correct_several(
    counts: Counts, document: Gathered, task: Any, answered: Array, targets: Array, use_idf: bool
) -> None:
    """Do the hybrid's part of learning, before the document is counted for the class `task.k`."""
    own = task.weight * (answered[task.k] - 1.0) if task.k < task.n_classes else 0.0
    if task.is_further or not task.n_classes:
        # Its words' first counts in this class get the share of the step that they missed.
        inverse_document_frequencies(counts, document, use_idf)
        sphere_point(document.values, document.idf, document.point)
        for i in range(len(document.words)):
            spread = math.sqrt(WORD_START + counts.words[document.words[i]].accumulator)
            document.new_corrections[i] = 0.0 - own * WORD_RATE * document.point[i] / spread
    else:
        for k in range(len(document.gradient)):
            document.gradient[k] = task.weight * (document.probabilities[k] - targets[k])
        step_classes(counts, document, BIAS_RATE)
        step_words(counts, document, own, 0.0)


@inline_kernel
def move_to_next_label(task: Any, targets: Array) -> bool:
    for k in range(task.k + 1, len(targets)):
        if targets[k]:
            task.k, task.is_further = k, True
            return True
    return False
