"""The labels of kept documents, as a file that `learn` can read."""

from collections.abc import Sequence
from typing import Any

from streamborn.documents.labels import classes_of
from streamborn.plugins import Codec
from streamborn.plugins.registry import resolve
from streamborn.state.ledger_rows import Entry

PAGE = 2000  # documents


class LabelExport:
    """Encodes a table or JSON Lines, a page at a time."""

    def __init__(self, format_: str, multi_label: bool) -> None:
        self._codec = resolve(Codec, format_)
        self._key = "labels" if multi_label else "label"
        self._is_table = format_ == "csv"

    def header(self) -> bytes:
        """With a byte-order mark, a spreadsheet reads it as UTF-8."""
        return f"\ufeffid,text,{self._key}\n".encode() if self._is_table else b""

    def rows(self, entries: Sequence[Entry]) -> bytes:
        return b"".join(self._codec.encode(self._record(each)) + b"\n" for each in entries)

    def _record(self, entry: Entry) -> dict[str, Any]:
        label = list(classes_of(entry.label)) if self._key == "labels" else entry.label
        return {"id": entry.id, "text": entry.text, self._key: label}
