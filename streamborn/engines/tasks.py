"""What an estimator asks of its engine for each document, and what comes of it."""

import numpy as np

from streamborn.kernels.arrays import Array

NO_CLASS = -1
NO_PROBABILITIES = np.zeros((0, 0))

TASK = np.dtype(
    [
        ("k", np.int64),  # the class to learn, or NO_CLASS
        ("weight", np.float64),
        ("best", np.int64),  # the predicted class, or NO_CLASS while there is none
        ("probability", np.float64),
        ("n_classes", np.int64),  # how many classes the prediction chose from
        ("any_known", np.bool_),
    ],
    align=True,
)


def single_task(k: int, weight: float) -> Array:
    task = np.zeros(1, TASK)
    task["k"], task["weight"] = k, weight
    return task
