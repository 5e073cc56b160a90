import io
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import repeat
from typing import Any

import orjson

from streamborn.plugins import Codec
from streamborn_connectors.codecs.utf8 import decode_text, whole_characters

# A missing number as Python writes it, and half of an emoji, where a text was cut short.
_TOLERATED = re.compile(r"NaN|\\u[dD][89a-fA-F]")


class JsonCodec(Codec):
    """One JSON object."""

    def decode(self, data: bytes) -> Mapping[str, Any]:
        try:
            record = orjson.loads(data)
        except orjson.JSONDecodeError as error:
            text = decode_text(data)
            with suppress(ValueError, RecursionError):
                if _TOLERATED.search(text) and isinstance(record := json.loads(text), dict):
                    return dict(
                        json.loads(whole_characters(json.dumps(record, ensure_ascii=False)))
                    )
            raise ValueError(f"not valid JSON: {error.msg}, at character {error.pos}") from None
        if not isinstance(record, dict):
            raise ValueError("not a JSON object")
        return record

    def encode(self, record: Mapping[str, Any]) -> bytes:
        try:
            return orjson.dumps(record)
        except TypeError:  # such as half of a surrogate pair, which only an escape can carry
            return json.dumps(dict(record), separators=(",", ":")).encode()


def json_lines(records: Iterable[Mapping[str, Any]]) -> bytes:
    """Encode many records with no Python for each. In a list, each would take up 4 KiB."""
    data = io.BytesIO()
    data.writelines(map(orjson.dumps, records, repeat(None), repeat(orjson.OPT_APPEND_NEWLINE)))
    return data.getvalue()
