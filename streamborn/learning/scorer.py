"""Decides which predictions are answers, and scores each when its label comes."""

from collections.abc import Mapping
from itertools import compress
from operator import eq, not_
from typing import Any

from streamborn.documents.answers import is_audited, weight_of
from streamborn.learning.drift import DriftDetector
from streamborn.learning.policy import AnswerPolicy
from streamborn.learning.stats import RECENT, RunStats, Sample
from streamborn.plugins import Prediction


class PredictionScorer:
    """A run's thresholds and counts and, given a checkpoint's state, its drift detector."""

    def __init__(self, policy: AnswerPolicy, state: Mapping[str, Any] | None = None) -> None:
        self.stats, self.policy = RunStats(), policy
        self.stats.sample = Sample() if policy.answers.audit else None
        self.history: list[list[Any]] = list((state or {}).get("history", ()))  # see overview.py
        self._drift = None if state is None else DriftDetector(state)

    def state(self) -> dict[str, Any]:
        drift = self._drift.state() if self._drift else {}
        history = {"history": list(self.history)} if self.history else {}
        return {"threshold": self.policy.evidence(), **drift, **history}

    def decide(self, predictions: list[Prediction], labels: list[str | None]) -> list[Prediction]:
        """Apply the thresholds to new predictions, and score those that came with a label."""
        predictions = self.policy.decide(predictions, labels)
        reasons = [each.reason for each in predictions]
        self.stats.unanswered += len(reasons) - reasons.count(None)
        self.stats.unsure += reasons.count("unsure")
        self.stats.note_answers([each is None for each in reasons[-RECENT:]])
        self._score(list(compress(predictions, labels)), list(filter(None, labels)))
        return predictions

    def score_late(self, predictions: list[Prediction], labels: list[str], ids: list[str]) -> None:
        if not (audit := self.policy.answers.audit):
            self.policy.observe(predictions, labels)
            self._score(predictions, labels)
            return
        feedback = [
            (prediction, label, weight, is_audited(id_, audit))
            for prediction, label, id_ in zip(predictions, labels, ids, strict=True)
            if (weight := weight_of(id_, prediction, audit))
        ]
        self.policy.observe_audited(feedback)
        predictions, labels, _, is_in_sample = (
            map(list, zip(*feedback, strict=True)) if feedback else ([], [], [], [])
        )
        self._score(predictions, labels, is_in_sample)

    def _score(
        self, predictions: list[Prediction], labels: list[str], is_in_sample: Any = None
    ) -> None:
        """The drift detector takes no weights, so under an audit it sees only an even sample."""
        are_right = list(map(eq, [each.label for each in predictions], labels))
        self.stats.score(are_right, [each.reason is None for each in predictions])
        if is_in_sample is not None:
            are_right, labels = (
                [*compress(are_right, is_in_sample)],
                [*compress(labels, is_in_sample)],
            )
        if self._drift:
            self.stats.drifts += self._drift.observe(list(map(not_, are_right)), labels)
