"""How sure a model must be to answer, if its answers are to have a given precision."""

import math
from collections.abc import Iterable

import numpy as np

from streamborn.plugins import Prediction

_WINDOW = 2000  # labelled predictions
_UPDATE_EVERY = 25

Evidence = dict[str, list[float]]
"""The probabilities of recent labelled predictions, each negated if it was wrong."""

Feedback = tuple[Prediction, str | None]
"""A prediction and its true label, if that has come."""


class Threshold:
    """The lowest probability above which the recent predictions have met the target.

    With no target it only gathers the evidence, for whoever later starts from the model.
    """

    def __init__(self, target: float | None, evidence: Evidence | None = None) -> None:
        self.target = target
        self._window = list(evidence["window"]) if evidence else []
        self._fresh = list(evidence["fresh"]) if evidence else []
        self.value = self._lowest_that_meets_target()

    def evidence(self) -> Evidence:
        return {"window": self._window, "fresh": list(self._fresh)}

    def decide(
        self, predictions: list[Prediction], feedback: Iterable[Feedback]
    ) -> list[Prediction]:
        """Mark each prediction that falls short as unsure, and after each take in one feedback."""
        if self.target is None:
            self.observe(feedback)
            return predictions
        decided = []
        for prediction, pair in zip(predictions, feedback, strict=True):
            is_unsure = prediction.reason is None and prediction.probability < self.value
            decided.append(prediction._replace(reason="unsure") if is_unsure else prediction)
            self.observe([pair])
        return decided

    def observe(self, feedback: Iterable[Feedback]) -> None:
        self._fresh += [
            probability if guess == label else -probability
            for (guess, probability, reason), label in feedback
            if label is not None and reason in (None, "unsure")
        ]
        if due := len(self._fresh) - len(self._fresh) % _UPDATE_EVERY:
            self._window = (self._window + self._fresh[:due])[-_WINDOW:]
            self._fresh, self.value = self._fresh[due:], self._lowest_that_meets_target()

    def _lowest_that_meets_target(self) -> float:
        if self.target is None:
            return 0.0
        window = np.array(self._window)
        window = window[np.argsort(-abs(window))]
        probabilities, answered = abs(window), np.arange(1, len(window) + 1)
        meets = np.cumsum(window > 0) >= self.target * answered
        meets &= answered >= min(1 / (1 - self.target), _WINDOW / 2)  # fewer would prove nothing
        meets[:-1] &= probabilities[:-1] > probabilities[1:]  # no threshold splits a tie
        return float(probabilities[meets][-1]) if meets.any() else math.inf
