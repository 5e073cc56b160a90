"""From Kafka's records to a job's messages."""

from collections.abc import Mapping
from typing import Any

from streamborn.plugins import Codec, Message
from streamborn_connectors.kafka.envelope import envelope_of
from streamborn_connectors.oversize import too_long
from streamborn_connectors.schemas import SchemaCodec


class Unpacker:
    """Leaves decoding to the job, unless that needs more of the message than its value."""

    def __init__(self, codec: Codec, max_record_bytes: int, adds_fields: bool) -> None:
        self._codec, self._most, self._adds_fields = codec, max_record_bytes, adds_fields
        self._decodes = adds_fields or isinstance(codec, SchemaCodec)

    def messages(self, records: list[Any], topic_ids: Mapping[str, str | None]) -> list[Message]:
        return [self._message(each, topic_ids[each.topic]) for each in records]

    def _message(self, record: Any, topic_id: str | None) -> Message:
        origin, key = envelope_of(record, topic_id), _as_text(record.key)
        if record.serialized_value_size > self._most:
            return too_long(record.value, origin, self._most)._replace(key=key)
        if not self._decodes or record.value is None:
            return Message(record.value, origin, key)
        try:
            if isinstance(self._codec, SchemaCodec):
                fields = self._codec.read(record.value, record.topic, record.headers)
            else:
                fields = self._codec.decode(record.value)
        except ValueError as error:
            return Message(record.value, origin, key, str(error))
        if self._adds_fields and "kafka" not in fields:
            headers = {name: _as_text(value) for name, value in record.headers}
            own = {
                name: getattr(record, name)
                for name in ("topic", "partition", "offset", "timestamp")
            }
            flat = {
                f"kafka.headers.{name}": value for name, value in headers.items() if "." in name
            }
            fields = {**fields, **flat, "kafka": {"key": key, "headers": headers, **own}}
        return Message(fields, origin, key)


def _as_text(data: bytes | None) -> str | None:
    return None if data is None else data.decode(errors="backslashreplace")
