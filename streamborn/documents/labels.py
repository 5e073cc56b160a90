"""How a field becomes a label, and the classes that a label stands for."""

import ast
import csv
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from unicodedata import normalize

from streamborn.documents.fields import Fields, as_text, folded
from streamborn.plugins import NO_TAG, ClassEdit, Label, Prediction, read_json
from streamborn.plugins.field_names import unpacked

RESERVED_CHARACTER = "\x1f"  # the ledger puts it between the classes of a label
_SPELLED_LIST = re.compile(r"""\[\s*(["']).*\1\s*\]""", re.DOTALL)  # as a data frame saves one
_SPELLED_NUMBERS = re.compile(r"\[[\d\s,]*\]")
_ADJACENT_QUOTES = re.compile(r"'\s+'")  # NumPy writes no commas
_MOST_LABELS = 1000  # of one document


def label_of(names: Iterable[str | None]) -> Label | None:
    """Give the label of a document that has these classes."""
    distinct = sorted(set(filter(None, names)))
    if len(distinct) > 1:
        distinct = [name for name in distinct if name != NO_TAG]
    if len(distinct) > 1:
        return tuple(distinct)
    return distinct[0] if distinct else None


def classes_of(label: Label | None) -> tuple[str, ...]:
    if isinstance(label, tuple):
        return label
    return (label,) if label else ()


def tags_of(label: Label | None) -> tuple[str, ...]:
    """Give the classes of a document that may have several, as people are shown them."""
    return () if label == NO_TAG else classes_of(label)


def edited_label(label: Label | None, edit: ClassEdit) -> Label | None:
    return label_of(edit.new if name in edit.old else name for name in classes_of(label))


def edited_prediction(prediction: Prediction, edit: ClassEdit) -> Prediction:
    """A class that is retired keeps its name here, since it was the guess all the same."""
    label = edited_label(prediction.label, edit) or prediction.label
    if prediction.probabilities is None or edit.new is None:
        return prediction._replace(label=label)
    shares: dict[str, float] = {}
    for old_name, share in prediction.probabilities.items():
        name = edit.new if old_name in edit.old else old_name
        shares[name] = min(shares.get(name, 0) + share, 1.0)
    return prediction._replace(label=label, probabilities=shares)


def one_label(value: Any, key: str, fields: Fields) -> str | None:
    """Labelling tools export a list, which may hold one label or none."""
    value = choices_in(value)
    if not isinstance(value, list):
        name = normalize("NFC", as_text(value, key).strip())
        if RESERVED_CHARACTER in name:
            raise ValueError(f"the field {key!r} holds the control character U+001F")
        spells_a_list = name[:1] == "[" and (name == "[]" or _SPELLED_LIST.fullmatch(name))
        if not spells_a_list:
            return (folded(name) if fields.fold_labels else name) or None
    label = label_of(_names_in(_items_of(value, key, fields), key, fields))
    if isinstance(label, tuple):
        raise ValueError(
            f"the field {key!r} holds a list of labels, or is a repeated column; a document takes "
            "one label, unless the model is made with --multi-label"
        )
    return label


def several_labels(value: Any, key: str, fields: Fields) -> Label | None:
    """An empty list says that no tag applies. Null and an empty cell say nothing."""
    values = _items_of(value, key, fields)
    return label_of(_names_in(values, key, fields)) if values else NO_TAG


def choices_in(value: Any) -> Any:
    """Label Studio's flat exports have one choice as a text, and several as {"choices": [...]}."""
    inner = unpacked(value) if isinstance(value, str) and value.startswith('{"choices"') else value
    if isinstance(inner, dict) and inner.keys() == {"choices"}:
        return inner["choices"]
    return value


def _items_of(value: Any, key: str, fields: Fields) -> list[Any]:
    value = choices_in(value)
    if isinstance(value, str):
        return _list_in(value.strip(), key, fields.label_separator)
    return value if isinstance(value, list) else [value]


def _names_in(values: list[Any], key: str, fields: Fields) -> list[str | None]:
    if len(values) > _MOST_LABELS:
        raise ValueError(f"the field {key!r} holds more than {_MOST_LABELS:,} labels")
    if any(isinstance(each, list) for each in values):
        raise ValueError(f"the field {key!r} holds a list of lists, and not of labels")
    return [one_label(each, key, fields) for each in values]


def _list_in(cell: str, key: str, separator: str | None) -> list[Any]:
    if not (_SPELLED_LIST.fullmatch(cell) or _SPELLED_NUMBERS.fullmatch(cell)):
        return _split(cell, separator) if separator else [cell]
    if len(cell) < 100 * _MOST_LABELS:
        for parse in (read_json, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return list(parse(_ADJACENT_QUOTES.sub("', '", cell)))
    raise ValueError(f"the field {key!r} looks like a list of labels, but is none")


def _split(cell: str, separator: str) -> list[Any]:
    """Gmail puts a label that holds the separator in quotes."""
    if len(separator) == 1 and '"' in cell:
        with suppress(csv.Error, ValueError):
            return next(csv.reader([cell], delimiter=separator, skipinitialspace=True, strict=True))
    return cell.split(separator)
