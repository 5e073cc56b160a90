"""The parts of a record that only some jobs read: its vector, its columns and its kept fields."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from streamborn.documents.amounts import DecimalCommas
from streamborn.documents.columns import column_features
from streamborn.documents.fields import ALL, Fields
from streamborn.documents.vectors import unit_vector

Extras = tuple[bytes | None, tuple[str, ...], dict[str, Any] | None, dict[str, Any] | None]


class ExtrasReader:
    """Reads those of all records that have the same keys."""

    def __init__(
        self,
        fields: Fields,
        key_of: Callable[[str], str | None],
        other_keys: Sequence[str],
        commas: DecimalCommas,
    ) -> None:
        """`key_of` finds a field among the keys, and `other_keys` are those that have no use."""
        self._vector = key_of(fields.vector) if fields.vector else None
        self._fields = fields
        keys = {name: key_of(name) for name in fields.columns() if name != ALL}
        self._columns = {name: key for name, key in keys.items() if key}
        if ALL in fields.numbers:
            self._columns |= {key: key for key in other_keys}
        self._numbers = fields.numbers_among(self._columns)
        self._commas = commas
        self._kept = {name: key_of(name) for name in fields.keep if name != ALL}
        self._keeps_all = ALL in fields.keep

    def read(self, record: Mapping[str, Any], whole: Mapping[str, Any]) -> Extras:
        """`record` is `whole`, with the nested fields that are named brought to the top."""
        vector = None
        if self._vector:
            vector = unit_vector(record[self._vector], f"the vector in {self._vector!r}")
        columns = {name: record[key] for name, key in self._columns.items()}
        features = column_features(columns, self._fields)
        if not self._fields.decimal:
            for name in self._numbers:
                self._commas.check(name, columns[name])
        kept = None
        if self._kept or self._keeps_all:
            kept = dict(whole) if self._keeps_all else {}
            kept |= {name: record[key] if key else None for name, key in self._kept.items()}
        return vector, features, kept, columns or None
