"""From Kafka's records to a job's messages."""

from collections.abc import Mapping
from typing import Any

from streamborn.plugins import Codec, Mail, Message
from streamborn_connectors.kafka.envelope import envelope_of
from streamborn_connectors.oversize import too_long
from streamborn_connectors.schemas import SchemaCodec


class Unpacker:
    """Leaves decoding to the job, unless that needs more of the message than its value."""

    def __init__(self, codec: Codec, max_record_bytes: int, adds_fields: bool) -> None:
        self._codec = codec
        self._most = max_record_bytes
        self._adds_fields = adds_fields
        self._decodes = adds_fields or isinstance(codec, SchemaCodec)

    def messages(self, records: list[Any], topic_ids: Mapping[str, str | None]) -> list[Message]:
        return [self._message(each, topic_ids[each.topic]) for each in records]

    def _message(self, record: Any, topic_id: str | None) -> Message:
        part = f"{record.topic}:{record.partition}"
        origin = f"{part}:{record.offset}"
        key = _as_text(record.key)
        envelope = envelope_of(record, topic_id)
        message = Message(record.value, origin, key, None, (), part, record.offset, envelope)
        if record.serialized_value_size > self._most:
            return too_long(message, self._most)
        if not self._decodes or record.value is None:
            return message
        try:
            if isinstance(self._codec, SchemaCodec):
                fields = self._codec.read(record.value, record.topic, record.headers)
            else:
                fields = self._codec.decode(record.value)
        except ValueError as error:
            return message._replace(error=str(error))
        if self._adds_fields and "kafka" not in fields:
            headers = {name: _as_text(value) for name, value in record.headers}
            own = {
                name: getattr(record, name)
                for name in ("topic", "partition", "offset", "timestamp")
            }
            flat = {
                f"kafka.headers.{name}": value for name, value in headers.items() if "." in name
            }
            fields = fields if isinstance(fields, Mail) else dict(fields)
            fields.update(flat, kafka={"key": key, "headers": headers, **own})
        return message._replace(payload=fields)


def _as_text(data: bytes | None) -> str | None:
    return None if data is None else data.decode(errors="backslashreplace")
