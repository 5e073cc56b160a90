"""Decides which predictions are answers, and scores each when its label comes."""

from collections.abc import Mapping
from itertools import compress
from operator import eq, not_
from typing import Any

from streamborn.documents.answers import is_audited, weight_of
from streamborn.learning.drift import DriftDetector
from streamborn.learning.feedback import RECENT, Sample
from streamborn.learning.policy import AnswerPolicy
from streamborn.learning.stats import RunStats
from streamborn.plugins import Prediction
from streamborn.storage.ledger_rows import Entry


class PredictionScorer:
    """A run's thresholds and counts and, given a checkpoint's state, its drift detector."""

    def __init__(self, policy: AnswerPolicy, state: Mapping[str, Any] | None = None) -> None:
        self.stats, self.policy = RunStats(), policy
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

    def score_late(self, entries: list[Entry], labels: list[str]) -> None:
        """Score first labels that came apart from their documents, as far as they are fair."""
        predictions = [each.prediction for each in entries]
        if not (feedback := self.stats.feedback):
            self.policy.observe(predictions, labels)
            self._score(predictions, labels)
            return
        if not entries:
            return
        numbers = [each.number for each in entries]
        feedback.note_labels(list(zip(numbers, predictions, labels, strict=True)))
        self.stats.score(_are_right(predictions, labels), _are_answered(predictions), is_fair=False)
        if feedback.sample is Sample.ALL:
            self.policy.observe(predictions, labels)
            self._watch_for_drift(predictions, labels)
        elif feedback.sample is Sample.AUDITED:
            self._observe_audit(entries, labels)

    def _observe_audit(self, entries: list[Entry], labels: list[str]) -> None:
        """The drift detector takes no weights, so it sees only the audit's even sample."""
        audit = self.policy.answers.audit or 0
        weighed = [
            (entry.prediction, label, weight, is_audited(entry.id, audit))
            for entry, label in zip(entries, labels, strict=True)
            if (weight := weight_of(entry.id, entry.prediction, audit))
        ]
        self.policy.observe_audited(weighed)
        audited = [each for each in weighed if each[3]]
        self._watch_for_drift([each[0] for each in audited], [each[1] for each in audited])

    def _score(self, predictions: list[Prediction], labels: list[str]) -> None:
        self.stats.score(_are_right(predictions, labels), _are_answered(predictions))
        self._watch_for_drift(predictions, labels)

    def _watch_for_drift(self, predictions: list[Prediction], labels: list[str]) -> None:
        if self._drift:
            errors = list(map(not_, _are_right(predictions, labels)))
            self.stats.drifts += self._drift.observe(errors, labels)


def _are_right(predictions: list[Prediction], labels: list[str]) -> list[bool]:
    return list(map(eq, [each.label for each in predictions], labels))


def _are_answered(predictions: list[Prediction]) -> list[bool]:
    return [each.reason is None for each in predictions]
