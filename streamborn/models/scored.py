"""An engine's results for a batch, and the predictions that they stand for."""

from collections.abc import Hashable
from itertools import repeat
from typing import NamedTuple

import numpy as np

from streamborn.kernels.arrays import Array
from streamborn.models.classes import label_as_text
from streamborn.plugins import Distributions, Prediction

_REASONS = np.array(["untrained", "no_known_words", None], object)


class Scored(NamedTuple):
    """What an engine has made of some documents."""

    tasks: Array
    probabilities: Array
    classes: list[Hashable]


def predictions_of(scored: Scored) -> list[Prediction]:
    tasks = scored.tasks
    names = np.array([*map(label_as_text, scored.classes), None], object)  # NO_CLASS is -1
    is_trained = tasks["best"] >= 0
    labels = names[tasks["best"]].tolist()
    probabilities = np.where(is_trained, tasks["probability"], 0.0).tolist()
    reasons = _REASONS[is_trained * (1 + tasks["any_known"])].tolist()
    ranks = tasks["rank"].tolist()
    for d in np.flatnonzero(np.isnan(tasks["rank"])).tolist():
        ranks[d] = None
    return list(map(Prediction, labels, probabilities, reasons, repeat(None), ranks))


def distributions_of(scored: Scored) -> Distributions:
    names = list(map(label_as_text, scored.classes))
    n_classes = scored.tasks["n_classes"]
    return Distributions(predictions_of(scored), names, scored.probabilities, n_classes)
