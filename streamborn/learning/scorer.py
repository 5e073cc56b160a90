"""Decides which predictions are answers, and scores each when its label comes."""

from collections.abc import Mapping
from itertools import compress
from operator import eq, not_
from typing import Any

from streamborn.documents.answers import is_audited, weight_of
from streamborn.learning.drift import DriftDetector
from streamborn.learning.fairness import Sample
from streamborn.learning.feedback import RECENT, LateLabel
from streamborn.learning.policy import AnswerPolicy
from streamborn.learning.stats import RunStats
from streamborn.plugins import Prediction


class PredictionScorer:
    """A run's thresholds and counts and, given a checkpoint's state, its drift detector."""

    def __init__(self, policy: AnswerPolicy, state: Mapping[str, Any] | None = None) -> None:
        self.stats, self.policy = RunStats(), policy
        self.history: list[list[Any]] = list((state or {}).get("history", ()))  # see overview.py
        self.counted_up_to: int | None = (state or {}).get("counted_up_to")  # as it was restored
        self._drift = None if state is None else DriftDetector(state)

    def state(self) -> dict[str, Any]:
        drift = self._drift.state() if self._drift else {}
        history = {"history": list(self.history)} if self.history else {}
        feedback = self.stats.feedback
        counted = {"counted_up_to": feedback.counted_up_to} if feedback else {}
        return {"threshold": self.policy.evidence(), **drift, **history, **counted}

    def decide(self, predictions: list[Prediction], labels: list[str | None]) -> list[Prediction]:
        """Apply the thresholds to new predictions, and score those that came with a label."""
        predictions = self.policy.decide(predictions, labels)
        reasons = [each.reason for each in predictions]
        self.stats.unanswered += len(reasons) - reasons.count(None)
        self.stats.unsure += reasons.count("unsure")
        self.stats.note_answers([each is None for each in reasons[-RECENT:]])
        self._score(list(compress(predictions, labels)), list(filter(None, labels)))
        return predictions

    def score_late(self, late: list[LateLabel]) -> None:
        """Score first labels that came apart from their documents, as far as they are fair."""
        if not late:
            return
        predictions, labels = _apart(late)
        feedback = self.stats.feedback
        self.stats.score(_are_right(predictions, labels), _are_answered(predictions), not feedback)
        counted = feedback.note_labels(late) if feedback else late
        if feedback and feedback.sample is Sample.AUDITED:
            self._observe_audit(counted)
        else:
            self.policy.observe(*_apart(counted))
            self._watch_for_drift(*_apart(counted))

    def _observe_audit(self, late: list[LateLabel]) -> None:
        """The drift detector takes no weights, so it sees only the audit's even sample."""
        share = self.policy.answers.audited_share
        weighed = [
            (each.prediction, each.label, weight, is_audited(each.id, share))
            for each in late
            if (weight := weight_of(each.id, each.prediction, share))
        ]
        self.policy.observe_audited(weighed)
        self._watch_for_drift(*_apart([each for each in late if is_audited(each.id, share)]))

    def _score(self, predictions: list[Prediction], labels: list[str]) -> None:
        self.stats.score(_are_right(predictions, labels), _are_answered(predictions))
        self._watch_for_drift(predictions, labels)

    def _watch_for_drift(self, predictions: list[Prediction], labels: list[str]) -> None:
        if self._drift:
            errors = list(map(not_, _are_right(predictions, labels)))
            self.stats.drifts += self._drift.observe(errors, labels)


def _apart(late: list[LateLabel]) -> tuple[list[Prediction], list[str]]:
    return [each.prediction for each in late], [each.label for each in late]


def _are_right(predictions: list[Prediction], labels: list[str]) -> list[bool]:
    return list(map(eq, [each.label for each in predictions], labels))


def _are_answered(predictions: list[Prediction]) -> list[bool]:
    return [each.reason is None for each in predictions]
