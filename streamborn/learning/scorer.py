"""Decides which predictions are answers, and scores each when its label comes."""

from collections.abc import Mapping, Sequence
from typing import Any

from streamborn.learning.abstention import Feedback, Threshold
from streamborn.learning.drift import DriftDetector
from streamborn.learning.stats import RunStats
from streamborn.plugins import Prediction


class PredictionScorer:
    """A run's threshold and counts and, given a checkpoint's state, its drift detector."""

    def __init__(self, threshold: Threshold, state: Mapping[str, Any] | None = None) -> None:
        self.stats, self.threshold = RunStats(), threshold
        self._drift = None if state is None else DriftDetector(state)

    def state(self) -> dict[str, Any]:
        drift = self._drift.state() if self._drift else {}
        return {"threshold": self.threshold.evidence(), **drift}

    def decide(self, predictions: list[Prediction], labels: list[str | None]) -> list[Prediction]:
        """Apply the threshold to new predictions, and score those that came with a label."""
        predictions = self.threshold.decide(predictions, zip(predictions, labels, strict=True))
        reasons = [each.reason for each in predictions]
        self.stats.unanswered += len(reasons) - reasons.count(None)
        self.stats.unsure += reasons.count("unsure")
        self._score([pair for pair in zip(predictions, labels, strict=True) if pair[1] is not None])
        return predictions

    def score_late(self, feedback: Sequence[Feedback]) -> None:
        self.threshold.observe(feedback)
        self._score(feedback)

    def _score(self, feedback: Sequence[tuple[Prediction, Any]]) -> None:
        are_right = [prediction.label == label for prediction, label in feedback]
        self.stats.score(are_right, [prediction.reason is None for prediction, _ in feedback])
        if self._drift:
            errors = [not each for each in are_right]
            self.stats.drifts += self._drift.observe(errors, [label for _, label in feedback])
