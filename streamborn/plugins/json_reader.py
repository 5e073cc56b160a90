"""The one reader of the JSON that comes from outside: records, requests, replies and cells."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

DEEPEST_JSON = 1024

_decode = msgspec.json.Decoder().decode
_TOO_DEEP = f"not valid JSON: it is nested more than {DEEPEST_JSON:,} deep"
# Python writes NaN and Infinity, and a text that was cut short may end in half an emoji.
_TOLERATED = re.compile(rb"NaN|Infinity|\\u[dD][89a-fA-F]")
_STRING_OR_NOT_A_NUMBER = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|NaN|-?Infinity', re.DOTALL)
# The first group passes over an escaped backslash, and over a whole surrogate pair.
_HALF_A_PAIR = re.compile(rb"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..", re.IGNORECASE)


def read_json(data: bytes | str) -> Any:
    """Parse JSON, or raise `ValueError`.

    NaN and Infinity are read as null, and half a character as U+FFFD.
    """
    if isinstance(data, str):
        data = data.encode(errors="replace")
    try:
        return _parsed(data)
    except ValueError:
        if not _TOLERATED.search(data):
            raise
    data = _HALF_A_PAIR.sub(lambda found: found[1] or b"\\ufffd", data)
    return _parsed(_STRING_OR_NOT_A_NUMBER.sub(lambda found: found[1] or b"null", data))


def read_plain_json(payloads: Sequence[Any]) -> list[Any] | None:
    """Parse many values in less time, or give None if any of them needs `read_json`."""
    try:
        values = list(map(_decode, payloads))
    except (msgspec.DecodeError, UnicodeError, RecursionError, TypeError):
        return None
    has_long_ones = max(map(len, payloads), default=0) > DEEPEST_JSON
    if has_long_ones and any(map(_is_too_deep, values, payloads)):
        return None
    return values


def _parsed(data: bytes) -> Any:
    try:
        value = _decode(data)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    except (msgspec.DecodeError, UnicodeError) as error:
        reason = str(error).removeprefix("JSON is malformed: ")
        raise ValueError(f"not valid JSON: {reason:.200}") from None
    if _is_too_deep(value, data):
        raise ValueError(_TOO_DEEP)
    return value


def _is_too_deep(value: Any, data: bytes) -> bool:
    """The library's own limit depends on the version of Python, and on who calls it."""
    if len(data) <= 2 * DEEPEST_JSON:
        return False
    level = [value]
    for _ in range(DEEPEST_JSON + 1):
        inner: list[Any] = []
        containers = [each for each in level if type(each) in (dict, list)]
        if not containers:
            return False
        for each in containers:
            inner += each.values() if isinstance(each, dict) else each
        level = inner
    return True
