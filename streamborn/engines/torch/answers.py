"""From the scores of the documents between two steps to their predictions, on the host."""

import numpy as np

from streamborn.engines.tasks import NO_CLASS
from streamborn.kernels.jit import Array

_INFINITE = 1e30  # stands in, since a document with no known word may have only -inf


def answer(tasks: Array, learns: Array, logits: Array | None, class_weights: Array) -> Array:
    """Fill in the tasks, and return the probabilities. A document sees the classes before it."""
    taught = np.where(learns, tasks["k"], NO_CLASS)
    is_blank = ~tasks["any_known"]
    seen = np.maximum.accumulate(np.concatenate([[len(class_weights)], taught + 1]))[:-1]
    shares = np.zeros((len(tasks), max(seen[-1], 1)))
    if logits is not None:  # a class that is only queued gets nothing
        logits = np.nan_to_num(logits, nan=-_INFINITE, neginf=-_INFINITE, posinf=_INFINITE)
        shares[:, : logits.shape[1]] = np.exp(logits - logits.max(1, keepdims=True))
    if is_blank.any():
        added = np.zeros_like(shares)  # to the prior, just before each document
        added[0, : len(class_weights)] = class_weights
        earlier = np.flatnonzero(learns[:-1])
        added[earlier + 1, taught[earlier]] = tasks["weight"][earlier]
        shares[is_blank] = added.cumsum(0)[is_blank]
    shares /= np.maximum(shares.sum(1, keepdims=True), np.finfo(float).smallest_subnormal)

    tasks["best"] = np.where(seen, shares.argmax(1), NO_CLASS)
    tasks["probability"] = shares.max(1)
    tasks["n_classes"] = seen
    return shares
