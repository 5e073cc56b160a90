"""Categories and numbers as features, such as `plan=pro` and `amount=16..32`."""

import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from statistics import fmean
from typing import Any
from unicodedata import normalize

from streamborn.documents.document import Document
from streamborn.documents.fields import Fields, as_text, folded
from streamborn.plugins import field_key

_LONGEST_VALUE = 200
_MOST_VALUES = 1000
_MISSING = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "none", "null"})
_DECORATION = re.compile(r"[\s'’$€£¥%]")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d*)?")
_ONE_COMMA = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_PLAIN = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?")


def column_features(values: Mapping[str, Any], fields: Fields) -> tuple[str, ...]:
    features = []
    for read, names in ((category_features, fields.categories), (number_features, fields.numbers)):
        for name in names:
            if name in values:
                features += read(name, values[name])
    return tuple(dict.fromkeys(features))


def column_values(document: Document, fields: Fields) -> dict[str, Any]:
    """Give a kept document's values of the columns that a job has now.

    Format 3 of the state folder kept only the features. Those give values with the same features.
    """
    kept = {field_key(name): value for name, value in (document.values or {}).items()}
    values: dict[str, Any] = {}
    for name in fields.columns():
        prefix = f"{field_key(name)}="
        own = [each.removeprefix(prefix) for each in document.columns if each.startswith(prefix)]
        if field_key(name) in kept:
            values[name] = kept[field_key(name)]
        elif own and name in fields.numbers:
            values[name] = fmean(map(float, own[0].split("..")))
        elif len(own) == 1:
            values[name] = own[0]
        elif own:
            values[name] = own
    return values


def category_features(name: str, value: Any) -> list[str]:
    """A list, as of tags, gives a feature for each item."""
    if isinstance(value, str) and value.startswith('["'):  # as a table holds a list
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    values = value[:_MOST_VALUES] if isinstance(value, list) else [value]
    spelled = (" ".join(folded(as_text(each, name)[:_LONGEST_VALUE]).split()) for each in values)
    return [f"{field_key(name)}={each}" for each in spelled if each]


def number_features(name: str, value: Any) -> list[str]:
    """A number counts by its sign and its power of two."""
    number = as_number(value, name)
    if number is None:
        return []
    if not number:
        return [f"{field_key(name)}=0"]
    nearer = math.copysign(math.ldexp(0.5, math.frexp(number)[1]), number)
    low, high = sorted([nearer, 2 * nearer])
    return [f"{field_key(name)}={low:.10g}..{high:.10g}"]


def as_number(value: Any, name: str) -> float | None:
    """Give None for a missing value. A cell may have a decimal comma, groups and a currency."""
    number = value
    if isinstance(value, str):
        cell = _DECORATION.sub("", normalize("NFKC", value[:_LONGEST_VALUE])).lower()
        if cell in _MISSING:
            return None
        cell = cell.replace("−", "-")
        if _ONE_COMMA.fullmatch(cell):
            raise ValueError(
                f"the field {name!r} holds {value!r:.40}, whose comma may group thousands or begin "
                "the decimals; save the numbers with no groups, or with a decimal point"
            )
        grouped = _GROUPED.fullmatch(cell)
        if grouped and len(re.findall("[.,]", cell)) > 1:
            cell = cell.replace(grouped[1], "")
        cell = cell.replace(",", ".")
        number = float(cell) if _PLAIN.fullmatch(cell) else value
    if number is None or (isinstance(number, float) and math.isnan(number)):
        return None
    if isinstance(number, bool) or not isinstance(number, int | float) or abs(number) > 1e300:
        raise ValueError(f"the field {name!r} holds {value!r:.40}, which is not a number")
    return float(number)
