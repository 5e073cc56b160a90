"""Decides which predictions are answers, and scores each when its label comes."""

from itertools import compress
from operator import eq, not_

from streamborn.answers.drift import DriftDetector
from streamborn.answers.fairness import Sample
from streamborn.answers.feedback import RECENT, LateLabel
from streamborn.answers.novelty import NoveltyWatch
from streamborn.answers.policy import AnswerPolicy
from streamborn.answers.stats import RunStats
from streamborn.documents.answers import is_audited, weight_of
from streamborn.plugins import Label, Prediction
from streamborn.state.checkpoint import ScorerState


class PredictionScorer:
    """A run's thresholds and counts and, given a checkpoint's state, its drift detector."""

    def __init__(self, policy: AnswerPolicy, saved: ScorerState | None) -> None:
        self.policy = policy
        self.stats = RunStats()
        self.counted_up_to = saved.counted_up_to if saved else None  # as it was restored
        share = policy.answers.unknown_share
        self._novelty = NoveltyWatch(share) if share else None
        self._drift = DriftDetector(saved.drift, saved.labels) if saved else None

    def state(self) -> ScorerState:
        errors, labels = self._drift.state() if self._drift else ("", [])
        feedback = self.stats.feedback
        counted_up_to = feedback.counted_up_to if feedback else None
        return ScorerState(self.policy.evidence(), errors, labels, counted_up_to)

    def decide(self, predictions: list[Prediction], labels: list[Label | None]) -> list[Prediction]:
        """Apply the thresholds to new predictions, and score those that came with a label."""
        ranks = [each.familiarity for each in predictions] if self._novelty else ()
        predictions = self.policy.decide(predictions, labels)
        reasons = [each.reason for each in predictions]
        if self._novelty:
            self.stats.unknown += reasons.count("unknown")
            self._novelty.observe([r for r, rank in zip(reasons, ranks, strict=True) if rank])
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
        are_right = _are_right(predictions, labels)
        self.stats.score(are_right, _are_answered(predictions), is_fair=not feedback)
        counted = feedback.note_labels(late) if feedback else late
        if feedback and feedback.sample is Sample.AUDITED:
            self._observe_audit(counted)
            return
        predictions, labels = _apart(counted)
        self.policy.observe(predictions, labels)
        self._watch_for_drift(_are_right(predictions, labels), labels)

    def _observe_audit(self, late: list[LateLabel]) -> None:
        """The drift detector takes no weights, so it sees only the audit's even sample."""
        share = self.policy.answers.audited_share
        weighed = []
        audited = []
        for each in late:
            is_in_audit = is_audited(each.id, share)
            weight = weight_of(each.id, each.prediction, share)
            if weight:
                weighed.append((each.prediction, each.label, weight, is_in_audit))
            if is_in_audit:
                audited.append(each)
        self.policy.observe_audited(weighed)
        predictions, labels = _apart(audited)
        self._watch_for_drift(_are_right(predictions, labels), labels)

    def _score(self, predictions: list[Prediction], labels: list[Label]) -> None:
        are_right = _are_right(predictions, labels)
        self.stats.score(are_right, _are_answered(predictions))
        self._watch_for_drift(are_right, labels)

    def _watch_for_drift(self, are_right: list[bool], labels: list[Label]) -> None:
        if self._drift:
            self.stats.drifts += self._drift.observe(list(map(not_, are_right)), labels)


def _apart(late: list[LateLabel]) -> tuple[list[Prediction], list[Label]]:
    return [each.prediction for each in late], [each.label for each in late]


def _are_right(predictions: list[Prediction], labels: list[Label]) -> list[bool]:
    return list(map(eq, [each.label for each in predictions], labels))


def _are_answered(predictions: list[Prediction]) -> list[bool]:
    return [each.reason is None for each in predictions]
