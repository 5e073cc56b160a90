"""Cuts each document's probabilities down to those that the answers need."""

from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streamborn.documents.labels import classes_of, label_of
from streamborn.plugins import NO_TAG, Distributions, Label, Prediction

PLAUSIBLE = 0.01  # with several labels, a class below this is as good as ruled out


class Wanted(NamedTuple):
    """The probabilities of so many best classes, of these ones, and of the true ones."""

    top: int = 1
    classes: Collection[str] = ()


def rank(
    found: Distributions, labels: Sequence[Label | None], wanted: Wanted, multi_label: bool
) -> list[Prediction]:
    """Give each prediction its probabilities, the likeliest first."""
    predictions, names, rows, n_classes = found
    columns = {name: k for k, name in enumerate(names)}
    is_wanted = rows >= PLAUSIBLE if multi_label else np.zeros(rows.shape, bool)
    is_wanted[:, [columns[name] for name in wanted.classes if name in columns]] = True
    if names and wanted.top <= 1:
        is_wanted[np.arange(len(rows)), rows.argmax(1)] = True
    elif names:
        top = wanted.top
        if NO_TAG in columns:  # which is never suggested
            top += 1
        is_wanted[np.arange(len(rows)), np.argsort(-rows, 1, "stable")[:, :top].T] = True
    true = [
        (d, columns[k]) for d, each in enumerate(labels) for k in classes_of(each) if k in columns
    ]
    is_wanted[tuple(np.array(true, np.int64).reshape(-1, 2).T)] = True
    is_wanted &= np.arange(len(names)) < n_classes[:, None]

    documents, classes = np.nonzero(is_wanted)
    shares = rows[documents, classes]
    order = np.lexsort((-shares, documents))
    ordered_names = map(names.__getitem__, classes[order].tolist())
    pairs = list(zip(ordered_names, shares[order].tolist(), strict=True))
    bounds = pairwise(np.searchsorted(documents, np.arange(len(rows) + 1)).tolist())
    tables = [dict(pairs[start:stop]) for start, stop in bounds]
    if multi_label:
        return list(map(_likely_set, predictions, tables))
    return [
        Prediction(each.label, each.probability, each.reason, table, each.familiarity)
        for each, table in zip(predictions, tables, strict=True)
    ]


def likeliest(prediction: Prediction, n: int) -> list[tuple[str, float]]:
    shares = (prediction.probabilities or {}).items()
    return [(name, share) for name, share in shares if name != NO_TAG][:n]


def _likely_set(best: Prediction, probabilities: Mapping[str, float]) -> Prediction:
    if best.label is None:
        return best._replace(probabilities=probabilities)
    chosen = [name for name, share in probabilities.items() if share > 0.5]
    answer = set_of(chosen or classes_of(best.label), probabilities)
    return answer._replace(reason=best.reason, familiarity=best.familiarity)


def set_of(chosen: Sequence[str], probabilities: Mapping[str, float]) -> Prediction:
    """Its probability is that of being just right. No true class that is implausible counts."""
    label = label_of(chosen)
    sureness = 1.0
    for name, share in probabilities.items():
        if name == NO_TAG and label != NO_TAG:  # a chosen tag's share has ruled that out
            continue
        if name in chosen:
            sureness *= share
        elif share >= PLAUSIBLE:
            sureness *= 1 - share
    return Prediction(label, sureness, None, probabilities)
