"""Chooses the documents that are worth encoding, from what the words made of them."""

from collections.abc import Iterator
from typing import ClassVar, NamedTuple

import numpy as np

from streamborn.engines.dense.part import Part, Table
from streamborn.engines.tasks import NO_CLASS, answer_sets
from streamborn.kernels.arrays import Array
from streamborn.plugins import Batch

_YOUNG = 8  # a class is, until it has learned so many vectors
# Ranks of the words' familiarity. Below the higher one, a tenth of the usual doubt is enough.
_UNFAMILIAR = 0.05
_LESS_FAMILIAR = 0.35
_LESS_DOUBT = 0.1


class Verdicts(NamedTuple):
    """By document: how sure the words were, its true classes, and whether they missed those."""

    sureness: Array
    classes: list[list[int]]
    is_wrong: Array

    @staticmethod
    def of(tasks: Array, probabilities: Array, targets: Array) -> "Verdicts":
        if not len(targets):
            classes = [[] if k == NO_CLASS else [k] for k in tasks["k"].tolist()]
            return Verdicts(tasks["probability"], classes, tasks["best"] != tasks["k"])
        answered = answer_sets(probabilities)
        sureness = np.where(answered, probabilities, 1 - probabilities).min(1, initial=1)
        classes = [np.flatnonzero(row).tolist() for row in targets]
        return Verdicts(sureness, classes, (answered != targets).any(1))


class Choice(NamedTuple):
    """What is to be done with the vector of document `d`."""

    d: int
    classes: list[int]  # of its labels
    answers: bool  # through the pool. No label decides this.
    corrects: bool  # the pool, by a step
    keeps: bool  # it, in the class means and the memory
    is_sorted: bool  # its label has had a long run, and never came before that
    last_class: int
    elapsed: int  # documents learned since the last one that was kept, this one included


class Cascade(Part):
    """It goes by counts of documents, so it can choose for a whole batch before any is encoded."""

    prefix = "cascade_"
    tables: ClassVar = {
        "kept": Table(np.int64, ("classes",), adds=True),
        "runs": Table(np.int64, ("classes",), adds=True),  # of its label, with no other in between
        "last_class": Table(np.int64),
        "elapsed": Table(np.int64),
    }
    kept: Array
    runs: Array
    last_class: Array
    elapsed: Array

    def __init__(self, encode_below: float) -> None:
        super().__init__()
        self._bound = encode_below if encode_below < 1 else np.inf

    def choose(
        self, batch: Batch | None, tasks: Array, has_features: Array, verdicts: Verdicts
    ) -> Iterator[Choice]:
        """A class's first run gives its label away, so all of that is kept, and takes no step."""
        in_doubt = self._in_doubt(tasks, verdicts.sureness).tolist()
        guesses = tasks["best"].tolist()
        weights = tasks["weight"].tolist()
        is_name = batch is not None and batch.are_class_names
        for d in np.flatnonzero(has_features).tolist():
            best = guesses[d]
            last = self.last_class.item()
            classes = verdicts.classes[d] if weights[d] else []
            answers = best != NO_CLASS and not is_name and (in_doubt[d] or self.kept[best] < _YOUNG)
            corrects = keeps = is_sorted = False
            if classes:
                k = classes[-1]
                self.runs[k] += k != last or not self.runs[k]
                self.last_class[0] = k
                self.elapsed[0] = self.elapsed[0] + 1
                corrects = answers and self.runs[k] > 1
                keeps = answers or is_name or verdicts.is_wrong[d] or self.runs[k] == 1
                is_sorted = self.runs[k] == 1 and self.kept[k] >= _YOUNG
            if batch and (answers or keeps):
                elapsed = self.elapsed.item()
                yield Choice(d, classes, answers, corrects, keeps, is_sorted, last, elapsed)
                if keeps:
                    self.kept[classes] += 1
                    self.elapsed[0] = 0

    def _in_doubt(self, tasks: Array, sureness: Array) -> Array:
        """The words can be sure of a text that is of no class, which only its vector would show."""
        in_doubt: Array = (sureness < self._bound) | ~tasks["any_known"]
        if self._bound > 0:
            higher_bound = 1 - (1 - min(self._bound, 1)) * _LESS_DOUBT
            in_doubt |= (tasks["rank"] < _LESS_FAMILIAR) & (sureness < higher_bound)
            in_doubt |= tasks["rank"] < _UNFAMILIAR
        return in_doubt

    def regroup(self, groups: Array, weights: Array) -> None:
        super().regroup(groups, weights)
        self.last_class[0] = 0
