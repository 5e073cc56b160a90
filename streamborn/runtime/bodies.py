"""The records in the body of a request over HTTP."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson

from streamborn.documents.extras import LONG_INTEGER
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
        """Raise `ValueError` if the body is no JSON. The quick parser would round long integers."""
        body = body.removeprefix(b"\xef\xbb\xbf")
        value = orjson.loads(body := _whole_characters(body))
        if body.count(b"[") + body.count(b"{") > _DEEPEST:
            try:
                orjson.dumps(value)
            except TypeError:
                raise ValueError(f"it is nested more than {_DEEPEST} deep") from None
        value = json.loads(body) if LONG_INTEGER.search(body) else value
        is_list = isinstance(value, list)
        return Request(kind, origin, value if is_list else [value], is_list)

    def messages(self) -> Iterator[Message]:
        for n, record in enumerate(self.records):
            origin = f"{self.origin}:{n}"
            if isinstance(record, dict | str):
                yield Message({"text": record} if isinstance(record, str) else record, origin)
            else:
                yield Message(json.dumps(record).encode(), origin, error="not a JSON object")


def _whole_characters(body: bytes) -> bytes:
    """A text that was cut short may end in half of an emoji."""
    has_escapes = b"\\u" in body
    return _HALF_A_PAIR.sub(lambda found: found[1] or b"\\ufffd", body) if has_escapes else body
