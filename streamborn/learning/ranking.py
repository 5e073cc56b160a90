"""Cuts each document's probabilities down to those that the answers need."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streamborn.documents.answers import ranked
from streamborn.documents.labels import label_set, members
from streamborn.kernels.arrays import Array
from streamborn.plugins import Prediction

PLAUSIBLE = 0.01  # with several labels, a class below this is as good as ruled out


class Wanted(NamedTuple):
    """The probabilities of so many best classes, of these ones, and of the true ones."""

    top: int = 1
    classes: Collection[str] = ()


class Distributions(NamedTuple):
    """A batch's predictions. Row `d` has the probabilities of the first `n_classes[d]` names."""

    predictions: Sequence[Prediction]
    names: Sequence[str]
    rows: Array
    n_classes: Array


def rank(
    found: Distributions, labels: Sequence[str | None], wanted: Wanted, is_set: bool
) -> list[Prediction]:
    predictions, names, rows, n_classes = found
    places, every = {name: k for k, name in enumerate(names)}, np.arange(len(rows))
    is_wanted = rows >= PLAUSIBLE if is_set else np.zeros(rows.shape, bool)
    is_wanted[:, [places[name] for name in wanted.classes if name in places]] = True
    if names:
        best = (
            rows.argmax(1) if wanted.top <= 1 else np.argsort(-rows, 1, "stable")[:, : wanted.top]
        )
        is_wanted[every, best.T] = True
    true = [(d, places[k]) for d, each in enumerate(labels) for k in members(each) if k in places]
    is_wanted[tuple(np.array(true, np.int64).reshape(-1, 2).T)] = True

    documents, classes = np.nonzero(is_wanted & (np.arange(len(names)) < n_classes[:, None]))
    order = np.lexsort((-(shares := rows[documents, classes]), documents))
    pairs = list(
        zip(map(names.__getitem__, classes[order].tolist()), shares[order].tolist(), strict=True)
    )
    bounds = pairwise(np.searchsorted(documents, np.arange(len(rows) + 1)).tolist())
    tables = [dict(pairs[start:stop]) for start, stop in bounds]
    if is_set:
        predictions = list(map(_likely_set, predictions, tables))
    return [ranked(each, table, is_set) for each, table in zip(predictions, tables, strict=True)]


def _likely_set(best: Prediction, probabilities: dict[str, float]) -> Prediction:
    if best.label is None:
        return best
    chosen = [name for name, share in probabilities.items() if share > 0.5] or [best.label]
    return set_of(chosen, probabilities)._replace(reason=best.reason)


def set_of(chosen: Sequence[str], probabilities: dict[str, float]) -> Prediction:
    """Its probability is that of being just right. No true class that is implausible counts."""
    sureness = 1.0
    for name, share in probabilities.items():
        sureness *= share if name in chosen else 1 - share if share >= PLAUSIBLE else 1
    return Prediction(label_set(chosen), sureness)
