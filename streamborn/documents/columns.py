"""Categories and numbers as features, such as `plan=pro`, `fee=16..32` and `fee~16..19.03`."""

import math
from collections.abc import Mapping
from contextlib import suppress
from statistics import fmean
from typing import Any

from streamborn.documents.amounts import as_number
from streamborn.documents.document import Document
from streamborn.documents.fields import ALL, Fields, as_text, folded
from streamborn.plugins import field_key, read_json

_LONGEST_VALUE = 200
_MOST_VALUES = 1000
_STEPS = (2, 4)  # into which the finer features cut a power of two


def column_features(values: Mapping[str, Any], fields: Fields) -> tuple[str, ...]:
    features = []
    for name in fields.categories:
        if name in values:
            features += category_features(name, values[name])
    for name in fields.numbers_among(values):
        features += number_features(name, as_number(values[name], name, fields.decimal))
    return tuple(dict.fromkeys(features))


def column_values(document: Document, fields: Fields) -> dict[str, Any]:
    """Give a kept document's values of the columns that a job has now.

    Format 3 of the state folder kept only the features. Those give values with the same features.
    """
    kept = {field_key(name): value for name, value in (document.values or {}).items()}
    values: dict[str, Any] = {}
    if ALL in fields.numbers:
        values |= document.values or {}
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
        with suppress(ValueError):
            value = read_json(value)
    values = value[:_MOST_VALUES] if isinstance(value, list) else [value]
    spelled = (" ".join(folded(as_text(each, name)[:_LONGEST_VALUE]).split()) for each in values)
    return [f"{field_key(name)}={each}" for each in spelled if each]


def number_features(name: str, number: float | None) -> list[str]:
    """A number counts by the power of two that it lies in, and by the half and quarter of that.

    Near numbers then share three features, and farther ones fewer.
    """
    key = field_key(name)
    if number is None:
        return []
    if not number:
        return [f"{key}=0", f"{key}~0", f"{key}~~0"]  # which weigh as much as any other number
    fraction, exponent = math.frexp(number)
    power = math.copysign(math.ldexp(0.5, exponent), number)
    low, high = sorted([power, 2 * power])
    features = [f"{key}={low:.10g}..{high:.10g}"]
    for steps in _STEPS:
        step = math.floor(steps * math.log2(2 * abs(fraction)))
        low, high = sorted(power * 2 ** (edge / steps) for edge in (step, step + 1))
        features.append(f"{key}~{low:.4g}..{high:.4g}")
    return features
