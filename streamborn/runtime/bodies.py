"""The records in the body of a request over HTTP."""

import json
import re
from typing import Any, NamedTuple

import msgspec

from streamborn.plugins import Message

_DEEPEST = 254
# The first group passes over an escaped backslash, and over a whole surrogate pair.
_HALF_A_PAIR = re.compile(rb"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..", re.IGNORECASE)


class Request(NamedTuple):
    """A call with its body parsed."""

    kind: str  # predict, label or unlabel
    origin: str
    records: list[Any]
    is_list: bool

    @staticmethod
    def of(kind: str, origin: str, body: bytes) -> "Request":
        """Raise `ValueError` if the body is no JSON."""
        value = _decode(body.removeprefix(b"\xef\xbb\xbf"))
        if body.count(b"[") + body.count(b"{") > _DEEPEST and _is_too_deep(value):
            raise ValueError(f"it is nested more than {_DEEPEST} deep")
        is_list = isinstance(value, list)
        return Request(kind, origin, value if is_list else [value], is_list)

    def messages(self) -> list[Message]:
        return [
            tuple.__new__(Message, (record, f"{self.origin}:{n}", None, None, ()))  # twice as fast
            if type(record) is dict
            else _message_of(record, f"{self.origin}:{n}")
            for n, record in enumerate(self.records)
        ]


def _message_of(value: Any, origin: str) -> Message:
    if isinstance(value, str):
        return Message({"text": value}, origin)
    return Message(json.dumps(value).encode(), origin, error="not a JSON object")


def _decode(body: bytes) -> Any:
    """Unlike orjson, msgspec keeps long integers exact."""
    try:
        return msgspec.json.decode(body)
    except msgspec.DecodeError:  # a text that was cut short may end in half of an emoji
        return msgspec.json.decode(_HALF_A_PAIR.sub(lambda found: found[1] or b"\\ufffd", body))


def _is_too_deep(value: Any) -> bool:
    level = [value] if type(value) in (dict, list) else []
    for _ in range(_DEEPEST):
        nested = (each.values() if type(each) is dict else each for each in level)
        level = [inner for each in nested for inner in each if type(inner) in (dict, list)]
    return bool(level)
