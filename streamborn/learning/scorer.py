"""Decides which predictions are answers, and scores each when its label comes."""

from collections.abc import Mapping
from itertools import compress
from operator import eq, not_
from typing import Any

from streamborn.learning.drift import DriftDetector
from streamborn.learning.policy import AnswerPolicy
from streamborn.learning.stats import RunStats
from streamborn.plugins import Prediction


class PredictionScorer:
    """A run's thresholds and counts and, given a checkpoint's state, its drift detector."""

    def __init__(self, policy: AnswerPolicy, state: Mapping[str, Any] | None = None) -> None:
        self.stats, self.policy = RunStats(), policy
        self._drift = None if state is None else DriftDetector(state)

    def state(self) -> dict[str, Any]:
        drift = self._drift.state() if self._drift else {}
        return {"threshold": self.policy.evidence(), **drift}

    def decide(self, predictions: list[Prediction], labels: list[str | None]) -> list[Prediction]:
        """Apply the thresholds to new predictions, and score those that came with a label."""
        predictions = self.policy.decide(predictions, labels)
        reasons = [each.reason for each in predictions]
        self.stats.unanswered += len(reasons) - reasons.count(None)
        self.stats.unsure += reasons.count("unsure")
        self._score(list(compress(predictions, labels)), list(filter(None, labels)))
        return predictions

    def score_late(self, predictions: list[Prediction], labels: list[str]) -> None:
        self.policy.observe(predictions, labels)
        self._score(predictions, labels)

    def _score(self, predictions: list[Prediction], labels: list[str]) -> None:
        are_right = list(map(eq, [each.label for each in predictions], labels))
        self.stats.score(are_right, [each.reason is None for each in predictions])
        if self._drift:
            self.stats.drifts += self._drift.observe(list(map(not_, are_right)), labels)
