"""Gives kept documents their labels, and takes labels back, in the model and in the ledger."""

import logging
from collections.abc import Container, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct

from streamborn._errors import RecordError
from streamborn.answers.classifier import Classifier
from streamborn.answers.feedback import MOST_HELD, Feedback, LateLabel
from streamborn.documents.document import Document, Mark, Reject, batch_of, has_mark, is_by_teacher
from streamborn.models.admission import RoomForClasses
from streamborn.plugins import Label
from streamborn.state.ledger import Ledger
from streamborn.state.ledger_rows import Entry

_log = logging.getLogger(__name__)


class _Lesson(Struct, frozen=True, gc=False):
    """A kept document that is to be learned with another label than it has."""

    place: int  # of that label, in its batch
    entry: Entry
    document: Document  # the kept content, with the label and the message that brought that


class Relabelled(NamedTuple):
    """What came of some labels."""

    refused: dict[int, Reject]  # by their places
    changes: list[tuple[Entry, Label, int | None]]  # as `Ledger.relabel` takes them


class Relabeller:
    """It also counts the labels that the job has learned, by which a document's age is measured."""

    def __init__(
        self, classifier: Classifier, ledger: Ledger, learned: int, most_documents: int
    ) -> None:
        self.learned = learned
        self._classifier = classifier
        self._ledger = ledger
        self.feedback = Feedback(classifier.answers, most_documents)
        if not classifier.answers.fair_labels:
            self.feedback.restore(ledger.without_own_labels(), classifier.scorer.counted_up_to)
            uncounted = ledger.labelled_late(self.feedback.counted_up_to, MOST_HELD)
            self.feedback.hold(late_label(each, each.label) for each in uncounted)
            classifier.stats.feedback = self.feedback

    def count_label(self) -> int | None:
        """Note that the model has just learned a label. Return how many it had learned before."""
        if not self._classifier.learns:
            return None
        self.learned += 1
        return self.learned - 1

    def relabel(self, labels: Sequence[Document], copies: Sequence[Sequence[Entry]]) -> Relabelled:
        """Give each label to its document's copies."""
        lessons = []
        for place, (new, entries) in enumerate(zip(labels, copies, strict=True)):
            for entry in entries:
                if entry.label != new.label:
                    lessons.append(_Lesson(place, entry, entry.document(new.label, new.message)))

        refused = {}
        changes: list[tuple[Entry, Label, int | None]] = []
        for group in _in_model_calls(lessons):
            for lesson, reject in zip(group, self._teach(group), strict=True):
                if reject:
                    refused[lesson.place] = reject
                else:
                    changes.append((lesson.entry, lesson.document.label or "", self.count_label()))

        classifier = self._classifier
        firsts = [entry.label for entry, _, _ in changes].count(None)
        classifier.stats.labelled += firsts
        classifier.stats.corrected += len(changes) - firsts
        self._score(labels, copies, refused)
        self._ledger.relabel(changes)
        if classifier.learns:
            classifier.details.note_learned(len(changes))
        return Relabelled(refused, changes)

    def _score(
        self, labels: Sequence[Document], copies: Sequence[Sequence[Entry]], refused: Container[int]
    ) -> None:
        """A teacher's label is not the truth, so the label that follows one is the first."""
        firsts = []
        corrections = []
        for place, (new, entries) in enumerate(zip(labels, copies, strict=True)):
            if place in refused or is_by_teacher(new.given):
                continue
            for entry in entries:
                if entry.label is None or is_by_teacher(entry.given):
                    firsts.append(late_label(entry, new.label))
                    self._classifier.stats.asked += has_mark(new.given, Mark.ASKED)
                elif entry.label != new.label:
                    corrections.append(late_label(entry, new.label))
        self._classifier.scorer.score_late(firsts)
        self.feedback.note_corrections(corrections)

    def _teach(self, lessons: Sequence[_Lesson]) -> Sequence[Reject | None]:
        if not self._classifier.learns:
            return [None] * len(lessons)
        if lessons[0].entry.label:
            return [self._change_label(lessons[0])]
        outcomes = self._classifier.learn([each.document for each in lessons])
        return [each if type(each) is Reject else None for each in outcomes]

    def _change_label(self, lesson: _Lesson) -> Reject | None:
        """If the model refuses the new label, the old one stands."""
        [admitted] = RoomForClasses(self._classifier.learner).admit([lesson.document])
        if isinstance(admitted, Reject):
            return admitted
        entry = lesson.entry
        was_taken_back = self._take_back(entry)
        [outcome] = self._classifier.learn([lesson.document])
        if not isinstance(outcome, Reject):
            return None
        if was_taken_back:
            [again] = self._classifier.learn([entry.document()])
            learned_at = None if isinstance(again, Reject) else self.learned
            self._ledger.relabel([(entry, entry.label, learned_at)])
        return outcome

    def unlabel(self, entry: Entry) -> None:
        """Take back a document's label, so that it waits for one again."""
        self._take_back(entry)
        self._ledger.unlabel(entry)
        self.feedback.note_unlabelled(entry.number)
        self._classifier.details.note_learned(1)

    def replace(self, entry: Entry) -> None:
        """Take back a document whose text is outdated."""
        self._take_back(entry)
        self._ledger.replace(entry)
        self.feedback.note_replaced(entry.number)

    def _take_back(self, entry: Entry) -> bool:
        classifier = self._classifier
        if entry.label is None or entry.learned_at is None or not classifier.learns:
            return False
        try:
            age = self.learned - entry.learned_at
            classifier.learner.take_back(batch_of([entry.document()]), age)
        except RecordError as error:
            _log.warning("Only adding the new label of %.80r: %s", entry.id, error)
            return False
        self._ledger.note_taken_back(entry, self.learned)
        classifier.model_has_changed = True
        return True


def _in_model_calls(lessons: list[_Lesson]) -> list[list[_Lesson]]:
    """First labels go to the model together. A correction goes alone, as it would in any batch."""
    calls = []
    for old_label, group in groupby(lessons, attrgetter("entry.label")):
        if old_label is None:
            calls.append(list(group))
        else:
            calls += [[each] for each in group]
    return calls


def late_label(entry: Entry, label: Label | None) -> LateLabel:
    return LateLabel(entry.number, entry.id, entry.prediction, label or "")
