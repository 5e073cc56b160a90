"""Accuracy, macro F1, calibration and coverage, in memory that does not grow with the stream."""

from collections import Counter
from itertools import islice
from typing import NamedTuple

from streamborn.documents.answers import Answers
from streamborn.documents.labels import classes_of, tags_of
from streamborn.plugins import Label, Prediction

CALIBRATION_BINS = 15


class ClassScores(NamedTuple):
    """How a model did on one class."""

    documents: int
    guessed: int
    right: int
    rejected: int  # records with this label that were left out

    @property
    def precision(self) -> float | None:
        return self.right / self.guessed if self.guessed else None

    @property
    def recall(self) -> float | None:
        return self.right / self.documents if self.documents else None

    @property
    def f1(self) -> float:
        return 2 * self.right / max(self.documents + self.guessed, 1)


class Scores:
    """How a model did on labelled documents."""

    def __init__(self, multi_label: bool, answers: Answers | None = None) -> None:
        """With a class's target or a least probability, each class is scored by its answers."""
        self._top = answers.top if answers else 0
        self._counts_guesses = not (answers and (answers.classes or answers.min_probability))
        self._true: Counter[str] = Counter()
        self._guessed: Counter[str] = Counter()
        self._right: Counter[str] = Counter()
        self.documents = self._exact = self._in_top = self._answered = self._answered_right = 0
        self._rejected_by_class: Counter[str] = Counter()
        self.rejected = 0
        self.has_sets = multi_label
        self._overconfidence = [0.0] * CALIBRATION_BINS  # confidence less correctness, summed

    def add(self, label: Label, prediction: Prediction) -> None:
        right = prediction.label == label
        true = tags_of(label)
        self.documents += 1
        self._exact += right
        for name in true:
            self._true[name] += 1
        if self._counts_guesses or not prediction.reason:
            for name in tags_of(prediction.label):
                self._guessed[name] += 1
                self._right[name] += name in true
        if prediction.reason is None:
            self._answered += 1
            self._answered_right += right
        if prediction.probabilities:
            best = islice(prediction.probabilities, self._top)
            self._in_top += not set(best).isdisjoint(classes_of(label))
        bin_ = min(int(prediction.probability * CALIBRATION_BINS), CALIBRATION_BINS - 1)
        self._overconfidence[bin_] += prediction.probability - right

    def add_reject(self, label: Label | None) -> None:
        self.rejected += 1
        self._rejected_by_class.update(tags_of(label))

    def accuracy(self) -> float:
        """With several labels, a document is right only if its whole set is."""
        return self._exact / max(self.documents, 1)

    def by_class(self) -> dict[str, ClassScores]:
        """The classes that documents have, largest first, and then the guessed or rejected."""
        labels = [label for label, _ in self._true.most_common()]
        labels += [*self._guessed, *self._rejected_by_class]
        counts = self._true, self._guessed, self._right, self._rejected_by_class
        return {label: ClassScores(*(each[label] for each in counts)) for label in labels}

    def summary(self) -> dict[str, float]:
        documents = self.documents
        pairs = self._true.total() + self._guessed.total()
        f1 = [each.f1 for each in self.by_class().values() if each.documents or each.guessed]
        summary: dict[str, float] = {"documents": documents}
        if self.rejected:
            summary["rejected"] = self.rejected
        summary["accuracy"] = self.accuracy()
        if self._top:
            summary["top_accuracy"] = self._in_top / documents
        if self.has_sets:
            summary["micro_f1"] = 2 * self._right.total() / max(pairs, 1)
        return summary | {
            "macro_f1": sum(f1) / max(len(f1), 1),
            "calibration_error": sum(map(abs, self._overconfidence)) / documents,
            "coverage": self._answered / documents,
            "answered_accuracy": self._answered_right / max(self._answered, 1),
        }
