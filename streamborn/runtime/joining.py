"""Joins documents with labels that come at other times, twice, or wrong."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from streamborn._errors import RecordError
from streamborn.plugins import Prediction
from streamborn.runtime.job import Job
from streamborn.runtime.judge import Judge
from streamborn.runtime.lines import prediction_of
from streamborn.runtime.pacing import Pacing
from streamborn.runtime.records import Document, Label, Reject
from streamborn.runtime.steps import Explained, Outcome, isolated
from streamborn.storage.learner import Learner
from streamborn.storage.ledger import Entry, Ledger

Classify = Callable[[Sequence[Document]], Sequence[Outcome]]

_Record = TypeVar("_Record", Document, Label)
_DAY = 86_400
_log = logging.getLogger(__name__)


class Joiner:
    def __init__(
        self, job: Job, learner: Learner, ledger: Ledger, judge: Judge, clock: Callable[[], int]
    ) -> None:
        self._settings, self._keeps = job.learning, job.keeps_documents()
        self._learner, self.ledger, self._judge, self._tally = learner, ledger, judge, judge.tally
        self.pacing = Pacing(ledger, job.learning.keep_documents)
        self._clock = clock  # counts the labels learned

    def documents(self, documents: Sequence[Document], classify: Classify) -> list[Outcome]:
        """Classify documents, each with the label that it is to be learned with, and keep them."""
        return [each for run in _distinct_runs(documents) for each in self._run(run, classify)]

    def _run(self, documents: Sequence[Document], classify: Classify) -> Iterator[Outcome]:
        ids = [str(document.id) for document in documents]
        entries, early = self.ledger.entries(ids), self.ledger.early_labels(ids)
        forgotten = self.ledger.forgotten(ids)
        planned: list[tuple[Document, Entry | None]] = []
        for id_, document in zip(ids, documents, strict=True):
            copies = self._copies_of(document, entries.get(id_, []))
            label = early.get(id_, document.label)
            is_repeat = copies and (self._settings.dedupe or label is None or not copies[-1].label)
            if not (is_repeat or id_ in forgotten):
                planned.append((document._replace(label=label), self._entry(document, label)))
                continue
            planned.append((document._replace(label=None), None))
            if label is None or id_ in forgotten:
                continue
            if label == copies[-1].inline_label:  # even if a later label has replaced it
                self._tally.repeated += 1
                continue
            *outcomes, own = self._classify(planned, classify, early)
            planned = []
            copies[-1].inline_label = label
            [reject] = self._relabel([(copies, label)])
            self._tally.accepted -= reject is not None
            yield from (*outcomes, reject or own)
        yield from self._classify(planned, classify, early)

    def _copies_of(self, document: Document, entries: list[Entry]) -> list[Entry]:
        # Rows are deleted a batch at a time, but what counts as kept must not depend on that.
        oldest = self.ledger.last_number - self._settings.keep_documents
        kept = [each for each in entries if each.number > oldest]
        # A line number comes round again after a rotation.
        return kept if document.has_id else [each for each in kept if each.text == document.text]

    def _entry(self, document: Document, label: str | None) -> Entry:
        self.ledger.last_number += 1
        number, unsent = self.ledger.last_number, Prediction(None, 0.0)
        return Entry(number, str(document.id), label, document.label, None, unsent, document.text)

    def _classify(
        self,
        planned: list[tuple[Document, Entry | None]],
        classify: Classify,
        early: dict[str, str],
    ) -> Sequence[Outcome]:
        clock, kept = self._clock(), []
        outcomes = classify([document for document, _ in planned])
        for (_, entry), outcome in zip(planned, outcomes, strict=True):
            if entry and isinstance(outcome, Prediction | Explained):
                entry.prediction = prediction_of(outcome)
                if entry.label is not None and self._settings.enabled:
                    entry.learned_at, clock = clock, clock + 1
                kept.append(entry)
        self.ledger.add(kept if self._keeps else [], time.time())
        self.ledger.drop_early_labels(entry.id for entry in kept if entry.id in early)
        return outcomes

    def labels(self, labels: Sequence[Label]) -> list[Reject | None]:
        outcomes: list[Reject | None] = []
        for run in _distinct_runs(labels):
            ids = [each.id for each in run]
            entries, forgotten = self.ledger.entries(ids), self.ledger.forgotten(ids)
            early = {
                id_: label for id_, label in run if id_ not in entries and id_ not in forgotten
            }
            self.ledger.add_early_labels(early, time.time())
            outcomes += self._relabel([(entries.get(id_, []), label) for id_, label in run])
        return outcomes

    def _relabel(self, changes: list[tuple[list[Entry], str]]) -> list[Reject | None]:
        """Give each group of entries its label. One that the model refuses keeps its old label."""
        moves = [
            (n, entry, label)
            for n, (entries, label) in enumerate(changes)
            for entry in entries
            if entry.label != label
        ]
        self._tally.repeated += sum(bool(entries) for entries, _ in changes) - len(
            {n for n, *_ in moves}
        )
        taken_back = {entry.number for _, entry, _ in moves if self._take_back(entry)}
        outcomes = self._learn(
            [entry.text for _, entry, _ in moves], [label for *_, label in moves]
        )

        rejects: list[Reject | None] = [None] * len(changes)
        were_waiting = 0
        for (n, entry, label), outcome in zip(moves, outcomes, strict=True):
            if isinstance(outcome, Reject):
                rejects[n] = outcome
                if entry.number in taken_back:
                    [refused] = self._learn([entry.text], [entry.label])
                    entry.learned_at = None if refused else self._clock()
                continue
            entry.learned_at = self._clock() if self._settings.enabled else None
            if entry.label is None:
                self._judge.score(entry.prediction, label)
                self._tally.labelled += 1
                were_waiting += 1
            else:
                self._tally.corrected += 1
            entry.label = label
        self.ledger.update([entry for _, entry, _ in moves], were_waiting)
        return rejects

    def _learn(self, texts: Sequence[str], labels: Sequence[str | None]) -> Sequence[Outcome]:
        if not self._settings.enabled:
            return [None] * len(texts)
        model, estimator = self._learner.model, self._learner.estimator
        return isolated(lambda *batch: model.learn(estimator, *batch), texts, labels)

    def _take_back(self, entry: Entry) -> bool:
        if entry.label is None or entry.learned_at is None or not self._settings.enabled:
            return False
        age = self._clock() - entry.learned_at
        try:
            self._learner.model.correct(self._learner.estimator, entry.text, entry.label, age)
        except RecordError as error:
            _log.warning("Only adding the new label of %.80r: %s", entry.id, error)
            return False
        return True

    def expire(self, by_age: bool) -> None:
        most, days, tally = self._settings.keep_documents, self._settings.keep_days, self._tally
        documents, labels = self.ledger.expire(most, time.time() - days * _DAY if by_age else 0)
        limits = f"keep_documents is {most:,} and keep_days {days:g}"
        if documents and not tally.expired_documents:
            _log.warning("Documents have begun to expire with no label: %s.", limits)
        if labels and not tally.expired_labels:
            _log.warning("Labels have begun to expire with no document: %s.", limits)
        self.pacing.after_expiry()
        tally.expired_documents += documents
        tally.expired_labels += labels
        tally.waiting_documents = self.ledger.waiting_documents
        tally.waiting_labels = self.ledger.waiting_labels


def _distinct_runs(records: Sequence[_Record]) -> Iterator[Sequence[_Record]]:
    """Within a run no record depends on another, so it can be looked up and learned at once."""
    start = 0
    seen: set[str] = set()
    for at, record in enumerate(records):
        if (id_ := str(record.id)) in seen:
            yield records[start:at]
            start, seen = at, set()
        seen.add(id_)
    yield records[start:]
