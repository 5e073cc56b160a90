import io
import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any

import orjson

from streamborn.plugins import Codec, is_mail, read_json, read_mail, read_plain_json
from streamborn_connectors.codecs.utf8 import decode_text


class JsonCodec(Codec):
    """One JSON object. As the default codec, it also takes a whole mail, which is never JSON."""

    def decode(self, data: bytes) -> Mapping[str, Any]:
        try:
            record = read_json(data)
        except ValueError:
            if is_mail(data):
                return read_mail(data)
            decode_text(data)  # bytes that are no text have an error of their own
            raise
        if not isinstance(record, dict):
            raise ValueError("not a JSON object")
        return record

    def decode_all(self, payloads: Sequence[Any]) -> list[Mapping[str, Any]] | None:
        if type(self).decode is not JsonCodec.decode:
            return None
        records = read_plain_json(payloads)
        if records and set(map(type, records)) == {dict}:
            return records
        return None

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
