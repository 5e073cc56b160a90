"""Joins documents with labels that come at other times, twice, or wrong."""

import logging
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec.structs import replace

from streamborn._errors import RecordError
from streamborn.documents.document import (
    Document,
    Outcome,
    Parsed,
    Reject,
    Result,
    around_rejects,
)
from streamborn.documents.labels import members
from streamborn.learning.classifier import Classifier
from streamborn.learning.feedback import MOST_HELD, Feedback, LateLabel
from streamborn.learning.processor import ModelProcessor
from streamborn.learning.scorer import PredictionScorer
from streamborn.plugins import Message
from streamborn.storage.ledger import Ledger
from streamborn.storage.ledger_rows import Entry

_DAY = 86_400
_LABELS_BEFORE_A_WARNING = 100
_BEFORE_THE_JOB = -1  # as the count of labels that were learned before a document
_ESCAPED = re.compile(r"'\s*[-+=@－＋＝＠]")
_log = logging.getLogger(__name__)


class Retention(NamedTuple):
    """Which documents a ledger keeps."""

    keeps_new: bool
    dedupe: bool
    documents: int
    days: float


@dataclass
class _Stretch:
    """Consecutive documents that can go to the model in one call."""

    documents: list[Document] = field(default_factory=list)  # with the labels to be learned
    own_labels: dict[int, str | None] = field(default_factory=dict)  # by place, where they differ
    replaced: dict[int, list[Entry]] = field(default_factory=dict)  # copies with an older text
    unkept: set[int] = field(default_factory=set)

    def add(self, document: Document, label: str | None, replaces: list[Entry]) -> None:
        self.own_labels[n := len(self.documents)] = document.label
        if replaces:
            self.replaced[n] = replaces
        self.documents.append(replace(document, label=label))

    def with_late_labels(self, outcomes: list[Outcome]) -> set[int]:
        """Give the places of the labels that may have been given in view of an earlier answer."""
        return {
            n
            for n, own_label in self.own_labels.items()
            if type(outcome := outcomes[n]) is Result
            and outcome.document.label is not None
            and (outcome.document.label != own_label or n in self.replaced)
        }

    def predict_only(self, document: Document) -> None:
        self.unkept.add(len(self.documents))
        self.documents.append(replace(document, label=None))


class JoiningProcessor(ModelProcessor):
    """Keeps documents in a ledger, so that it can learn each when its label comes or changes."""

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
        self._refused_labels: dict[str, Reject] = {}  # by their documents' origins
        self._only_answers = False
        self._has_warned_of_labels = False
        self._feedback = Feedback(scorer.policy.answers, retention.documents)
        if not scorer.policy.answers.fair_labels:
            self._feedback.restore(ledger.without_own_labels(), scorer.counted_up_to)
            uncounted = ledger.labelled_late(self._feedback.counted_up_to, MOST_HELD)
            self._feedback.hold(_late_label(each, each.label) for each in uncounted)
            self.stats.feedback = self._feedback

    def warn(self) -> None:
        super().warn()
        reason = self.stats.why_no_accuracy()
        if (
            reason
            and self.stats.scored >= _LABELS_BEFORE_A_WARNING
            and not self._has_warned_of_labels
        ):
            self._has_warned_of_labels = True
            is_held = self.scorer.policy.answers.may_abstain and self._feedback.sample is None
            consequence = ", and the thresholds stay as they are" if is_held else ""
            _log.warning("There is no accuracy to report%s: %s.", consequence, reason)

    def process(
        self, parsed: Sequence[Parsed], classified: list[Outcome] | None = None
    ) -> list[Outcome]:
        """The reject of an early label comes right after its document's result."""
        outcomes, refused = super().process(parsed), self._refused_labels
        if not refused:
            return outcomes
        self.stats.rejected += len(refused)
        labels = [refused.pop(each.message.origin, None) for each in parsed]
        return [each for pair in zip(outcomes, labels, strict=True) for each in pair if each]

    def answer(self, parsed: Sequence[Parsed]) -> list[Outcome]:
        """As `process`, but a caller that uses an id again cannot give its label another text."""
        self._only_answers = True
        try:
            return self.process(parsed)
        finally:
            self._only_answers = False

    def _process(self, documents: Sequence[Document]) -> list[Outcome]:
        return [each for run in _distinct_runs(documents) for each in self._join(*run)]

    def _join(self, ids: list[str], documents: Sequence[Document]) -> list[Outcome]:
        """Classify in as few calls as give what one document at a time would."""
        entries, early = self.ledger.entries(ids), self.ledger.early_labels(ids)
        forgotten, classes = self.ledger.forgotten(ids), set(self.classifier.labels())
        known, stretch, outcomes = {*entries, *early, *forgotten}, _Stretch(), list[Outcome]()
        for id_, document in zip(ids, documents, strict=True):
            if id_ not in known:
                stretch.documents.append(document)
                continue
            if document.learned_as and id_ not in forgotten:  # so the model has this very copy
                stretch.add(document, None, replaces=[])
                if id_ in early:
                    outcomes, stretch = outcomes + self._classify_and_keep(stretch), _Stretch()
                    self._correct_by_early_label(replace(document, label=early[id_]))
                continue
            label = early.get(id_, document.label)
            copies = (
                self._repeated(document, label, entries[id_], stretch) if id_ in entries else []
            )
            is_new_label = copies and label not in (None, copies[-1].inline_label)
            # A stretch ends where what follows must see a correction, or a refused label left out.
            if id_ in forgotten:
                stretch.predict_only(document)
            elif not copies:
                stretch.add(document, label, replaces=[])
                if id_ in early and not classes.issuperset(members(label)):
                    outcomes += self._classify_and_keep(stretch)
                    stretch, classes = _Stretch(), set(self.classifier.labels())
            elif _revises(document, copies[-1]) and not (self._only_answers and copies[-1].label):
                stretch.add(document, label if is_new_label else copies[-1].label, replaces=copies)
                if copies[-1].label:
                    outcomes, stretch = outcomes + self._classify_and_keep(stretch), _Stretch()
            elif is_new_label and label:
                stretch.predict_only(document)
                outcomes, stretch = outcomes + self._classify_and_keep(stretch), _Stretch()
                self.ledger.note_inline_label(copies[-1], label)
                [reject] = self._relabel([replace(document, label=label)], [copies])
                outcomes[-1] = reject or outcomes[-1]
            else:
                stretch.predict_only(document)
                if label is not None:
                    self.stats.repeated += 1
        return outcomes + self._classify_and_keep(stretch)

    def _correct_by_early_label(self, label: Document) -> None:
        copies = self.ledger.entries([str(label.id)]).get(str(label.id), [])
        if reject := self._relabel([label], [copies])[0]:
            self._refused_labels[label.message.origin] = reject

    def _repeated(
        self, document: Document, label: str | None, entries: list[Entry], stretch: _Stretch
    ) -> list[Entry]:
        """Give the kept copies of a document, unless it is to be learned anew beside them."""
        # Rows are deleted a batch at a time, but what counts as kept must not depend on that.
        newest = self.ledger.last_number + len(stretch.documents) - len(stretch.unkept)
        copies = [each for each in entries if each.number > newest - self.retention.documents]
        if not document.has_id:  # a line number comes round again after a rotation
            copies = [each for each in copies if each.is_copy_of(document)]
        if copies and label and copies[-1].label and not self.retention.dedupe:
            was_placeholder = not copies[-1].inline_label and _revises(document, copies[-1])
            return copies if was_placeholder else []
        return copies

    def _classify_and_keep(self, stretch: _Stretch) -> list[Outcome]:
        clock = self._clock()
        outcomes = self.classify(stretch.documents)
        for n, own_label in stretch.own_labels.items():
            if isinstance(refused := outcomes[n], Reject):
                outcomes[n] = self._without_early_label(stretch.documents[n], own_label, refused)
        late = stretch.with_late_labels(outcomes)
        outcomes = self._score(outcomes, late)
        entries = self._entries_for(stretch, outcomes, clock)
        for n, copies in stretch.replaced.items():
            for older in copies if type(outcomes[n]) is Result else ():
                self._replace(older)
        self.ledger.add(list(entries.values()) if self.retention.keeps_new else [], time.time())
        for n, entry in entries.items():
            if entry.label is None or n in late:
                self._feedback.note_document(entry.number, entry.id, entry.prediction)
        self.scorer.score_late([_late_label(entries[n], entries[n].label) for n in sorted(late)])
        self.ledger.drop_early_labels([entries[n].id for n in stretch.own_labels if n in entries])
        return outcomes

    def _entries_for(
        self, stretch: _Stretch, outcomes: list[Outcome], clock: int
    ) -> dict[int, Entry]:
        """Number the documents that are to be kept, and give their entries by their places."""
        entries, number = {}, self.ledger.last_number
        for n, outcome in enumerate(outcomes):
            if n in stretch.unkept:
                continue
            number += 1
            if not (type(outcome) is Result and outcome.prediction):
                continue
            document, learned_at = outcome.document, None
            label = document.label
            own_label = stretch.own_labels.get(n, label)
            if document.learned_as:
                label = own_label = document.learned_as
                learned_at = _BEFORE_THE_JOB
            elif label is not None and self.learns:
                learned_at = clock
                clock += 1
            facts = label, own_label, learned_at, outcome.prediction
            content = document.text, document.vector, document.columns
            entries[n] = Entry(number, str(document.id), *facts, *content)
        self.ledger.last_number = number
        return entries

    def _replace(self, entry: Entry) -> None:
        self._take_back(entry)
        self.ledger.replace(entry)
        self._feedback.note_replaced(entry.number)

    def _without_early_label(self, document: Document, own: str | None, refused: Reject) -> Outcome:
        """Try a refused document again. If that works, the fault lay with its early label."""
        if isinstance(outcome := self.classify([replace(document, label=own)])[0], Result):
            record = {"id": document.id, "label": document.label}
            label = Message(record, f"the label of {document.message.origin}")
            self._refused_labels[document.message.origin] = Reject(label, refused.reason)
        return outcome

    def process_labels(self, parsed: Sequence[Parsed]) -> list[Outcome]:
        """Apply the records of `[labels]`. Only those that are rejected have an outcome."""
        labels = [
            self._unescaped(each) if "'" in f"{each.id}{each.label}" else each
            for each in parsed
            if type(each) is Document
        ]
        self.variants.note([each.label for each in labels])
        outcomes: list[Any] = []
        for ids, run in _distinct_runs(labels):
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
        self.scorer.score_late([_late_label(entry, label) for entry, label, _ in firsts])
        self._feedback.note_corrections(
            [_late_label(entry, label) for entry, label, _ in changes if entry.label is not None]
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


def _late_label(entry: Entry, label: str | None) -> LateLabel:
    return LateLabel(entry.number, entry.id, entry.prediction, str(label))


def _revises(document: Document, copy: Entry) -> bool:
    """A new text replaces the kept one, unless only the kept one came with a label."""
    has_new_text = not copy.is_copy_of(document) and bool(
        document.text.strip() or document.vector or document.columns
    )
    return has_new_text and (document.label is not None or copy.inline_label is None)


def _distinct_runs(documents: Sequence[Document]) -> Iterator[tuple[list[str], Sequence[Document]]]:
    """Cut where an id repeats. Within a run no record depends on another's row in the ledger."""
    ids, start, seen = [str(each.id) for each in documents], 0, set[str]()
    for at, id_ in enumerate(ids if len(set(ids)) < len(ids) else ()):
        if id_ in seen:
            yield ids[start:at], documents[start:at]
            start, seen = at, set()
        seen.add(id_)
    yield ids[start:], documents[start:]
