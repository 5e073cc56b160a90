"""The records in the body of a request over HTTP."""

import json
import re
from collections.abc import Iterator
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
        """Raise `msgspec.DecodeError` if the body is no JSON, and `ValueError` if too deep."""
        value = _decode(body.removeprefix(b"\xef\xbb\xbf"))
        if body.count(b"[") + body.count(b"{") > _DEEPEST and _depth(value) > _DEEPEST:
            raise ValueError(f"it is nested more than {_DEEPEST} deep")
        is_list = isinstance(value, list)
        return Request(kind, origin, value if is_list else [value], is_list)

    def messages(self) -> Iterator[Message]:
        for n, record in enumerate(self.records):
            origin = f"{self.origin}:{n}"
            if isinstance(record, dict | str):
                yield Message({"text": record} if isinstance(record, str) else record, origin)
            else:
                yield Message(json.dumps(record).encode(), origin, error="not a JSON object")


def _decode(body: bytes) -> Any:
    """Unlike orjson, msgspec keeps long integers exact."""
    try:
        return msgspec.json.decode(body)
    except msgspec.DecodeError:  # a text that was cut short may end in half of an emoji
        return msgspec.json.decode(_HALF_A_PAIR.sub(lambda found: found[1] or b"\\ufffd", body))


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [each for each in level if type(each) in (dict, list)]:
        level = [x for each in level for x in (each.values() if type(each) is dict else each)]
        depth += 1
    return depth
