"""Follows which documents get a late label, and holds labels back until they prove to be fair."""

import heapq
from collections import deque
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from msgspec import Struct

from streamborn.answers import fairness
from streamborn.answers.fairness import Estimate, Sample, Window
from streamborn.documents.answers import WITHHELD, Answers, is_audited
from streamborn.plugins import Label, Prediction
from streamborn.state.ledger_rows import Entry

RECENT = 1000  # documents or labels
MOST_HELD = 10_000  # labels
_LATEST_LABELS = 200  # a window reaches at least to the oldest document of these
_STEPS_BACK = 5
_NEARLY_ALL = 0.95
_LONGEST_WINDOW = 50_000


class LateLabel(Struct, frozen=True, gc=False):
    """A kept document's label, with the prediction that was sent for it."""

    number: int  # of the document, in the ledger
    id: str
    prediction: Prediction
    label: Label


class Feedback:
    """Has a mark for each kept document, by its number. `fairness` judges windows of those."""

    def __init__(self, answers: Answers, most_documents: int) -> None:
        self.sample: Sample | None = None  # of the answers, as of the last label
        self.estimate: Estimate | None = None  # of late
        self.why_no_estimate: str | None = None
        self.counted_up_to = 0  # the labels of later documents are held back
        self._audit = answers.audited_share
        self._may_abstain = answers.may_abstain
        self._most_marks = max(most_documents, _LONGEST_WINDOW)
        self._marks = bytearray()
        self._first = 0  # the number of the first mark
        self._fair_numbers = range(0)  # of the window that gave `sample`
        self._held: dict[int, LateLabel] = {}
        self._latest: deque[int] = deque(maxlen=_LATEST_LABELS)
        self._newest_labelled = self._newest_audited = 0
        self._oldest_of_run: int | None = None
        self._labels_of_run = 0

    def restore(
        self,
        documents: Iterable[tuple[int, str, Prediction, Label | None, int]],
        counted_up_to: int | None,
    ) -> None:
        """Take each kept document's number, id, prediction, label, and when that was learned."""
        labelled: list[tuple[int, int]] = []  # a heap of the latest
        for number, id_, prediction, label, learned_at in documents:
            document = [LateLabel(number, id_, prediction, label or "")]
            self.note_documents(document)
            if label is not None:
                self._mark(document)
                heapq.heappush(labelled, (learned_at, number))
            if len(labelled) > _LATEST_LABELS:
                heapq.heappop(labelled)
        self._latest.extend(number for _, number in sorted(labelled))
        self.counted_up_to = self._newest_labelled if counted_up_to is None else counted_up_to
        self._oldest_of_run = None
        self._judge()

    def hold(self, labels: Iterable[LateLabel]) -> None:
        self._held.update((each.number, each) for each in labels)
        if len(self._held) > 2 * MOST_HELD:
            self._held = {number: self._held[number] for number in sorted(self._held)[-MOST_HELD:]}

    def note_documents(self, documents: Iterable[Entry | LateLabel]) -> None:
        """Hear of those that have brought no label. Their numbers only rise."""
        marks = self._marks
        audit = self._audit
        for each in documents:
            mark = fairness.WAITED
            reason = each.prediction.reason
            if audit and is_audited(each.id, audit):
                mark |= fairness.AUDITED
            if reason is None or not self._may_abstain:
                mark |= fairness.SURE
            elif reason not in WITHHELD:  # with no guess it is not right, and nobody is asked
                mark |= fairness.LABELLED
            gap = each.number - self._first - len(marks)
            if gap > self._most_marks or not marks:
                marks.clear()
                self._first = each.number
            elif gap:
                marks += bytes(gap)
            marks.append(mark)
            if not self._oldest_of_run:
                self._oldest_of_run = each.number
        if len(marks) > 2 * self._most_marks:
            del marks[: self._most_marks]
            self._first += self._most_marks

    def note_labels(self, labels: Sequence[LateLabel]) -> list[LateLabel]:
        """Take first labels. Return all that count from now on, by the present `sample`.

        Corrections often come long before confirmations, so labels wait for their neighbours'.
        """
        self._mark(labels)
        numbers = [each.number for each in labels]
        self._latest.extend(numbers)
        self._oldest_of_run = min(self._oldest_of_run or numbers[0], *numbers)
        self._labels_of_run += len(labels)
        self._judge()
        stragglers = [each for each in labels if each.number <= self.counted_up_to]
        self.hold(each for each in labels if each.number > self.counted_up_to)
        if not self.sample:
            return []
        return stragglers + self._release(self.sample)

    def note_corrections(self, labels: Sequence[LateLabel]) -> None:
        for each in labels:
            if each.number in self._held:
                self._held[each.number] = each
        if labels:
            self._mark(labels)
            self._judge()

    def note_unlabelled(self, number: int) -> None:
        self._held.pop(number, None)
        if self._has(number):
            self._marks[number - self._first] &= fairness.WAITED | fairness.SURE | fairness.AUDITED
            self._judge()

    def note_replaced(self, number: int) -> None:
        self._held.pop(number, None)
        if self._has(number):
            self._marks[number - self._first] = 0

    def is_run_all_labelled(self) -> bool:
        """Tell whether the labels of this run are a fair sample by themselves."""
        if not (self.estimate and self._oldest_of_run):
            return False
        window = self._window(range(self._oldest_of_run, self._newest_labelled + 1))
        labelled = window.estimate() if window.is_all_labelled() else None
        return labelled is not None and self._labels_of_run >= _NEARLY_ALL * labelled.labels

    def _release(self, sample: Sample) -> list[LateLabel]:
        """Those before the fair window count too if they are fair themselves, or else never."""
        start = self._fair_numbers.start
        stop = self._fair_numbers.stop
        if stop <= self.counted_up_to + 1:
            return []
        earlier = range(self.counted_up_to + 1, start)
        if self._window(earlier).has_labels_for(sample):
            start = 0
        self.counted_up_to = stop - 1
        due = [self._held.pop(number) for number in sorted(self._held) if number < stop]
        return [each for each in due if each.number >= start]

    def _has(self, number: int) -> bool:
        return 0 <= number - self._first < len(self._marks)

    def _mark(self, labels: Sequence[LateLabel]) -> None:
        marks = self._marks
        first = self._first
        for each in labels:
            place = each.number - first
            mark = marks[place] if 0 <= place < len(marks) else 0
            if not mark:
                continue
            mark = (mark & ~fairness.RIGHT) | fairness.LABELLED
            if each.prediction.label == each.label:
                mark |= fairness.RIGHT
            if each.prediction.reason is None:
                mark |= fairness.ANSWERED
            marks[place] = mark
            if each.number > self._newest_labelled:
                self._newest_labelled = each.number
            if mark & fairness.AUDITED and each.number > self._newest_audited:
                self._newest_audited = each.number

    def _judge(self) -> None:
        if not self._latest:
            return
        found = estimate = None
        for numbers, window, sample in self._fair_windows():
            found = found or (numbers, sample)
            estimate = window.estimate()
            if estimate:
                break
        self._fair_numbers, self.sample = found or (range(0), None)
        self.estimate = estimate
        self.why_no_estimate = None if estimate else self._why_unfair()

    def _fair_windows(self) -> Iterator[tuple[range, Window, Sample]]:
        """Yield the newest first. Labels take time, so only an older one may have them all."""
        newest = self._newest_labelled
        oldest = min(self._latest)
        earlier = np.linspace(newest, oldest, _STEPS_BACK + 1)[1:].astype(int).tolist()
        ends = {newest}
        if self._newest_audited >= oldest:
            ends.add(self._newest_audited)
        ends |= {end for end in earlier if end >= self._first + RECENT}
        for end in sorted(ends, reverse=True):
            numbers = _ending_at(end, RECENT)
            window = self._window(numbers)
            if self._audit and not window.is_all_labelled():
                numbers = _ending_at(end, self._audit_length())
                window = self._window(numbers)
            sample = window.sample_of_answers()
            # Its last part must have labels too, or it would hide that the labelling has changed.
            if sample and self._window(_ending_at(end, len(numbers) // 10)).has_labels_for(sample):
                yield numbers, window, sample

    def _audit_length(self) -> int:
        return min(max(round(RECENT / 2 / self._audit), RECENT), _LONGEST_WINDOW)

    def _window(self, numbers: range) -> Window:
        start, stop = (max(each - self._first, 0) for each in (numbers.start, numbers.stop))
        return Window(self._marks[start:stop], has_audit=self._audit > 0)

    def _why_unfair(self) -> str:
        window = self._window(_ending_at(self._newest_labelled, RECENT))
        if window.is_all_labelled() and not window.estimate():
            return "the labels so far could be only corrections, or only confirmations"
        if not self._audit:
            return (
                "too few documents have a label, and those may be only the hard ones. Label an "
                "audit (answers.audit) or, if they are a random choice, set answers.fair_labels"
            )
        return (
            "too few of the audited documents have a label, and the other labels may be only the "
            "hard cases. Label them on the review page or from [unsure], by their ids. If your "
            "labels are a random choice, set answers.fair_labels or --fair-labels"
        )


def _ending_at(last: int, length: int) -> range:
    return range(last - length + 1, last + 1)
