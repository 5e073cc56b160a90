"""What a report shows of one model, in memory that does not grow with the stream."""

import heapq
from collections import Counter
from itertools import accumulate
from typing import NamedTuple

from streamborn.answers.scores import CALIBRATION_BINS
from streamborn.plugins import Label, Prediction

Point = tuple[float, float]

_CURVE_POINTS = 40
_FIRST_STEP = 10  # documents
_BINS = 20 * CALIBRATION_BINS
_MISTAKES = 10
_LONGEST_TEXT = 20_000
_FEWEST_ANSWERS = 10  # a share of fewer is noise


class Mistake(NamedTuple):
    """A wrong guess. The surest sorts last."""

    probability: float
    number: int
    text: str
    label: Label
    guess: Label


class LearningCurve:
    """Accuracy over each stretch of the stream. Stretches double as the stream grows."""

    def __init__(self) -> None:
        self._step = _FIRST_STEP
        self._documents = 0
        self._right: list[int] = []

    def add(self, is_right: bool) -> None:
        if self._documents == self._step * len(self._right):
            if len(self._right) == _CURVE_POINTS:
                self._right = list(map(sum, zip(self._right[::2], self._right[1::2], strict=True)))
                self._step *= 2
            self._right.append(0)
        self._documents += 1
        self._right[-1] += is_right

    def points(self) -> list[Point]:
        whole = self._right[: self._documents // self._step]
        if not whole:
            return [(self._documents, sum(self._right) / max(self._documents, 1))]
        return [(n * self._step, right / self._step) for n, right in enumerate(whole, 1)]


class Details:
    """One model's curves, confusions and surest mistakes."""

    def __init__(self, multi_label: bool) -> None:
        self._multi_label = multi_label
        self.curve = LearningCurve()
        self.confusions: Counter[tuple[Label, Label]] = Counter()  # by label and guess
        self._documents = 0
        self._bins = [[0, 0, 0.0] for _ in range(_BINS)]  # guesses, right ones, probabilities
        self._mistakes: list[Mistake] = []

    def add(self, text: str, label: Label, prediction: Prediction) -> None:
        self._documents += 1
        guess = prediction.label
        probability = prediction.probability
        if guess is not None and not self._multi_label:
            self.confusions[label, guess] += 1
        if guess is None or prediction.reason == "no_known_words":
            return
        bin_ = self._bins[min(int(probability * _BINS), _BINS - 1)]
        bin_[0] += 1
        bin_[1] += guess == label
        bin_[2] += probability
        if guess != label:
            mistake = Mistake(probability, self._documents, text[:_LONGEST_TEXT], label, guess)
            keep = heapq.heappush if len(self._mistakes) < _MISTAKES else heapq.heappushpop
            keep(self._mistakes, mistake)

    def mistakes(self) -> list[Mistake]:
        return sorted(self._mistakes, reverse=True)

    def calibration(self) -> list[Point]:
        """Give the mean probability and the accuracy of each bin."""
        size = _BINS // CALIBRATION_BINS
        points = []
        for start in range(0, _BINS, size):
            guesses, right, probabilities = map(
                sum, zip(*self._bins[start : start + size], strict=True)
            )
            if guesses >= min(_FEWEST_ANSWERS, 1 + self._documents // 100):
                points.append((probabilities / guesses, right / guesses))
        return points

    def precision_by_coverage(self) -> list[Point]:
        used = [bin_ for bin_ in reversed(self._bins) if bin_[0]]
        answers = accumulate(bin_[0] for bin_ in used)
        right = accumulate(bin_[1] for bin_ in used)
        fewest = min(_FEWEST_ANSWERS, self._documents // 10)
        return [
            (n / self._documents, r / n) for n, r in zip(answers, right, strict=True) if n >= fewest
        ]
