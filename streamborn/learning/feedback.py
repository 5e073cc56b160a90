"""Whether late labels are a fair sample of a job's documents, and what they then show.

People and applications choose what they label: often only what was unsure, or wrong. Such labels
say nothing about the accuracy. They count only for a stretch of documents in which most have a
label, or most of those that the audit chose. Answers are judged apart from the other documents.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from streamborn.documents.answers import Answers, is_audited
from streamborn.kernels.arrays import Array
from streamborn.plugins import Prediction

RECENT = 1000  # documents or labels
_MOST = 0.8  # of a sample must have a label
_NEGLIGIBLE = 0.02  # of a stretch; so small a kind of document needs no label
_FEWEST_AUDITED = 20  # labels, for a figure
_SURELY_ALL_WRONG = 100  # documents in a row; fewer wrong ones could be mere corrections
_LATEST_LABELS = 200  # a stretch reaches at least to the oldest document of these
_STEPS_BACK = 5
_LONGEST_STRETCH = 50_000

# A document's mark is a byte of these. One that brought its own label has none of them.
_WAITED, _SURE, _AUDITED, _LABELLED, _RIGHT, _ANSWERED = (1 << bit for bit in range(6))
_MARKS = np.arange(64)


class Sample(Enum):
    """The documents whose labels count."""

    ALL = auto()
    AUDITED = auto()


class Estimate(NamedTuple):
    """What a fair sample shows."""

    accuracy: float
    answered_accuracy: float | None
    labels: int


def _having(bits: int, without: int = 0) -> Array:
    return np.array(_MARKS & (bits | without) == bits, np.int64)


# Times the number of documents with each mark, these give the fields of a `_Tally`: for the sure
# documents, for the audited among them, and then the same for the others.
_TALLIES = np.array(
    [
        [
            _having(_WAITED | kind | audited | bits, without=_SURE & ~kind)
            for bits in (0, _LABELLED, _RIGHT, _LABELLED | _ANSWERED, _RIGHT | _ANSWERED)
        ]
        for kind in (_SURE, 0)
        for audited in (0, _AUDITED)
    ]
)


class _Tally(NamedTuple):
    """Some documents, and how their labels have turned out."""

    documents: int
    labelled: int
    right: int
    labelled_answers: int
    right_answers: int

    def is_mostly_labelled(self) -> bool:
        return self.labelled >= _MOST * self.documents

    def may_be_corrections(self) -> bool:
        is_truly_all_wrong = self.labelled == self.documents >= _SURELY_ALL_WRONG
        return self.labelled > 0 and self.right == 0 and not is_truly_all_wrong


class _Stretch:
    """Consecutive documents."""

    def __init__(self, marks: bytearray, has_audit: bool) -> None:
        counts = np.bincount(np.frombuffer(marks, np.uint8), minlength=len(_MARKS))
        tallies = [_Tally(*each) for each in (_TALLIES @ counts).tolist()]
        self.sure, self.sure_audited, self.unsure, self.unsure_audited = tallies
        self.documents = self.sure.documents + self.unsure.documents
        self._has_audit = has_audit

    def sample(self) -> Sample | None:
        """Say which of the answers were labelled fairly, if any were."""
        if self._is_negligible(self.sure) or self._is_fair(self.sure):
            return Sample.ALL
        return Sample.AUDITED if self._has_audit and self._is_fair(self.sure_audited) else None

    def estimate(self) -> Estimate | None:
        """Estimate each kind of document by itself, and weigh it by how many it has."""
        samples: list[tuple[int, _Tally]] = []
        for whole, audited in ((self.sure, self.sure_audited), (self.unsure, self.unsure_audited)):
            fewest = _FEWEST_AUDITED * whole.documents / max(self.documents, 1)
            if whole.labelled and whole.is_mostly_labelled():
                samples.append((whole.documents, whole))
            elif audited.is_mostly_labelled() and audited.labelled >= max(fewest, 1):
                samples.append((whole.documents, audited))
            elif not self._is_negligible(whole):
                return None
        total = (
            _Tally(*map(sum, zip(*(each for _, each in samples), strict=True))) if samples else None
        )
        if total is None or total.may_be_corrections() or self.sample() is None:
            return None
        right = sum(size * each.right / each.labelled for size, each in samples)
        accuracy = right / sum(size for size, _ in samples)
        answers = total.labelled_answers
        return Estimate(
            accuracy, total.right_answers / answers if answers else None, total.labelled
        )

    def is_all_labelled(self) -> bool:
        kinds = self.sure, self.unsure
        return all(each.is_mostly_labelled() or self._is_negligible(each) for each in kinds)

    def _is_negligible(self, kind: _Tally) -> bool:
        return kind.documents <= _NEGLIGIBLE * self.documents

    @staticmethod
    def _is_fair(sample: _Tally) -> bool:
        return sample.is_mostly_labelled() and not sample.may_be_corrections()


class Feedback:
    """Has a mark for each kept document, by its number in the ledger."""

    def __init__(self, answers: Answers, most_documents: int) -> None:
        self.sample: Sample | None = None  # of the answers, as of the last label
        self.estimate: Estimate | None = None  # of late
        self.why_no_estimate: str | None = None
        self._audit, self._may_abstain = answers.audit or 0, answers.may_abstain
        self._most_marks = max(most_documents, _LONGEST_STRETCH)
        self._marks = bytearray()
        self._first = 0  # the number of the first mark
        self._latest: deque[int] = deque(maxlen=_LATEST_LABELS)
        self._newest_labelled = self._newest_audited = 0
        self._oldest_of_run: int | None = None

    def restore(self, documents: Iterable[tuple[int, str, Prediction, str | None, int]]) -> None:
        """Take each kept document's number, id, prediction, label, and when that was learned."""
        labelled = []
        for number, id_, prediction, label, learned_at in documents:
            self.note_document(number, id_, prediction)
            if label is not None:
                self._mark_label(number, prediction, label)
                labelled.append((learned_at, number))
        self._latest.extend(number for _, number in sorted(labelled)[-_LATEST_LABELS:])
        self._oldest_of_run = None
        self._judge()

    def note_document(self, number: int, id_: str, prediction: Prediction) -> None:
        """Hear of one that has brought no label. Numbers only rise."""
        mark = _WAITED | (_AUDITED if is_audited(id_, self._audit) else 0)
        if prediction.reason is None or not self._may_abstain:
            mark |= _SURE
        elif prediction.reason != "unsure":  # with no guess it is not right, and nobody is asked
            mark |= _LABELLED
        if not self._marks:
            self._first = number
        if gap := number - self._first - len(self._marks):
            self._marks += bytes(gap)
        self._marks.append(mark)
        self._oldest_of_run = self._oldest_of_run or number
        if len(self._marks) > 2 * self._most_marks:
            del self._marks[: self._most_marks]
            self._first += self._most_marks

    def note_labels(self, labels: Sequence[tuple[int, Prediction, str]]) -> None:
        for number, prediction, label in labels:
            self._mark_label(number, prediction, label)
        numbers = [number for number, _, _ in labels]
        self._latest.extend(numbers)
        self._oldest_of_run = min(self._oldest_of_run or numbers[0], *numbers)
        self._judge()

    def note_unlabelled(self, number: int) -> None:
        if self._has(number):
            self._marks[number - self._first] &= _WAITED | _SURE | _AUDITED
            self._judge()

    def note_replaced(self, number: int) -> None:
        if self._has(number):
            self._marks[number - self._first] = 0

    def is_run_all_labelled(self) -> bool:
        """Tell whether the labels of this run can all count, each as much as any other."""
        if not (self.estimate and self._oldest_of_run):
            return False
        return self._stretch(self._oldest_of_run, self._newest_labelled).is_all_labelled()

    def _has(self, number: int) -> bool:
        return 0 <= number - self._first < len(self._marks)

    def _mark_label(self, number: int, prediction: Prediction, label: str) -> None:
        if not self._has(number):
            return
        mark = self._marks[number - self._first] | _LABELLED
        mark |= _RIGHT if prediction.label == label else 0
        mark |= _ANSWERED if prediction.reason is None else 0
        self._marks[number - self._first] = mark
        self._newest_labelled = max(self._newest_labelled, number)
        if mark & _AUDITED:
            self._newest_audited = max(self._newest_audited, number)

    def _judge(self) -> None:
        if not self._latest:
            return
        sample = estimate = None
        for stretch in self._stretches():
            sample = sample or stretch.sample()
            if estimate := stretch.estimate():
                sample = stretch.sample()
                break
        self.sample, self.estimate = sample, estimate
        self.why_no_estimate = None if estimate else self._why_unfair()

    def _stretches(self) -> Iterator[_Stretch]:
        """Yield the newest first. Labels take time, so only an older one may have them all."""
        newest, oldest = self._newest_labelled, min(self._latest)
        earlier = np.linspace(newest, oldest, _STEPS_BACK + 1)[1:].astype(int).tolist()
        ends = {newest, self._newest_audited if self._newest_audited >= oldest else newest}
        ends |= {end for end in earlier if end >= self._first + RECENT}
        for end in sorted(ends, reverse=True):
            short = self._stretch(end - RECENT + 1, end)
            if not self._audit or short.is_all_labelled():
                yield short
            else:
                yield self._stretch(end - self._audit_length() + 1, end)

    def _audit_length(self) -> int:
        return min(max(round(RECENT / 2 / self._audit), RECENT), _LONGEST_STRETCH)

    def _stretch(self, first: int, last: int) -> _Stretch:
        marks = self._marks[max(first - self._first, 0) : max(last - self._first + 1, 0)]
        return _Stretch(marks, has_audit=self._audit > 0)

    def _why_unfair(self) -> str:
        stretch = self._stretch(self._newest_labelled - RECENT + 1, self._newest_labelled)
        if stretch.is_all_labelled():
            return "every label so far differs from its prediction, so they may be only corrections"
        if not self._audit:
            return (
                "too few documents have a label, and those may be only the hard ones. Label an "
                "audit (answers.audit) or, if they are a random choice, set answers.fair_labels"
            )
        return (
            "too few of the audited documents have a label, and the other labels may be only the "
            "hard cases. Label each audited document, also if its answer was right"
        )
