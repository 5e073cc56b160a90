"""The parts of a record that only some jobs read: its vector, its columns and its kept fields."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from streamborn.documents.columns import column_features
from streamborn.documents.fields import Fields
from streamborn.documents.vectors import unit_vector
from streamborn.plugins import read_json

Extras = tuple[bytes | None, tuple[str, ...], dict[str, Any] | None, dict[str, Any] | None]


class ExtrasReader:
    """Reads those of all records that have the same keys. `key_of` finds a field among them."""

    def __init__(self, fields: Fields, key_of: Callable[[str], str | None]) -> None:
        self._vector = key_of(fields.vector) if fields.vector else None
        self._fields = fields
        keys = {name: key_of(name) for name in fields.columns()}
        self._columns = {name: key for name, key in keys.items() if key}
        self._kept = {name: key_of(name) for name in fields.keep if name != "*"}
        self._keeps_all = "*" in fields.keep

    def read(self, record: Mapping[str, Any], whole: Mapping[str, Any], payload: Any) -> Extras:
        """`record` is `whole`, with the nested fields that are named brought to the top."""
        vector = None
        if self._vector:
            vector = unit_vector(record[self._vector], f"the vector in {self._vector!r}")
        kept = None
        columns = {name: record[key] for name, key in self._columns.items()}
        if self._kept or self._keeps_all:
            exact = with_exact_integers(whole, payload)
            values = {**record, **exact}
            kept = dict(exact) if self._keeps_all else {}
            kept |= {name: values[key] if key else None for name, key in self._kept.items()}
        return vector, column_features(columns, self._fields), kept, columns or None


def with_exact_integers(record: Mapping[str, Any], payload: Any) -> Mapping[str, Any]:
    """The quick JSON parser rounds an integer of more than 64 bits."""
    may_be_rounded = any(type(each) in (float, dict, list) for each in record.values())
    if isinstance(payload, bytes) and may_be_rounded:
        with suppress(ValueError):  # another codec may have read it
            exact = read_json(payload, exact_integers=True)
            if isinstance(exact, dict) and exact.keys() == record.keys():
                return exact
    return record
