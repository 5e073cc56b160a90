"""Accuracy, macro F1, calibration and coverage, in memory that does not grow with the stream."""

from collections import Counter
from typing import NamedTuple

from streamborn.plugins import Prediction

CALIBRATION_BINS = 15


class ClassScores(NamedTuple):
    """How a model did on one class."""

    documents: int
    guessed: int
    right: int

    @property
    def precision(self) -> float | None:
        return self.right / self.guessed if self.guessed else None

    @property
    def recall(self) -> float | None:
        return self.right / self.documents if self.documents else None

    @property
    def f1(self) -> float:
        return 2 * self.right / (self.documents + self.guessed)


class Scores:
    """How a model did on labelled documents."""

    def __init__(self) -> None:
        self._true: Counter[str] = Counter()
        self._guessed: Counter[str | None] = Counter()
        self._right: Counter[str] = Counter()
        self._answered = self._answered_right = 0
        self._overconfidence = [0.0] * CALIBRATION_BINS  # confidence less correctness, summed

    def add(self, label: str, prediction: Prediction) -> None:
        right = prediction.label == label
        self._true[label] += 1
        self._guessed[prediction.label] += 1
        self._right[label] += right
        if prediction.reason is None:
            self._answered += 1
            self._answered_right += right
        bin_ = min(int(prediction.probability * CALIBRATION_BINS), CALIBRATION_BINS - 1)
        self._overconfidence[bin_] += prediction.probability - right

    def accuracy(self) -> float:
        return self._right.total() / self._true.total()

    def by_class(self) -> dict[str, ClassScores]:
        """The classes that documents have, largest first, and then those that were only guessed."""
        labels = [label for label, _ in self._true.most_common()]
        labels += [each for each in self._guessed if each is not None and each not in self._true]
        return {k: ClassScores(self._true[k], self._guessed[k], self._right[k]) for k in labels}

    def summary(self) -> dict[str, float]:
        documents = self._true.total()
        f1 = [each.f1 for each in self.by_class().values()]
        return {
            "documents": documents,
            "accuracy": self.accuracy(),
            "macro_f1": sum(f1) / len(f1),
            "calibration_error": sum(map(abs, self._overconfidence)) / documents,
            "coverage": self._answered / documents,
            "answered_accuracy": self._answered_right / max(self._answered, 1),
        }
