"""The parts of a record that only some jobs read: its vector, its columns and its kept fields."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from streamborn.documents.columns import category_features, number_features
from streamborn.documents.fields import Fields
from streamborn.documents.vectors import unit_vector

Extras = tuple[bytes | None, tuple[str, ...], dict[str, Any] | None]

_LONG_INTEGER = re.compile(rb"\d{19}")


class ExtrasReader:
    """Reads those of all records that have the same keys. `key_of` finds a field among them."""

    def __init__(self, fields: Fields, key_of: Callable[[str], str | None]) -> None:
        self._vector = key_of(fields.vector) if fields.vector else None
        kinds = (category_features, fields.categories), (number_features, fields.numbers)
        self._columns = [(read, n, k) for read, names in kinds for n in names if (k := key_of(n))]
        self._kept = {name: key_of(name) for name in fields.keep if name != "*"}
        self._keeps_all = "*" in fields.keep

    def read(self, record: Mapping[str, Any], whole: Mapping[str, Any], payload: Any) -> Extras:
        """`record` is `whole`, with the nested fields that are named brought to the top."""
        key, kept = self._vector, None
        vector = unit_vector(record[key], f"the vector in {key!r}") if key else None
        features = (each for read, name, key in self._columns for each in read(name, record[key]))
        if self._kept or self._keeps_all:
            exact = _with_exact_integers(whole, payload)
            values = {**record, **exact}
            kept = dict(exact) if self._keeps_all else {}
            kept |= {name: values[key] if key else None for name, key in self._kept.items()}
        return vector, tuple(dict.fromkeys(features)), kept


def _with_exact_integers(record: Mapping[str, Any], payload: Any) -> Mapping[str, Any]:
    """The quick JSON parser rounds an integer of more than 64 bits."""
    if isinstance(payload, bytes) and _LONG_INTEGER.search(payload):
        with suppress(ValueError, RecursionError):
            if isinstance(exact := json.loads(payload), dict) and exact.keys() == record.keys():
                return exact
    return record
