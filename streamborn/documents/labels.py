"""How a field becomes a label. A set of labels is spelled as one, and so takes the same path."""

import ast
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from unicodedata import normalize

from streamborn.documents.fields import Fields, as_text, folded

_BETWEEN_MEMBERS = "\x1f"  # ASCII's unit separator
_SPELLED_LIST = re.compile(r"""\[\s*(["']).*\1\s*\]""", re.DOTALL)  # as a data frame saves one
_SPELLED_NUMBERS = re.compile(r"\[[\d\s,]*\]")
_ADJACENT_QUOTES = re.compile(r"'\s+'")  # NumPy writes no commas
_MOST_LABELS = 1000  # of one document


def label_set(names: Iterable[str]) -> str | None:
    return _BETWEEN_MEMBERS.join(sorted(set(filter(None, names)))) or None


def members(label: str | None) -> list[str]:
    return label.split(_BETWEEN_MEMBERS) if label else []


def one_label(value: Any, key: str, fields: Fields) -> str | None:
    """Labelling tools export a list, which may hold one label or none."""
    if not isinstance(value, list):
        label = normalize("NFC", as_text(value, key).strip())
        if label[:1] != "[" or not (label == "[]" or _SPELLED_LIST.fullmatch(label)):
            return (folded(label) if fields.fold_labels else label) or None
    if len(members(found := several_labels(value, key, fields))) > 1:
        raise ValueError(
            f"the field {key!r} holds a list of labels, or is a repeated column; a document takes "
            "one label, unless the model is made with --multi-label"
        )
    return found


def several_labels(value: Any, key: str, fields: Fields) -> str | None:
    if isinstance(value, str):
        value = _list_in(value.strip(), key, fields.label_separator)
    values = value if isinstance(value, list) else [value]
    if len(values) > _MOST_LABELS:
        raise ValueError(f"the field {key!r} holds more than {_MOST_LABELS:,} labels")
    if any(isinstance(each, list) for each in values):
        raise ValueError(f"the field {key!r} holds a list of lists, and not of labels")
    return label_set(name for each in values for name in members(one_label(each, key, fields)))


def _list_in(cell: str, key: str, separator: str | None) -> list[Any]:
    if not (_SPELLED_LIST.fullmatch(cell) or _SPELLED_NUMBERS.fullmatch(cell)):
        return cell.split(separator) if separator else [cell]
    for parse in (json.loads, ast.literal_eval) if len(cell) < 100 * _MOST_LABELS else ():
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return list(parse(_ADJACENT_QUOTES.sub("', '", cell)))
    raise ValueError(f"the field {key!r} looks like a list of labels, but is none")
