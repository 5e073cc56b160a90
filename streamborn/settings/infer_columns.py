"""Guesses from a few records which other fields are worth learning from."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from streamborn.documents.amounts import as_number, decimal_mark_of
from streamborn.documents.columns import category_features, number_features
from streamborn.documents.document import coarse
from streamborn.documents.fields import flattened
from streamborn.settings.infer_fields import Guess

_FEWEST_NUMBERS = 12  # distinct ones; fewer are as good taken for categories
_LONGEST_CATEGORY = 60  # characters
_SURE = 0.95  # the accuracy of a leak
_BY_CHANCE = 0.25  # its errors, against those of guessing
_THREE_DIGITS = re.compile(r"^\D*[1-9]\d{0,2}[.,]\d{3}[^\d.,]*$")
_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}")


class Columns(NamedTuple):
    """Each leak comes with the share of labels that it alone predicts."""

    categories: list[str]
    numbers: list[str]
    leaks: dict[str, float]


def infer_columns(records: Sequence[Mapping[str, Any]], guess: Guess) -> Columns:
    rows = [dict(flattened(each)) for each in records]
    found = Columns([], [], {})
    labels = [str(row.get(guess.label or "") or "") for row in rows]
    for name in guess.found:
        if name in (*guess.text, guess.label, guess.id) or not name.strip():
            continue
        values = [row.get(name) for row in rows]
        is_number = _is_number(name, values)
        try:
            features = [_features(name, value, is_number) for value in values]
        except ValueError:
            continue
        filled = [each for each in features if each]
        spelled = [feature.removeprefix(name.lower()) for each in filled for feature in each]
        is_prose = any(len(each) > _LONGEST_CATEGORY or _DATE.search(each) for each in spelled)
        if not 1 < len(set(features)) <= len(filled) / 2 + 1 or (is_prose and not is_number):
            continue
        share = _leak(features, labels) or _one_of_the_labels(values, rows, guess.label)
        if share:
            found.leaks[name] = share
        else:
            (found.numbers if is_number else found.categories).append(name)
    return found


def infer_decimal(records: Sequence[Mapping[str, Any]], numbers: Sequence[str]) -> str | None:
    """Give the decimal mark that these columns show, unless a point may be taken for granted."""
    rows = [dict(flattened(each)) for each in records]
    cells = [row.get(name) for row in rows for name in numbers]
    marks = set(map(decimal_mark_of, cells)) - {None}
    is_needed = "," in marks or any(_THREE_DIGITS.search(str(each)) for each in cells)
    if len(marks) == 1 and is_needed:
        return marks.pop()
    return None


def _features(name: str, value: Any, is_number: bool) -> tuple[str, ...]:
    if is_number:
        return coarse(number_features(name, as_number(value, name, ".")))
    return tuple(category_features(name, value))


def _is_number(name: str, values: Sequence[Any]) -> bool:
    with suppress(ValueError):
        numbers = {as_number(each, name, ".") for each in values} - {None}
        return len(numbers) >= _FEWEST_NUMBERS and not re.search(r"(\b|_)id$|zip|code", name, re.I)
    return False


def _one_of_the_labels(
    values: Sequence[Any], rows: Sequence[Mapping[str, Any]], label: str | None
) -> float | None:
    """Beside a list of labels, an export often has the main one."""
    sets = (row.get(label or "") for row in rows)
    found = [v in k for v, k in zip(values, sets, strict=True) if v and isinstance(k, list) and k]
    return sum(found) / len(found) if found and sum(found) >= _SURE * len(found) else None


def _leak(features: Sequence[tuple[str, ...]], labels: Sequence[str]) -> float | None:
    """Predict each label from the other records that have the same value."""
    pairs = [pair for pair in zip(features, labels, strict=True) if pair[1]]
    by_value: defaultdict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for value, label in pairs:
        by_value[value][label] += 1
    right = sum(n for each in by_value.values() for _, n in each.most_common(1) if n > 1)
    largest = max(Counter(label for _, label in pairs).values(), default=0)
    is_leak = right >= _SURE * len(pairs) and len(pairs) - right < _BY_CHANCE * (
        len(pairs) - largest
    )
    return right / len(pairs) if is_leak else None
