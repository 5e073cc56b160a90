"""How familiar a document's words are: how far it overlaps its best class at all.

    f = A[k] / (sum_j x[j])^a  *  sum_{j in k} x[j] / sum_j x[j]  *  (p / (1 - p))^0.2

Here x = t idf^2 runs over all of its words, the unknown ones too. The first factor is Born's
amplitude before the classes are compared. The second is the share of words that the class has seen.
"""

import math

from streamborn.engines.born.counts import Counts
from streamborn.engines.born.document import Gathered
from streamborn.kernels.arithmetic import exp, log
from streamborn.kernels.jit import inline_kernel

_ODDS_POWER = 0.2
_LEAST_DOUBT = 1e-9
# `born` learns without scoring, so it scores only its first documents and then every so many.
_FIRST_SCORED = 2048
_SCORED_EVERY = 4


@inline_kernel
def word_familiarity(counts: Counts, document: Gathered, k: int) -> float:
    x, floats = document.spare, counts.rows.floats
    total = seen = 0.0
    for i in range(len(x)):
        x[i] = document.values[i] * document.idf[i] * document.idf[i]
        total += x[i]
    for i in range(len(document.starts)):
        seen += x[i] * (floats[document.starts[i] + k] > 0.0)
    for c in range(len(document.owners)):
        seen += x[document.owners[c]] * (document.classes[c] == k)
    if seen == 0.0:
        return 0.0
    length = math.sqrt(total) if counts.a == 0.5 else total**counts.a
    p = document.probabilities[k]
    odds = max(p, _LEAST_DOUBT) / max(1.0 - p, _LEAST_DOUBT)
    return float(document.amplitudes[k] / length * seen / total * exp(_ODDS_POWER * log(odds)))


@inline_kernel
def is_sampled(counts: Counts) -> bool:
    documents = counts.totals[0].documents
    return bool(documents < _FIRST_SCORED or documents % _SCORED_EVERY == 0)
