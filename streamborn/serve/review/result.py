"""The result of a review: every row of the export, with its label or else the model's guess."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import count
from typing import IO, Any, NamedTuple

from msgspec.structs import replace

from streamborn.answers.classifier import Classifier
from streamborn.documents.columns import column_values
from streamborn.documents.document import Document, Kind, Result, content_ids
from streamborn.documents.fields import flattened
from streamborn.documents.labels import tags_of
from streamborn.documents.output import reject_fields
from streamborn.documents.parser import Parser
from streamborn.documents.vectors import as_numbers
from streamborn.plugins import BLANK_LINE, Label, Message, Prediction, field_key
from streamborn.runtime.sources import Backlog, Feed
from streamborn.serve.review.job_reader import JobReader
from streamborn.serve.review.tables import Columns, Record, write_table
from streamborn.state import ledger_pages
from streamborn.state.ledger_rows import Entry

_ADDED = ("by", "guess", "probability", "reason")
_AT_ONCE = 250  # rows


class _Row(NamedTuple):
    """One that could not be read has no document."""

    record: Record
    document: Document | None


class ReviewResult:
    """A job that reads no files has no export, and gives the documents that it keeps."""

    def __init__(self, job: JobReader) -> None:
        self._job = job
        settings = job.loop.store.job
        self._source = settings.source
        self._fields = settings.fields
        self._classifier = Classifier(job.present_model(), settings.answers)
        self._multi_label = self._classifier.learner.multi_label
        files = self._source.local_files()
        self._has_export = bool(files) and all(each.is_file() for each in files)

    def write(self, file: IO[bytes], format_: str) -> None:
        columns = Columns()
        for rows in self._pages():
            for row in rows:
                columns.note(row.record)
        own = {field_key(name): name for name in columns.widths}
        names = self._names(own)
        columns.widths |= dict.fromkeys(names.values(), 1)
        self._job.catch_up()
        write_table(file, format_, columns, self._records(names))

    def _names(self, own: Mapping[str, str]) -> dict[str, str]:
        """Name the columns that it fills in. Of the export's own, that is only the label's."""
        fields = self._fields
        names = {}
        if field_key(fields.id) not in own:
            names["id"] = fields.id
        names["label"] = own.get(field_key(fields.label), fields.label)
        if self._multi_label and "label" in fields.left_unnamed() and "labels" in own:
            names["label"] = own["labels"]
        for role in _ADDED:
            name = role
            while name in own or name in map(field_key, names.values()):
                name = f"review_{name}"
            names[role] = name
        return names

    def _records(self, names: Mapping[str, str]) -> Iterator[Record]:
        for rows in self._pages():
            documents = [row.document for row in rows if row.document]
            entries = self._job.run(partial(self._entries_of, documents))
            guesses = self._guesses(documents)
            places = count()
            for record, document in rows:
                cells: dict[str, Any] = {"reason": "rejected"}
                if document:
                    place = next(places)
                    if place not in entries:
                        continue
                    cells = self._cells(document, entries[place], guesses[place])
                added = {name: cells.get(role) for role, name in names.items()}
                if "label" not in cells and names["label"] in dict(flattened(record)):
                    del added[names["label"]]
                elif "label" not in cells and document:  # a blank would hide one inside a list
                    added[names["label"]] = self._spelled(document.label)
                yield {**record, **added}

    def _entries_of(self, documents: Sequence[Document]) -> dict[int, Entry | None]:
        """Find what holds each one's answer, by its place. One that was erased is left out."""
        ledger = self._job.ledger
        aliases = self._classifier.learner.class_rules().aliases
        keys = [[str(each.id), *content_ids(each, aliases)] for each in documents]
        forgotten = ledger.forgotten({key for own in keys for key in own})
        copies = ledger.entries([own[0] for own in keys])
        entries: dict[int, Entry | None] = {}
        for place, (document, own) in enumerate(zip(documents, keys, strict=True)):
            if not forgotten.keys().isdisjoint(own):
                continue
            same = [e for e in copies.get(own[0], ()) if document.has_id or e.is_copy_of(document)]
            entry = same[-1] if same else None
            has_label = entry.answer() is not None if entry else document.label is not None
            if not has_label:
                entry = self._job.backlog.twin_of(document) or entry
            entries[place] = entry
        return entries

    def _cells(self, document: Document, entry: Entry | None, guess: Prediction) -> dict[str, Any]:
        """Give them by their roles. The label is among them only if it is not the row's own."""
        cells: dict[str, Any] = {"id": document.id}
        if entry and entry.label != document.label:
            cells["label"] = self._spelled(entry.label)
        if entry and entry.answer() is not None:
            cells["by"] = entry.given and entry.given.by
            cells["reason"] = None if entry.answer() else "none_of_these"
        elif entry or not document.label:
            cells["reason"] = guess.reason
            if guess.reason not in ("untrained", "no_known_words"):
                cells["guess"] = self._spelled(guess.label)
                cells["probability"] = round(guess.probability, 4)
        return cells

    def _guesses(self, documents: Sequence[Document]) -> list[Prediction]:
        outcomes = self._classifier.process([replace(d, label=None) for d in documents], Kind.TRIAL)
        predictions = [each.prediction if isinstance(each, Result) else None for each in outcomes]
        guesses = [each or Prediction(None, 0.0, "no_known_words") for each in predictions]
        return self._classifier.scorer.policy.decide(guesses, [None] * len(guesses))

    def _spelled(self, label: Label | None) -> Any:
        if label is None or not self._multi_label:
            return label
        separator = self._fields.label_separator
        tags = tags_of(label)
        return separator.join(tags) if separator and tags else list(tags)

    def _pages(self) -> Iterator[list[_Row]]:
        if self._has_export:
            return self._export_pages()
        pages = self._job.pages(ledger_pages.documents(self._job.ledger))
        return ([self._kept_row(each.document()) for each in page] for page in pages)

    def _export_pages(self) -> Iterator[list[_Row]]:
        codec = self._source.codec
        parser = Parser(self._fields, needs_labels=False, multi_label=self._multi_label)
        parser.reads_mail = self._classifier.learner.reads_mail()
        with closing(Backlog(self._source, None)) as reader:
            feed = Feed(reader, codec)
            while feed.is_live:
                self._job.check_running()
                messages = [each for each in feed.read(_AT_ONCE) if each.error != BLANK_LINE]
                rows = []
                for message, parsed in zip(messages, parser.parse(messages, codec), strict=True):
                    record = self._record_of(message)
                    if isinstance(parsed, Document):
                        rows.append(_Row(record, parsed))
                    else:
                        raw = {self._fields.text[0]: reject_fields(parsed)["raw"]}
                        rows.append(_Row(record or raw, None))
                yield rows

    def _record_of(self, message: Message) -> Record:
        """A source that has given a row another id has the row itself as metadata."""
        if isinstance(message.metadata, Mapping):
            return message.metadata
        payload = message.payload
        if isinstance(payload, Mapping):
            return payload
        if payload is not None and not message.error:
            with suppress(ValueError):
                return self._source.codec.decode(payload)
        return {}

    def _kept_row(self, document: Document) -> _Row:
        fields = self._fields
        record: dict[str, Any] = {fields.id: document.id, "text": document.text}
        if document.columns:
            record |= column_values(document, fields)
        if document.vector and fields.vector:
            record[fields.vector] = as_numbers(document.vector)
        return _Row(record, replace(document, label=None))
