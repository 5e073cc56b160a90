"""Several shuffled passes over labelled documents, which are held in memory for that."""

from collections.abc import Iterator, Sequence
from itertools import islice

from streamborn.storage.learner import Learner


class Epochs:
    def __init__(self, learner: Learner, count: int) -> None:
        learner.model.epochs(learner.estimator, [], [])  # refuses now a type that has none
        self._learner, self._count = learner, count
        self._texts: list[str] = []
        self._labels: list[str] = []

    def collect(self, texts: Sequence[str], labels: Sequence[str | None]) -> None:
        for text, label in zip(texts, labels, strict=True):
            if label is not None:
                self._texts.append(text)
                self._labels.append(label)

    def run(self) -> Iterator[float]:
        """Yield the fraction done after each pass."""
        passes = self._learner.model.epochs(self._learner.estimator, self._texts, self._labels)
        for done, _ in enumerate(islice(passes, self._count), 1):
            yield done / self._count
