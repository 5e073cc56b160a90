from collections.abc import Mapping
from typing import Any

from streamborn.plugins import Codec, read_mail
from streamborn_connectors.codecs.json import JsonCodec


class MailCodec(Codec):
    """One whole mail, whatever its headers look like. On the way out, it is JSON."""

    def decode(self, data: bytes) -> Mapping[str, Any]:
        return read_mail(data)

    def encode(self, record: Mapping[str, Any]) -> bytes:
        return JsonCodec().encode(record)
