"""Accuracy, macro F1, calibration and coverage, in memory that does not grow with the stream."""

from collections import Counter

from streamborn.plugins import Prediction

_CALIBRATION_BINS = 15


class Scores:
    def __init__(self) -> None:
        self._true: Counter[str] = Counter()
        self._guessed: Counter[str | None] = Counter()
        self._right: Counter[str] = Counter()
        self._answered = self._answered_right = 0
        self._overconfidence = [0.0] * _CALIBRATION_BINS  # confidence less correctness, summed

    def add(self, label: str, prediction: Prediction) -> None:
        right = prediction.label == label
        self._true[label] += 1
        self._guessed[prediction.label] += 1
        self._right[label] += right
        if prediction.reason is None:
            self._answered += 1
            self._answered_right += right
        bin_ = min(int(prediction.probability * _CALIBRATION_BINS), _CALIBRATION_BINS - 1)
        self._overconfidence[bin_] += prediction.probability - right

    def summary(self) -> dict[str, float]:
        documents = self._true.total()
        classes = [label for label in self._true + self._guessed if label is not None]
        f1 = [2 * self._right[k] / (self._true[k] + self._guessed[k]) for k in classes]
        return {
            "documents": documents,
            "accuracy": self._right.total() / documents,
            "macro_f1": sum(f1) / len(f1),
            "calibration_error": sum(map(abs, self._overconfidence)) / documents,
            "coverage": self._answered / documents,
            "answered_accuracy": self._answered_right / max(self._answered, 1),
        }
