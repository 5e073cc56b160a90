"""What an estimator asks of its engine for each document, and what comes of it."""

import numpy as np

from streamborn.kernels.arrays import Array

NO_CLASS = -1
NO_PROBABILITIES = np.zeros((0, 0))
NO_TARGETS = np.zeros((0, 0), np.bool_)  # with several labels, they say which a document has

TASK = np.dtype(
    [
        ("k", np.int64),  # the class to learn, or NO_CLASS
        ("weight", np.float64),
        ("best", np.int64),  # the predicted class, or NO_CLASS while there is none
        ("probability", np.float64),
        ("familiarity", np.float64),  # on the engine's own scale
        ("rank", np.float64),  # of that among recent labelled documents, or NaN if there are few
        ("n_classes", np.int64),  # how many classes the prediction chose from
        ("any_known", np.bool_),
        ("is_evidence", np.bool_),  # its familiarity shows what that of a known text is like
        ("is_repeat", np.bool_),  # or may be: its class had seen all of its words
        ("is_further", np.bool_),  # `k` has moved on to a further label of the document
    ],
    align=True,
)


def answer_sets(probabilities: Array) -> Array:
    """With several labels, every class over ½ is answered, and at least the best."""
    is_answered: Array = probabilities > 0.5
    if probabilities.size:
        best = probabilities.argmax(1)
        is_answered[np.arange(len(best)), best] = probabilities.any(1)
    return is_answered


def single_task(k: int, weight: float) -> Array:
    task = np.zeros(1, TASK)
    task["k"] = k
    task["weight"] = weight
    return task
