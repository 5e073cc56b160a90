"""Chooses the documents that are worth encoding, from what the words made of them."""

from collections.abc import Iterator, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from streamborn.documents.vectors import ClassName
from streamborn.engines.dense.part import Part, Table
from streamborn.engines.tasks import NO_CLASS
from streamborn.kernels.arrays import Array

_YOUNG = 8  # a class is, until it has learned so many vectors


class Choice(NamedTuple):
    """What is to be done with the vector of document `d`."""

    d: int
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
        "kept": Table(np.int64, ("classes",)),
        "runs": Table(np.int64, ("classes",)),  # of its label, with no other in between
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

    def choose(self, texts: Sequence[str], tasks: Array, has_features: Array) -> Iterator[Choice]:
        """A class's first run gives its label away, so all of that is kept, and takes no step."""
        in_doubt = ((tasks["probability"] < self._bound) | ~tasks["any_known"]).tolist()
        classes = np.where(tasks["weight"] > 0, tasks["k"], NO_CLASS).tolist()
        guesses = tasks["best"].tolist()
        for d in np.flatnonzero(has_features).tolist():
            best, k, last = guesses[d], classes[d], self.last_class.item()
            is_name = bool(texts) and isinstance(texts[d], ClassName)
            answers = best != NO_CLASS and not is_name and (in_doubt[d] or self.kept[best] < _YOUNG)
            corrects = keeps = is_sorted = False
            if k != NO_CLASS:
                self.runs[k] += k != last or not self.runs[k]
                self.last_class[0], self.elapsed[0] = k, self.elapsed[0] + 1
                corrects = answers and self.runs[k] > 1
                keeps = answers or is_name or best != k or self.runs[k] == 1
                is_sorted = self.runs[k] == 1 and self.kept[k] >= _YOUNG
            if texts and (answers or keeps):
                yield Choice(d, answers, corrects, keeps, is_sorted, last, self.elapsed.item())
                if keeps:
                    self.kept[k], self.elapsed[0] = self.kept[k] + 1, 0

    def remove_class(self, k: int) -> None:
        super().remove_class(k)
        self.last_class[0] = 0
