"""How the hybrid allows for labels that come in bursts, as in a file that is sorted by label.

There the last few labels give the next one away, and a plain gradient would credit that to the
words. So the gradient alone, and never a prediction, sees the classes' recent shares:

    r[k] = ln(recent[k] / prior[k] + 0.01),        g = w (softmax(z + rho r) - onehot(y))

rho is learned too. It stays near 0 on a shuffled stream, and at 1 this is Bayes' rule for a shift
in the prior.
"""

import math

from streamborn.engines.born.counts import Counts
from streamborn.engines.born.document import Gathered
from streamborn.kernels.arithmetic import dot, exp, log, normalize
from streamborn.kernels.jit import inline_kernel

RECENT_FLOOR = 0.01
RHO_RATE = 1.0
RHO_START = 1.0
BURST_DAMPING = 2.0

_LEAST_RECENT = 1e-20  # less is 0, so that no share becomes subnormal


@inline_kernel
def takes_step(counts: Counts, label: int) -> bool:
    """A class's first run teaches only the counts.

    Its steps would all favour it, and the earlier classes may never come back to answer them.
    """
    totals = counts.totals[0]
    return bool(counts.multi_label or label < totals.n_classes - totals.first_run)


@inline_kernel
def log_loss_gradient(counts: Counts, document: Gathered, label: int, weight: float) -> None:
    """Fill in the document's gradient, and step rho."""
    gradient, ratios, totals = document.gradient, document.class_spare, counts.totals[0]
    classes, n, rho = counts.classes, totals.documents, totals.rho
    for k in range(len(ratios)):
        ratios[k] = log(classes.recent[k] * n / classes.documents[k] + RECENT_FLOOR)
    for k in range(len(ratios)):
        gradient[k] = document.probabilities[k] * exp(rho * ratios[k])
    normalize(gradient)
    gradient[label] -= 1.0
    for k in range(len(ratios)):
        gradient[k] *= weight

    along_ratios = dot(gradient, ratios)
    totals.rho_accumulator += along_ratios * along_ratios
    rho -= RHO_RATE * along_ratios / math.sqrt(RHO_START + totals.rho_accumulator)
    totals.rho = min(max(rho, 0.0), 1.0)


@inline_kernel
def damping(counts: Counts, label: int) -> float:
    """What a document adds to the squared gradient in its words' accumulators.

    Within a burst the gradient is near 0. Without this, common words would keep their first, long
    steps, and take them all at the start of the next burst.
    """
    rho = counts.totals[0].rho
    return float(BURST_DAMPING * rho * rho * counts.classes.recent[label])


@inline_kernel
def note_label(counts: Counts, label: int) -> None:
    """Let the recent shares halve with each document, before it is counted."""
    recent, totals = counts.classes.recent, counts.totals[0]
    for k in range(len(recent)):
        recent[k] = 0.5 * recent[k] if recent[k] > _LEAST_RECENT else 0.0
    recent[label] += 0.5
    totals.first_run = not takes_step(counts, label)
