"""Records as Kafka messages that are no larger than a topic takes."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from streamborn.plugins import Codec

_SHORTEST_CUT = 64  # characters


class EncodedMessage(NamedTuple):
    """A message, with the record from which it can be made again, shorter."""

    key: bytes
    value: bytes
    record: Mapping[str, Any]

    @property
    def size(self) -> int:
        return len(self.key) + len(self.value)


def pack(key: str, record: Mapping[str, Any], codec: Codec) -> EncodedMessage:
    return EncodedMessage(key.encode(errors="backslashreplace"), codec.encode(record), record)


def halved(message: EncodedMessage, codec: Codec) -> EncodedMessage | None:
    """Cut the longest texts, such as a reject's raw content, and say so in the record."""
    texts = {name: value for name, value in message.record.items() if isinstance(value, str)}
    length = max([len(message.key), *map(len, texts.values())]) // 2
    if length < _SHORTEST_CUT:
        return None
    record = {
        **message.record,
        **{name: text[:length] for name, text in texts.items()},
        "cut": True,
    }
    return EncodedMessage(message.key[:length], codec.encode(record), record)
