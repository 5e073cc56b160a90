"""Whether the late labels of some consecutive documents are a fair sample of them.

People and applications choose what they label: often only what was unsure, or wrong. Such labels
say nothing about the accuracy. They are fair if most of the documents have one, or most of those
that the audit chose. Sure and unsure documents are judged apart.
"""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

_MOST = 0.8  # of a sample must have a label
_NEARLY_ALL = 0.98  # must have one, if all the labels point the same way
_NEGLIGIBLE = 0.02  # of a window; so small a kind of document needs no label
_FEWEST_AUDITED = 20  # labels, for a figure
_SURELY_ALL_WRONG = 100  # documents; fewer wrong ones could be mere corrections

# A document's mark is a byte of these. One that brought its own label has none of them.
WAITED, SURE, AUDITED, LABELLED, RIGHT, ANSWERED = (1 << bit for bit in range(6))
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


class _Tally(NamedTuple):
    """Some documents, and how their labels have turned out."""

    documents: int
    labelled: int
    right: int
    labelled_answers: int
    right_answers: int

    def is_mostly_labelled(self) -> bool:
        return self.labelled >= _MOST * self.documents

    def is_one_sided(self) -> bool:
        """Tell whether the labels could be only corrections, or only confirmations."""
        if self.labelled == 0 or 0 < self.right < self.labelled:
            return False
        if self.right == 0 and self.labelled < _SURELY_ALL_WRONG:
            return True
        return self.labelled < _NEARLY_ALL * self.documents


def _marks_counted(is_sure: bool, only_audited: bool) -> list[list[bool]]:
    """For each field of a `_Tally`, say of each of the 64 marks whether it counts."""
    kind = WAITED | (SURE if is_sure else 0) | (AUDITED if only_audited else 0)
    fields = 0, LABELLED, RIGHT, LABELLED | ANSWERED, RIGHT | ANSWERED
    return [(_MARKS & (kind | bits | SURE) == kind | bits).tolist() for bits in fields]


_MARKS_COUNTED = np.array(
    [_marks_counted(sure, audited) for sure in (True, False) for audited in (False, True)], np.int64
)


class Window:
    """Consecutive documents, given by their marks."""

    def __init__(self, marks: bytearray, has_audit: bool) -> None:
        counts = np.bincount(np.frombuffer(marks, np.uint8), minlength=len(_MARKS))
        tallies = [_Tally(*each) for each in (_MARKS_COUNTED @ counts).tolist()]
        self._sure, self._sure_audited, self._unsure, self._unsure_audited = tallies
        self.documents = self._sure.documents + self._unsure.documents
        self._has_audit = has_audit

    def sample_of_answers(self) -> Sample | None:
        """A threshold needs only this, so that a job which answers nothing yet can begin to."""
        if self._is_negligible(self._sure):
            return Sample.ALL
        if self._sure.is_mostly_labelled() and not self._sure.is_one_sided():
            return Sample.ALL
        audited = self._sure_audited
        if self._has_audit and audited.is_mostly_labelled() and not audited.is_one_sided():
            return Sample.AUDITED
        return None

    def has_labels_for(self, sample: Sample) -> bool:
        answers = self._sure if sample is Sample.ALL else self._sure_audited
        return answers.is_mostly_labelled() or self._is_negligible(self._sure)

    def estimate(self) -> Estimate | None:
        """Estimate the sure and the unsure apart, and weigh each by how many there are."""
        documents = 0
        right_documents = 0.0
        total = np.zeros(len(_Tally._fields), np.int64)
        kinds = (self._sure, self._sure_audited), (self._unsure, self._unsure_audited)
        for kind, audited in kinds:
            sample = self._fair_part_of(kind, audited)
            if sample:
                documents += kind.documents
                right_documents += kind.documents * sample.right / sample.labelled
                total += sample
            elif not self._is_negligible(kind):
                return None
        both = _Tally(*total.tolist())
        if not documents or both.is_one_sided():
            return None
        answers = both.labelled_answers
        of_answers = both.right_answers / answers if answers else None
        return Estimate(right_documents / documents, of_answers, both.labelled)

    def is_all_labelled(self) -> bool:
        kinds = self._sure, self._unsure
        return all(each.is_mostly_labelled() or self._is_negligible(each) for each in kinds)

    def _fair_part_of(self, kind: _Tally, audited: _Tally) -> _Tally | None:
        if not kind.labelled:
            return None
        if kind.is_mostly_labelled():
            return kind
        fewest = max(_FEWEST_AUDITED * kind.documents / self.documents, 1)
        return audited if audited.is_mostly_labelled() and audited.labelled >= fewest else None

    def _is_negligible(self, kind: _Tally) -> bool:
        return kind.documents <= _NEGLIGIBLE * self.documents
