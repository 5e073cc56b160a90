"""Teaches the kept labels to a model that lacks them: a rebuilt one, or one that is rolled back."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from msgspec.structs import replace

from streamborn._errors import RecordError, StreambornError
from streamborn.documents.columns import column_features, column_values
from streamborn.documents.document import (
    Document,
    Effect,
    Kind,
    Outcome,
    Parsed,
    Receipt,
    Result,
    batch_of,
    is_among,
    is_by_teacher,
    rejected,
)
from streamborn.documents.fields import Fields
from streamborn.documents.stage import Stage
from streamborn.plugins import Label, Learner
from streamborn.state.kept_labels import KeptLabels, Row
from streamborn.state.ledger_rows import Entry

_BATCH = 4096  # documents


class Lessons:
    """The kept labels that came after one sequence, as they stood at another, in their order."""

    def __init__(
        self,
        labels: KeptLabels,
        after: int,
        up_to: int,
        fields: Fields,
        teach: Callable[[list[Parsed]], object],
        since: float = 0,
    ) -> None:
        """Those whose document came before the time `since` are left out."""
        self._labels = labels
        self._after = after
        self._up_to = up_to
        self._fields = fields
        self._teach = teach
        self._due: Iterator[tuple[int, Document]] = labels.to_learn(after, up_to, since)
        self._next = next(self._due, None)

    def has_any_before(self, place: float) -> bool:
        return self._next is not None and self._next[0] < place

    def teach_before(self, place: float) -> None:
        """Teach those that came before the job had read so many documents."""
        while self.has_any_before(place):
            batch: list[Document] = []
            while self._next and self._next[0] < place and len(batch) < _BATCH:
                batch.append(self._next[1])
                self._next = next(self._due, None)
            self._teach([self._refitted(d) if d.columns or d.vector else d for d in batch])

    def take_back_outdated(
        self, learner: Learner, learned: int, from_sources: Callable[[list[str]], list[Entry]]
    ) -> None:
        """Take back what these replace, from a model that has `learned` so many labels.

        That is an older kept label or, for an id that had none, what it has `from_sources`.
        """
        for ids in self._labels.ids_changed(self._after, self._up_to):
            outdated = []
            newly_kept = []
            for id_, rows in self._histories(ids).items():
                if rows[0].entry.sequence > self._after:
                    newly_kept.append(id_)
                for row in rows:
                    if row.stands_at(self._after) and not row.stands_at(self._up_to):
                        outdated.append(row.entry)
            for entry in outdated + from_sources(newly_kept):
                if entry.label and entry.learned_at is not None:
                    with suppress(RecordError):  # it was refused then, too
                        age = max(learned - entry.learned_at, 0)
                        learner.take_back(batch_of([entry.document()]), age)

    def outranked(self, records: Sequence[Document]) -> set[int]:
        """Give the places of a source's records for which the kept labels have the last word."""
        histories = self._histories([str(each.id) for each in records])
        found = set()
        for n, record in enumerate(records):
            if record.has_id:
                is_kept = str(record.id) in histories
            else:  # its file may have another name by now, and its origin be another document's
                is_kept = _line_and_content(record) in self._without_ids
            if is_kept:
                found.add(n)
        return found

    def overrules_the_teacher(self, records: Sequence[Document]) -> bool:
        """Tell whether any has a label of which the job has not heard, and a teacher's instead."""
        histories = self._histories([str(each.id) for each in records if each.label])
        return any(
            all(is_by_teacher(row.entry.given) for row in rows) for rows in histories.values()
        )

    @cached_property
    def _without_ids(self) -> set[int]:
        return set(map(_line_and_content, self._labels.documents_without_ids(self._up_to)))

    def waiting(self, records: Sequence[Document]) -> dict[str, Label]:
        """Give by id the labels that wait, as for a document that had expired when they came."""
        found = {}
        for id_, rows in self._labels.histories([str(each.id) for each in records]).items():
            for row in rows:
                if row.entry.label and not row.entry.number and row.stands_at(self._up_to):
                    found[id_] = row.entry.label
        return found

    def _histories(self, ids: Collection[str]) -> dict[str, list[Row]]:
        """Leave out the labels that wait for a document, and what came after the last sequence."""
        histories = {}
        for id_, rows in self._labels.histories(ids).items():
            own = [row for row in rows if row.entry.number and row.entry.sequence <= self._up_to]
            if own:
                histories[id_] = own
        return histories

    def _refitted(self, document: Document) -> Parsed:
        """The job may have other columns than when it kept the document, or no vector."""
        fields = self._fields
        try:
            columns = column_features(column_values(document, fields), fields)
        except ValueError as error:
            return rejected(document, error)
        return replace(document, columns=columns, vector=document.vector if fields.vector else None)


class Interleaver(Stage):
    """Hands on the records that the sources give again, and the kept labels in their places."""

    def __init__(
        self,
        stage: Stage,
        learner: Learner,
        lessons: Lessons | None,
        forgotten: Collection[str],
        place: int,
        needs_unlabelled: bool,
        reads_on: bool = False,
    ) -> None:
        """`place` counts the source's documents before the first that it gets.

        If it `reads_on`, it also gets records that the job has never read.
        """
        self._reads_on = reads_on
        self._stage = stage
        self._learner = learner
        self._lessons = lessons
        self._forgotten = forgotten
        self._place = place
        self._needs_unlabelled = needs_unlabelled

    def process(self, documents: Sequence[Document], kind: Kind) -> list[Outcome]:
        if self._reads_on and self._lessons and self._lessons.overrules_the_teacher(documents):
            raise StreambornError(
                "a source has new labels for documents that the teacher has answered. Run the job "
                "first, so that they replace the teacher's, and then rebuild. The job reads a "
                "rewritten file only under a new name."
            )
        set_aside = self._lessons.outranked(documents) if self._lessons else set()
        aliases = self._learner.class_rules().aliases
        set_aside |= {n for n, d in enumerate(documents) if is_among(d, self._forgotten, aliases)}
        waiting = self._lessons.waiting(documents) if self._lessons else {}
        if waiting:
            documents = [
                self._with_label(each, waiting.get(str(each.id)), is_set_aside=n in set_aside)
                for n, each in enumerate(documents)
            ]
        for n in sorted(set_aside):
            self._take_back_inherited(documents[n])
        wanted = [
            n
            for n, each in enumerate(documents)
            if n not in set_aside and (each.label or each.learned_as or self._needs_unlabelled)
        ]
        outcomes: dict[int, Outcome] = {}
        for run in self._runs(wanted, kind):
            found = self._stage.process([documents[n] for n in run], kind)
            outcomes.update(zip(run, found, strict=True))
        if kind is Kind.DOCUMENT:
            self._place += len(documents)
        return [outcomes.get(n) or _passed_over(each, kind) for n, each in enumerate(documents)]

    def _runs(self, wanted: list[int], kind: Kind) -> Iterator[list[int]]:
        """Cut where kept labels came between two documents, and teach those there."""
        lessons = self._lessons
        run: list[int] = []
        for n in wanted:
            if lessons and kind is Kind.DOCUMENT and lessons.has_any_before(self._place + n + 1):
                yield run
                run = []
                lessons.teach_before(self._place + n + 1)
            run.append(n)
        yield run

    def _with_label(self, record: Document, label: Label | None, is_set_aside: bool) -> Document:
        if label is None or is_set_aside:
            return record
        self._take_back_inherited(record)
        return replace(record, label=label, learned_as=None)

    def _take_back_inherited(self, document: Document) -> None:
        """The model that the job started from has learned it as the source has it."""
        if document.learned_as:
            with suppress(RecordError):
                self._learner.forget(batch_of([replace(document, label=document.learned_as)]), 0)


def _line_and_content(document: Document) -> int:
    return hash((str(document.id).rpartition(":")[2], document.text, document.vector))


def _passed_over(record: Document, kind: Kind) -> Outcome:
    if kind is Kind.LATE_LABEL:
        return Receipt(record, Effect.REPEATED)
    return Result(replace(record, label=None) if record.label else record)
