from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, urlencode

from streamborn.plugins import Codec


class FormCodec(Codec):
    """What a web form posts, as in `text=card+charged&label=billing`."""

    def decode(self, data: bytes) -> Mapping[str, Any]:
        # Both raise ValueError for bad input, which rejects the record.
        return dict(
            parse_qsl(data.decode(), keep_blank_values=True, strict_parsing=True, errors="strict")
        )

    def encode(self, record: Mapping[str, Any]) -> bytes:
        return urlencode(
            {key: "" if value is None else value for key, value in record.items()}
        ).encode()
