"""What has happened to the records so far."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import compress

RECENT = 1000  # labelled documents


class Sample:
    """Under an audit: whether recent answers were right, and recent guesses that were no answers.

    Each kind is a fair sample of itself, and the coverage says how much each counts.
    """

    def __init__(self) -> None:
        self.answers: deque[bool] = deque(maxlen=RECENT // 2)
        self.others: deque[bool] = deque(maxlen=RECENT // 5)


@dataclass
class RunStats:
    """Counts for one run. A retraining's checkpoint stores them under these names."""

    accepted: int = 0  # documents
    labels: int = 0  # accepted from their own source
    rejected: int = 0
    rejected_labels: int = 0  # those of them that came from the labels' source
    blank_lines: int = 0  # which are no records
    unanswered: int = 0
    unsure: int = 0

    labelled: int = 0  # documents that got their first label
    blank: int = 0  # labelled, but with no text to learn from
    corrected: int = 0
    repeated: int = 0
    waiting_documents: int = 0
    waiting_labels: int = 0
    expired_documents: int = 0
    expired_labels: int = 0

    scored: int = 0  # both labelled and predicted
    right: int = 0
    answered: int = 0  # of those scored
    answered_right: int = 0
    drifts: int = 0
    _recent: deque[tuple[bool, bool]] = field(default_factory=lambda: deque(maxlen=RECENT))
    _are_answered: deque[bool] = field(default_factory=lambda: deque(maxlen=RECENT))
    sample: Sample | None = None

    @property
    def read(self) -> int:
        return self.accepted + self.labels + self.rejected

    def counts(self) -> dict[str, int]:
        return {name: value for name, value in vars(self).items() if isinstance(value, int)}

    def add(self, other: "RunStats") -> None:
        for name, count in other.counts().items():
            setattr(self, name, getattr(self, name) + count)

    def score(self, are_right: list[bool], are_answered: list[bool]) -> None:
        self.scored += len(are_right)
        self.right += sum(are_right)
        self.answered += sum(are_answered)
        self.answered_right += sum(compress(are_right, are_answered))
        self._recent.extend(zip(are_right[-RECENT:], are_answered[-RECENT:], strict=True))
        if self.sample:
            for is_right, is_answered in zip(are_right, are_answered, strict=True):
                (self.sample.answers if is_answered else self.sample.others).append(is_right)

    def note_answers(self, are_answered: list[bool]) -> None:
        self._are_answered.extend(are_answered)

    def overall(self) -> tuple[float | None, float]:
        """Give the accuracy and the coverage of this run or, under an audit, of late."""
        if not self.sample:
            return self.right / self.scored, self.answered / self.scored
        recent = self.recent()
        return recent["accuracy"], recent["coverage"] or 0

    def recent(self) -> dict[str, float | None]:
        """Give the rolling accuracy, the coverage, and the accuracy of the answers alone."""
        recent, documents = self._recent.copy(), self._are_answered.copy()
        coverage = _share(sum(documents), len(documents))
        if self.sample:
            kinds = self.sample.answers.copy(), self.sample.others.copy()
            of_answers, of_others = (_share(sum(each), len(each)) for each in kinds)
            accuracy = _mixed(coverage, of_answers, of_others)
            return {"accuracy": accuracy, "coverage": coverage, "answered_accuracy": of_answers}
        answers = [is_right for is_right, is_answered in recent if is_answered]
        return {
            "accuracy": _share(sum(is_right for is_right, _ in recent), len(recent)),
            "coverage": coverage,
            "answered_accuracy": _share(sum(answers), len(answers)),
        }


def _mixed(
    coverage: float | None, of_answers: float | None, of_others: float | None
) -> float | None:
    """A kind that has no label yet is taken to be like the other, if it is the smaller part."""
    if coverage is None:
        return None
    if of_answers is None or of_others is None:
        return of_answers if coverage >= 0.5 else of_others
    return coverage * of_answers + (1 - coverage) * of_others


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


Watcher = Callable[[RunStats, float | None], None]
"""Hears the counts after each batch, and of the fraction done if that is known."""
