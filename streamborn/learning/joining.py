"""Joins each document that comes with its early label, or with the copies that are kept of it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from streamborn.documents.document import (
    Document,
    Outcome,
    Parsed,
    Reject,
    Result,
)
from streamborn.documents.labels import members
from streamborn.learning.relabelling import RelabellingProcessor, distinct_runs, late_label
from streamborn.plugins import Message
from streamborn.storage.ledger_rows import Entry

_BEFORE_THE_JOB = -1  # as the count of labels that were learned before a document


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


class JoiningProcessor(RelabellingProcessor):
    """Puts documents into the ledger, each with any label that came before it."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._refused_labels: dict[str, Reject] = {}  # by their documents' origins
        self._only_answers = False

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
        return [each for run in distinct_runs(documents) for each in self._join(*run)]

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
        self.scorer.score_late([late_label(entries[n], entries[n].label) for n in sorted(late)])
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

    def _without_early_label(self, document: Document, own: str | None, refused: Reject) -> Outcome:
        """Try a refused document again. If that works, the fault lay with its early label."""
        if isinstance(outcome := self.classify([replace(document, label=own)])[0], Result):
            record = {"id": document.id, "label": document.label}
            label = Message(record, f"the label of {document.message.origin}")
            self._refused_labels[document.message.origin] = Reject(label, refused.reason)
        return outcome


def _revises(document: Document, copy: Entry) -> bool:
    """A new text replaces the kept one, unless only the kept one came with a label."""
    has_new_text = not copy.is_copy_of(document) and bool(
        document.text.strip() or document.vector or document.columns
    )
    return has_new_text and (document.label is not None or copy.inline_label is None)
