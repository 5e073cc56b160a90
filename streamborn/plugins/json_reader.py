"""The one reader of JSON, for the records of files and topics and for the bodies of requests."""

import json
import re
from contextlib import suppress
from typing import Any

import orjson

# Python writes NaN for a missing number, and a text that was cut short may end in half an emoji.
_TOLERATED = re.compile(rb"NaN|\\u[dD][89a-fA-F]")
_STRING_OR_NOT_A_NUMBER = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|NaN|-?Infinity', re.DOTALL)
# The first group passes over an escaped backslash, and over a whole surrogate pair.
_HALF_A_PAIR = re.compile(rb"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..", re.IGNORECASE)
_LONG_INTEGER = re.compile(rb"\d{19}")


def read_json(data: bytes, exact_integers: bool = False) -> Any:
    """Parse JSON, or raise `ValueError`. NaN is read as null, and half a character as U+FFFD.

    It may be nested 1,024 deep. An integer of more than 64 bits is rounded,
    unless `exact_integers` is set, which is slower.
    """
    try:
        value = orjson.loads(data)
    except orjson.JSONDecodeError as error:
        data = _mended(data)
        try:
            value = orjson.loads(data)
        except orjson.JSONDecodeError:
            raise ValueError(f"not valid JSON: {error.msg}, at character {error.pos}") from None
    if exact_integers and _LONG_INTEGER.search(data):
        with suppress(RecursionError):
            return json.loads(data)
    return value


def _mended(data: bytes) -> bytes:
    if not _TOLERATED.search(data):
        return data
    data = _HALF_A_PAIR.sub(lambda found: found[1] or b"\\ufffd", data)
    return _STRING_OR_NOT_A_NUMBER.sub(lambda found: found[1] or b"null", data)
