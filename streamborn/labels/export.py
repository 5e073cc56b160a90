"""The labelled documents of a ledger, as a file from which `learn` makes the same model."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from streamborn.documents.columns import column_values
from streamborn.documents.fields import ALL, Fields
from streamborn.documents.labels import tags_of
from streamborn.documents.vectors import as_numbers
from streamborn.plugins import Codec, Label
from streamborn.plugins.registry import resolve
from streamborn.state.ledger import Ledger
from streamborn.state.ledger_rows import Entry


class LabelExport:
    """Encodes a table or JSON Lines, in the order in which the labels were learned."""

    def __init__(
        self, ledger: Ledger, fields: Fields, multi_label: bool, format_: str, details: bool
    ) -> None:
        """With `details`, it also has each label's time and what it replaced, and retired ones."""
        self.count = 0
        self._ledger = ledger
        self._fields = fields
        self._multi_label = multi_label
        self._codec = resolve(Codec, format_)
        self._is_table = format_ == "csv"
        self._details = details
        self._label_key = "labels" if multi_label else "label"

    def pages(self) -> Iterator[bytes]:
        """The job may go on between two pages."""
        names = dict.fromkeys(each for each in self._fields.columns() if each != ALL)
        if self._is_table and ALL in self._fields.numbers:
            for page in self._ledger.labelled():
                names |= dict.fromkeys(name for each in page for name in each.values or ())
                yield b""
        columns = self._columns(list(names)) if self._is_table else None
        if columns:  # with a byte-order mark, a spreadsheet reads it as UTF-8
            yield "\ufeff".encode() + self._line(dict(zip(columns, columns, strict=True)))
        for page in self._ledger.labelled():
            entries = [each for each in page if self._details or each.learned_at is not None]
            records = list(map(self._record, entries))
            if self._details:
                self._add_details(records, entries)
            if columns:
                records = [{name: each.get(name) for name in columns} for each in records]
            self.count += len(records)
            yield b"".join(map(self._line, records))

    def _line(self, record: dict[str, Any]) -> bytes:
        return self._codec.encode(record) + b"\n"

    def _columns(self, own: list[str]) -> list[str]:
        fields = self._fields
        names = ["id", "text", self._label_key, *own]
        if fields.vector:
            names.append(fields.vector)
        if self._details or self._ledger.kept_labels.has_names():
            names.append("by")
        if self._details:
            names += ["time", "replaced"]
        return list(dict.fromkeys(names))

    def _record(self, entry: Entry) -> dict[str, Any]:
        record = {"id": entry.id, "text": entry.text, self._label_key: self._spelled(entry.label)}
        if entry.columns:
            values = column_values(entry.document(), self._fields)
            record |= {name: value for name, value in values.items() if name not in record}
        if entry.vector and self._fields.vector:
            record[self._fields.vector] = as_numbers(entry.vector)
        if entry.given and entry.given.by:
            record["by"] = entry.given.by
        return record

    def _add_details(self, records: list[dict[str, Any]], entries: Sequence[Entry]) -> None:
        histories = self._ledger.kept_labels.histories([e.id for e in entries if e.is_kept])
        for record, entry in zip(records, entries, strict=True):
            record.setdefault("by", None)
            record |= {"time": None, "replaced": entry.inline_label}
            if entry.given and entry.given.time:
                given_at = datetime.fromtimestamp(entry.given.time, UTC)
                record["time"] = given_at.isoformat(timespec="milliseconds")
            for row in histories.get(entry.id, ()):
                if row.superseded_by == entry.sequence and row.entry.number:
                    record["replaced"] = row.entry.label
            replaced = record["replaced"]
            record["replaced"] = None if replaced == entry.label else self._spelled(replaced)

    def _spelled(self, label: Label | None) -> Any:
        return list(tags_of(label)) if label and self._multi_label else label
