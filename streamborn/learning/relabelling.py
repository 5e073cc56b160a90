"""Gives kept documents the labels that come later, twice, or wrong, until they expire."""

import logging
import re
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from streamborn._errors import RecordError
from streamborn.documents.document import (
    Document,
    Outcome,
    Parsed,
    Reject,
    around_rejects,
)
from streamborn.learning.classifier import Classifier
from streamborn.learning.feedback import MOST_HELD, Feedback, LateLabel
from streamborn.learning.processor import ModelProcessor
from streamborn.learning.scorer import PredictionScorer
from streamborn.plugins import Message
from streamborn.storage.ledger import Ledger
from streamborn.storage.ledger_rows import Entry

_DAY = 86_400
_LABELS_BEFORE_A_WARNING = 100
_ESCAPED = re.compile(r"'\s*[-+=@－＋＝＠]")
_log = logging.getLogger(__name__)


class Retention(NamedTuple):
    """Which documents a ledger keeps."""

    keeps_new: bool
    dedupe: bool
    documents: int
    days: float


class RelabellingProcessor(ModelProcessor):
    """Learns each document of a ledger when its label comes or changes."""

    def __init__(
        self,
        classifier: Classifier,
        scorer: PredictionScorer,
        ledger: Ledger,
        retention: Retention,
        learned: int,
        **options: Any,
    ) -> None:
        """`learned` counts the labels of earlier runs."""
        super().__init__(classifier, scorer, **options)
        self.ledger, self.retention, self._learned_before = ledger, retention, learned
        self._has_warned_of_labels = False
        self._feedback = Feedback(scorer.policy.answers, retention.documents)
        if not scorer.policy.answers.fair_labels:
            self._feedback.restore(ledger.without_own_labels(), scorer.counted_up_to)
            uncounted = ledger.labelled_late(self._feedback.counted_up_to, MOST_HELD)
            self._feedback.hold(late_label(each, each.label) for each in uncounted)
            self.stats.feedback = self._feedback

    def warn(self) -> None:
        super().warn()
        reason = self.stats.why_no_accuracy()
        is_due = self.stats.scored >= _LABELS_BEFORE_A_WARNING and not self._has_warned_of_labels
        if reason and is_due:
            self._has_warned_of_labels = True
            is_held = self.scorer.policy.answers.may_abstain and self._feedback.sample is None
            consequence = ", and the thresholds stay as they are" if is_held else ""
            _log.warning("There is no accuracy to report%s: %s.", consequence, reason)

    def process_labels(self, parsed: Sequence[Parsed]) -> list[Outcome]:
        """Apply the records of `[labels]`. Only those that are rejected have an outcome."""
        labels = [
            self._unescaped(each) if "'" in f"{each.id}{each.label}" else each
            for each in parsed
            if type(each) is Document
        ]
        self.variants.note([each.label for each in labels])
        outcomes: list[Any] = []
        for ids, run in distinct_runs(labels):
            entries, forgotten = self.ledger.to_label(ids), self.ledger.forgotten(ids)
            pairs = zip(ids, run, strict=True)
            early = {i: str(d.label) for i, d in pairs if i not in entries and i not in forgotten}
            self.ledger.add_early_labels(early, time.time())
            outcomes += self._relabel(run, [entries.get(id_, ()) for id_ in ids])
        rejects = list(filter(None, around_rejects(parsed, outcomes)))
        self.stats.labels += len(parsed) - len(rejects)
        self.stats.rejected += len(rejects)
        self.stats.rejected_labels += len(rejects)
        return rejects

    def _unescaped(self, label: Document) -> Document:
        """Drop the ' that a table sink puts before -Xy9, unless it is part of a known name."""
        if _ESCAPED.match(id_ := str(label.id)) and not self.ledger.entries([id_]):
            label = replace(label, id=id_[1:])
        if _ESCAPED.match(name := str(label.label)) and name not in self.variants.seen:
            label = replace(label, label=name[1:])
        return label

    def _relabel(
        self, labels: Sequence[Document], copies: Sequence[Sequence[Entry]]
    ) -> list[Reject | None]:
        """Give each label to its document's copies. If the model refuses, the old label stands."""
        moves = [
            (n, entry, new)
            for n, (new, entries) in enumerate(zip(labels, copies, strict=True))
            for entry in entries
            if entry.label != new.label
        ]
        self.stats.repeated += sum(map(bool, copies)) - len({n for n, _, _ in moves})
        taken_back = {
            entry.number for _, entry, _ in moves if entry.label and self._take_back(entry)
        }
        outcomes = self._learn([(entry, new.label, new.message) for _, entry, new in moves])

        rejects: list[Reject | None] = [None] * len(labels)
        changes, clock = list[tuple[Entry, Any, int | None]](), self._clock()
        for (n, entry, new), outcome in zip(moves, outcomes, strict=True):
            if type(outcome) is not Reject:
                changes.append((entry, new.label, clock + len(changes) if self.learns else None))
                continue
            rejects[n] = outcome
            if entry.number in taken_back:
                [again] = self._learn([(entry, entry.label, new.message)])
                self.ledger.relabel(
                    [(entry, entry.label, None if type(again) is Reject else clock)]
                )
        firsts = [change for change in changes if change[0].label is None]
        self.stats.labelled += len(firsts)
        self.stats.corrected += len(changes) - len(firsts)
        self.scorer.score_late([late_label(entry, label) for entry, label, _ in firsts])
        self._feedback.note_corrections(
            [late_label(entry, label) for entry, label, _ in changes if entry.label is not None]
        )
        self.ledger.relabel(changes)
        self.details.note_learned(len(changes) if self.learns else 0)
        return rejects

    def _learn(self, lessons: list[tuple[Entry, str | None, Message]]) -> Sequence[Outcome | None]:
        """Learn kept documents, each with a label and the message that brought it."""
        documents = [
            Document(e.id, e.text, label, True, m, e.vector, e.columns) for e, label, m in lessons
        ]
        return self.classifier.learn(documents) if self.learns else [None] * len(documents)

    def undo_half_written(self, documents: Sequence[Document]) -> None:
        """A kept document that has had a late label stays, until its finished text replaces it."""
        ids = [str(each.id) for each in documents]
        entries, forgotten = self.ledger.entries(ids), self.ledger.forgotten(ids)
        for id_, document in zip(ids, documents, strict=True):
            copies = [each for each in entries.get(id_, ()) if each.is_copy_of(document)]
            if copies and copies[-1].label == copies[-1].inline_label == document.label:
                self._replace(copies[-1])
            elif id_ not in entries and id_ not in forgotten:
                super().undo_half_written([document])

    def undo_half_written_labels(self, labels: Sequence[Document]) -> None:
        """Half a label may have named another document, or another class."""
        for label in labels:
            id_ = str(label.id)
            copies = self.ledger.entries([id_]).get(id_, [])
            if not all(each.label == label.label != each.inline_label for each in copies):
                continue
            if copies and (own := copies[-1].inline_label):
                self._relabel([replace(label, label=own)], [copies])
            elif self.unlabel(id_):
                _log.info("That had given %.80r a label, so it waits for one again.", id_)

    def unlabel(self, id_: str) -> bool:
        """Take back a document's label, so that it waits again. Return whether it had one."""
        entries = [each for each in self.ledger.entries([id_]).get(id_, ()) if each.label]
        for entry in entries:
            self._take_back(entry)
            self.ledger.unlabel(entry)
            self._feedback.note_unlabelled(entry.number)
        self.ledger.drop_early_labels([id_])  # after a kill, its document may not be read again yet
        self.details.note_learned(len(entries))
        return bool(entries)

    def _replace(self, entry: Entry) -> None:
        self._take_back(entry)
        self.ledger.replace(entry)
        self._feedback.note_replaced(entry.number)

    def _take_back(self, entry: Entry) -> bool:
        if entry.label is None or entry.learned_at is None or not self.learns:
            return False
        try:
            self.classifier.correct(entry.document(), self._clock() - entry.learned_at)
        except RecordError as error:
            _log.warning("Only adding the new label of %.80r: %s", entry.id, error)
            return False
        return True

    def _clock(self) -> int:
        """Count the labels learned so far, by which a document's age is measured."""
        return self._learned_before + self.stats.labelled + self.stats.corrected

    def expire(self, by_age: bool) -> None:
        (_, _, most, days), stats = self.retention, self.stats
        documents, labels = self.ledger.expire(most, time.time() - days * _DAY if by_age else 0)
        limits = f"keep_documents is {most:,} and keep_days {days:g}"
        if documents and not stats.expired_documents:
            _log.warning("Documents have begun to expire with no label: %s.", limits)
        if labels and not stats.expired_labels:
            _log.warning("Labels have begun to expire with no document: %s.", limits)
        stats.expired_documents += documents
        stats.expired_labels += labels
        stats.waiting_documents = self.ledger.waiting_documents
        stats.waiting_labels = self.ledger.waiting_labels


def late_label(entry: Entry, label: str | None) -> LateLabel:
    return LateLabel(entry.number, entry.id, entry.prediction, str(label))


def distinct_runs(documents: Sequence[Document]) -> Iterator[tuple[list[str], Sequence[Document]]]:
    """Cut where an id repeats. Within a run no record depends on another's row in the ledger."""
    ids, start, seen = [str(each.id) for each in documents], 0, set[str]()
    for at, id_ in enumerate(ids if len(set(ids)) < len(ids) else ()):
        if id_ in seen:
            yield ids[start:at], documents[start:at]
            start, seen = at, set()
        seen.add(id_)
    yield ids[start:], documents[start:]
