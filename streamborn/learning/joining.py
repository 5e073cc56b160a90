"""Joins documents with labels that come at other times, twice, or wrong."""

import logging
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from streamborn._errors import RecordError
from streamborn.documents.document import (
    Document,
    Outcome,
    Parsed,
    Reject,
    Result,
    around_rejects,
)
from streamborn.learning.classifier import Classifier
from streamborn.learning.processor import ModelProcessor
from streamborn.learning.scorer import PredictionScorer
from streamborn.plugins import Message
from streamborn.storage.ledger import Entry, Ledger

_DAY = 86_400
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
    inline_labels: dict[int, str | None] = field(default_factory=dict)  # where those differ
    unkept: set[int] = field(default_factory=set)
    replaced: dict[int, list[Entry]] = field(default_factory=dict)  # copies with an older text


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
        self._refused_labels: list[Outcome] = []

    def process(
        self, parsed: Sequence[Parsed], classified: list[Outcome] | None = None
    ) -> list[Outcome]:
        """After the records' own outcomes come the rejects of early labels."""
        outcomes = super().process(parsed)
        refused, self._refused_labels = self._refused_labels, []
        self.stats.rejected += len(refused)
        return outcomes + refused

    def _process(self, documents: Sequence[Document]) -> list[Outcome]:
        return [each for run in _distinct_runs(documents) for each in self._join(*run)]

    def _join(self, ids: list[str], documents: Sequence[Document]) -> list[Outcome]:
        """Classify in as few calls as give what one document at a time would."""
        entries, early = self.ledger.entries(ids), self.ledger.early_labels(ids)
        forgotten, classes = self.ledger.forgotten(ids), set(self.classifier.labels())
        known, stretch, outcomes = {*entries, *early, *forgotten}, _Stretch(), list[Outcome]()
        for id_, document in zip(ids, documents, strict=True):
            stretch.documents.append(document)
            if id_ not in known:
                continue
            n, label = len(stretch.documents) - 1, early.get(id_, document.label)
            copies = (
                self._copies_of(document, entries[id_], n - len(stretch.unkept))
                if id_ in entries
                else []
            )
            is_repeat = copies and (self.retention.dedupe or label is None or not copies[-1].label)
            if id_ in forgotten or (is_repeat and not _revises(document, label, copies[-1])):
                stretch.documents[n] = document._replace(label=None)
                stretch.unkept.add(n)
                if id_ in forgotten or label is None:
                    continue
                if label == copies[-1].inline_label:  # even if a later label has replaced it
                    self.stats.repeated += 1
                    continue
                outcomes, stretch = outcomes + self._classify_and_keep(stretch), _Stretch()
                self.ledger.note_inline_label(copies[-1], label)
                outcomes[-1] = (
                    self._relabel([document._replace(label=label)], [copies])[0] or outcomes[-1]
                )
                continue
            if id_ in early:
                stretch.documents[n] = Document(document.id, document.text, label, *document[3:])
                stretch.inline_labels[n] = document.label
            if is_repeat:
                stretch.replaced[n] = copies
            # What follows must see an old text taken back, or a refused early label left out.
            if (is_repeat and copies[-1].label) or (id_ in early and label not in classes):
                outcomes, stretch = outcomes + self._classify_and_keep(stretch), _Stretch()
                classes = set(self.classifier.labels())
        return outcomes + self._classify_and_keep(stretch)

    def _copies_of(self, document: Document, entries: list[Entry], pending: int) -> list[Entry]:
        # Rows are deleted a batch at a time, but what counts as kept must not depend on that.
        oldest = self.ledger.last_number + pending - self.retention.documents
        kept = [each for each in entries if each.number > oldest]
        # A line number comes round again after a rotation.
        return kept if document.has_id else [each for each in kept if each.text == document.text]

    def _classify_and_keep(self, stretch: _Stretch) -> list[Outcome]:
        clock, number, rows = self._clock(), self.ledger.last_number, list[Entry]()
        outcomes, inline_labels = self.classify(stretch.documents), stretch.inline_labels
        for n, inline_label in inline_labels.items():
            if isinstance(refused := outcomes[n], Reject):
                outcomes[n] = self._without_early_label(stretch.documents[n], inline_label, refused)
        for n, outcome in enumerate(outcomes := self._score(outcomes)):
            if n in stretch.unkept:
                continue
            number += 1
            if type(outcome) is Result:
                (id_, text, label, _, _), prediction, _ = outcome
                learned_at = None
                if label is not None and self.learns:
                    learned_at, clock = clock, clock + 1
                inline_label = inline_labels.get(n, label)
                row = number, str(id_), label, inline_label, learned_at, prediction, text
                rows.append(tuple.__new__(Entry, row))
        for n, copies in stretch.replaced.items():
            for older in copies if type(outcomes[n]) is Result else ():
                self._take_back(older)
                self.ledger.replace(older)
        self.ledger.last_number = number
        self.ledger.add(rows if self.retention.keeps_new else [], time.time())
        joined = (stretch.documents[n] for n in inline_labels if type(outcomes[n]) is Result)
        self.ledger.drop_early_labels([str(each.id) for each in joined])
        return outcomes

    def _without_early_label(self, document: Document, own: str | None, refused: Reject) -> Outcome:
        """Try a refused document again. If that works, the fault lay with its early label."""
        if isinstance(outcome := self.classify([document._replace(label=own)])[0], Result):
            record = {"id": document.id, "label": document.label}
            label = Message(record, f"the label of {document.message.origin}")
            self._refused_labels.append(Reject(label, refused.reason))
        return outcome

    def process_labels(self, parsed: Sequence[Parsed]) -> list[Outcome]:
        """Apply the records of `[labels]`. Only those that are rejected have an outcome."""
        labels = self._unescaped([each for each in parsed if type(each) is Document])
        self.variants.note([each.label for each in labels])
        outcomes: list[Any] = []
        for ids, run in _distinct_runs(labels):
            entries, forgotten = self.ledger.entries(ids), self.ledger.forgotten(ids)
            pairs = zip(ids, run, strict=True)
            early = {i: str(d.label) for i, d in pairs if i not in entries and i not in forgotten}
            self.ledger.add_early_labels(early, time.time())
            outcomes += self._relabel(run, [entries.get(id_, ()) for id_ in ids])
        rejects = list(filter(None, around_rejects(parsed, outcomes)))
        self.stats.labels += len(parsed) - len(rejects)
        self.stats.rejected += len(rejects)
        self.stats.rejected_labels += len(rejects)
        return rejects

    def _unescaped(self, labels: list[Document]) -> list[Document]:
        """Drop the ' that a table sink put before a kept id, or a class, such as -Xy9."""
        for n, (id_, _, label, _, _) in enumerate(labels):
            if (
                type(id_) is str
                and id_[0] == "'"
                and list(self.ledger.entries([id_, id_[1:]])) == [id_[1:]]
            ):
                labels[n] = labels[n]._replace(id=id_[1:])
            if label and label[0] == "'" and {label, label[1:]} & self.variants.seen == {label[1:]}:
                labels[n] = labels[n]._replace(label=label[1:])
        return labels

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
        firsts = [(entry.prediction, label) for entry, label, _ in changes if entry.label is None]
        self.stats.labelled += len(firsts)
        self.stats.corrected += len(changes) - len(firsts)
        self.scorer.score_late(firsts)
        self.ledger.relabel(changes)
        return rejects

    def _learn(self, lessons: list[tuple[Entry, str | None, Message]]) -> Sequence[Outcome | None]:
        """Learn kept documents, each with a label and the message that brought it."""
        documents = [
            tuple.__new__(Document, (e.id, e.text, label, True, m)) for e, label, m in lessons
        ]
        return self.classifier.learn(documents) if self.learns else [None] * len(documents)

    def _take_back(self, entry: Entry) -> bool:
        if entry.label is None or entry.learned_at is None or not self.learns:
            return False
        try:
            self.classifier.correct(entry.text, entry.label, self._clock() - entry.learned_at)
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


def _revises(document: Document, label: str | None, copy: Entry) -> bool:
    """Tell whether a repeat has a new text, and either a new label or one yet to come."""
    has_new_text = document.text != copy.text and bool(document.text.strip())
    return has_new_text and (copy.label is None or label not in (None, copy.inline_label))


def _distinct_runs(documents: Sequence[Document]) -> Iterator[tuple[list[str], Sequence[Document]]]:
    """Cut where an id repeats. Within a run no record depends on another's row in the ledger."""
    ids, start, seen = [str(each.id) for each in documents], 0, set[str]()
    for at, id_ in enumerate(ids if len(set(ids)) < len(ids) else ()):
        if id_ in seen:
            yield ids[start:at], documents[start:at]
            start, seen = at, set()
        seen.add(id_)
    yield ids[start:], documents[start:]
