"""In Python, a dict or a frame's row that is read by a model's fields, as a job would read it."""

from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from numbers import Number
from typing import Any

import numpy as np

from streamborn._errors import RecordError
from streamborn.documents.amounts import CommaLead
from streamborn.documents.document import Kind, Reject
from streamborn.documents.fields import ALL, Fields
from streamborn.documents.parser import Parser, parser_for
from streamborn.documents.texts import cleaned
from streamborn.plugins import Codec, Message, field_key, is_mail
from streamborn.plugins.registry import resolve


class Records:
    """A dict of numbers that names none of the fields is still taken for ready features."""

    def __init__(self, fields: Fields) -> None:
        self._parser = Parser(fields, needs_labels=False)
        self._codec = resolve(Codec, "json")
        self._mail_parser = parser_for(Kind.QUESTION, fields, needs_labels=False, multi_label=False)
        self._clean = fields.clean
        self.takes_all = ALL in fields.numbers
        self._columns = set(map(field_key, fields.columns()))
        names = (*fields.text, *fields.required(), *fields.columns())
        outer_names = (name.partition(".")[0] for name in names)
        self._names = set(map(field_key, (*names, *outer_names)))

    def go_on_from(self, comma_lead: CommaLead) -> None:
        self._parser.commas.go_on_from(comma_lead)

    def names_any(self, columns: Any) -> bool:
        if self.takes_all:
            return len(columns) > 0
        return not self._names.isdisjoint(map(field_key, columns))

    def read(self, x: Any, reads_mail: bool) -> Any:
        self._parser.reads_mail = reads_mail
        if isinstance(x, str):
            if reads_mail and is_mail(x):
                return self._parsed({"text": x}, self._mail_parser)
            return cleaned(x, self._clean)
        if type(x).__name__ == "Series":
            x = x.to_dict()
        if self.takes_all and isinstance(x, list | tuple | np.ndarray):
            x = dict(enumerate(x))
        if not isinstance(x, Mapping) or self._are_features(x):
            return x
        return self._parsed({str(key): _plain(value) for key, value in x.items()}, self._parser)

    def _parsed(self, record: Mapping[str, Any], parser: Parser) -> Any:
        [parsed] = parser.parse([Message(record, "")], self._codec)
        if isinstance(parsed, Reject):
            raise RecordError(parsed.reason)
        return parsed if parsed.vector or parsed.columns else parsed.text

    def _are_features(self, x: Mapping[Any, Any]) -> bool:
        are_numbers = all(isinstance(value, Number) for value in x.values())
        return are_numbers and not self.takes_all and self._columns.isdisjoint(map(field_key, x))


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if type(value).__name__ in ("NAType", "NaTType"):  # of pandas
        return None
    if isinstance(value, date):
        return value.isoformat()
    return float(value) if isinstance(value, Decimal) else value
