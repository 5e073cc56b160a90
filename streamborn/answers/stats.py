"""What has happened to the records so far."""

from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import compress

from streamborn.answers.fairness import Estimate
from streamborn.answers.feedback import RECENT, Feedback
from streamborn.state.checkpoint import Tally


@dataclass
class TeacherStats:
    """What a teacher has done in one run."""

    documents: int = 0  # that came with no label
    asked: int = 0  # of those, the ones that took a call
    answers: int = 0  # lines that it has answered, also from an earlier reply
    missed: int = 0  # lines that wanted its answer, and went out with none
    calls: int = 0  # with the retries
    tokens: int = 0
    sampled: int = 0  # answers about the random share
    agreed: int = 0  # those of them that were the model's own guess

    def share_asked(self) -> float | None:
        return _share(self.asked, self.documents)

    def agreement(self) -> float | None:
        return _share(self.agreed, self.sampled)


@dataclass
class RunStats:
    """Counts for one run. A retraining's checkpoint stores them under these names."""

    accepted: int = 0  # documents
    labels: int = 0  # accepted from their own source
    rejected: int = 0
    rejected_labels: int = 0  # those of them that came from the labels' source
    blank_lines: int = 0  # which are no records
    source_records: int = 0  # as `Tally` counts them
    inline_labels: int = 0
    label_records: int = 0
    source_documents: int = 0
    unanswered: int = 0
    unsure: int = 0
    unknown: int = 0

    labelled: int = 0  # documents that got their first label
    learned_before: int = 0  # by the model that the job started from
    blank: int = 0  # labelled, but with no text to learn from
    corrected: int = 0
    repeated: int = 0
    waiting_documents: int = 0
    waiting_labels: int = 0
    expired_documents: int = 0
    expired_labels: int = 0

    scored: int = 0  # both labelled and predicted, whether or not the labels are a fair sample
    asked: int = 0  # of those, the ones that the review queue chose
    right: int = 0
    answered: int = 0  # of those scored
    answered_right: int = 0
    drifts: int = 0
    feedback: Feedback | None = None  # if late labels must show that they are a fair sample
    teacher: TeacherStats | None = None
    _fair: Counter[tuple[bool, bool]] = field(default_factory=Counter)  # by right and answered
    _recent: deque[tuple[bool, bool] | None] = field(default_factory=lambda: deque(maxlen=RECENT))
    _are_answered: deque[bool] = field(default_factory=lambda: deque(maxlen=RECENT))

    @property
    def read(self) -> int:
        return self.accepted + self.labels + self.rejected

    def tally(self) -> Tally:
        return Tally(
            self.source_records, self.inline_labels, self.label_records, self.source_documents
        )

    def counts(self) -> dict[str, int]:
        return {name: value for name, value in vars(self).items() if isinstance(value, int)}

    def add(self, other: "RunStats") -> None:
        for name, count in other.counts().items():
            setattr(self, name, getattr(self, name) + count)

    def score(self, are_right: list[bool], are_answered: list[bool], is_fair: bool = True) -> None:
        """Labels that come with their documents are fair: the answers cannot have chosen them."""
        self.scored += len(are_right)
        right = are_right.count(True)
        answered = are_answered.count(True)
        both = sum(compress(are_right, are_answered))
        self.right += right
        self.answered += answered
        self.answered_right += both
        if is_fair:
            self._fair[True, True] += both
            self._fair[True, False] += right - both
            self._fair[False, True] += answered - both
            self._fair[False, False] += len(are_right) - right - answered + both
            self._recent.extend(zip(are_right[-RECENT:], are_answered[-RECENT:], strict=True))
        else:  # they age the fair ones all the same
            self._recent.extend([None] * min(len(are_right), RECENT))

    def note_answers(self, are_answered: list[bool]) -> None:
        self._are_answered.extend(are_answered)

    def overall(self) -> tuple[Estimate | None, float | None]:
        """Give the accuracy and the coverage of this run or, from an audit, of late."""
        if not self.scored:
            return None, None
        is_fair = self._fair.total() == self.scored
        if is_fair or (self.feedback and self.feedback.is_run_all_labelled()):
            of_answers = _share(self.answered_right, self.answered)
            estimate = Estimate(self.right / self.scored, of_answers, self.scored)
            return estimate, self.answered / self.scored
        return self._better(_estimate(self._fair)), self._coverage()

    def recent(self) -> dict[str, float | None]:
        """Give the rolling accuracy, the coverage, and the accuracy of the answers alone."""
        estimate = self._better(_estimate(Counter(filter(None, self._recent.copy()))))
        return {
            "accuracy": estimate.accuracy if estimate else None,
            "coverage": self._coverage(),
            "answered_accuracy": estimate.answered_accuracy if estimate else None,
        }

    def why_no_accuracy(self) -> str | None:
        """Give None if there is a figure, or no label to have one from."""
        if not self.feedback or self.recent()["accuracy"] is not None:
            return None
        if self.is_mostly_asked():
            return "the queue picks the hard documents, so see the review page's overview for it"
        return self.feedback.why_no_estimate

    def is_mostly_asked(self) -> bool:
        return 2 * self.asked > self.scored

    def _better(self, of_own_labels: Estimate | None) -> Estimate | None:
        """Choose between it and that of the late labels, by which has more."""
        of_late_labels = self.feedback.estimate if self.feedback else None
        estimates = filter(None, [of_own_labels, of_late_labels])
        return max(estimates, key=lambda each: each.labels, default=None)

    def _coverage(self) -> float | None:
        documents = self._are_answered.copy()
        return _share(sum(documents), len(documents))


def _estimate(counts: Counter[tuple[bool, bool]]) -> Estimate | None:
    labels = counts.total()
    if not labels:
        return None
    right = counts[True, True] + counts[True, False]
    answers = counts[True, True] + counts[False, True]
    return Estimate(right / labels, _share(counts[True, True], answers), labels)


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


Watcher = Callable[[RunStats, float | None], None]
"""Hears the counts after each batch, and of the fraction done if that is known."""
