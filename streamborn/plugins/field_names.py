"""How a name, such as `Subject` or `labels.name`, finds its value in a record."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from streamborn.plugins.json_reader import read_json

ABSENT = object()


def field_key(name: object) -> str:
    """Fields whose names have the same key are the same: case and spacing do not count."""
    return " ".join(str(name).split()).casefold()


def nested(value: Any, name: str) -> Any:
    """Follow a name such as payload.body or comments.0.text. Give ABSENT if it leads nowhere.

    It also leads through each item of a list, into JSON inside a text, and to keys with dots.
    """
    value = unpacked(value)
    if isinstance(value, Mapping):
        return _in_object(value, name)
    if isinstance(value, list):
        return _in_list(value, name)
    return ABSENT


def unpacked(value: Any) -> Any:
    """Change feeds, queues and the cells of tables hold JSON as a text."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            return read_json(value)
    return value


def _in_object(record: Mapping[str, Any], name: str) -> Any:
    parts = name.split(".")
    for length in range(1, len(parts) + 1):
        value = _under_key(record, ".".join(parts[:length]))
        if value is not ABSENT and length < len(parts):
            value = nested(value, ".".join(parts[length:]))
        if value is not ABSENT:
            return value
    return ABSENT


def _under_key(record: Mapping[str, Any], key: str) -> Any:
    if key in record:
        return record[key]
    wanted = field_key(key)
    return next((record[each] for each in record if field_key(each) == wanted), ABSENT)


def _in_list(items: list[Any], name: str) -> Any:
    first, dot, rest = name.partition(".")
    if first.isdecimal():
        if int(first) >= len(items):
            return ABSENT
        return nested(items[int(first)], rest) if dot else items[int(first)]
    if not items:
        # An issue's `labels.name` is then no tag, but `annotations.result.value` is not made yet.
        return None if dot else []
    found = [_in_object(each, name) for each in items if isinstance(each, Mapping)]
    found = [each for each in found if each is not ABSENT]
    if not found:
        return ABSENT
    if all(each is None for each in found):
        return None
    values = []
    for each in found:
        if isinstance(each, list):
            values += each
        elif each is not None:
            values.append(each)
    return values
