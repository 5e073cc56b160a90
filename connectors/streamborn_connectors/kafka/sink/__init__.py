"""The `kafka` sink."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, cast

from kafka import KafkaProducer

from streamborn.plugins import Codec, Message, Sink, Source, Writer
from streamborn_connectors.kafka.settings import KafkaSettings, Topic
from streamborn_connectors.kafka.sink.messages import pack
from streamborn_connectors.kafka.sink.sender import Sender
from streamborn_connectors.kafka.source import KafkaSource


class KafkaSink(Sink, KafkaSettings):
    """Writes to a topic, at least once. A prediction's key is its document's id."""

    _library_defaults: ClassVar = KafkaProducer.DEFAULT_CONFIG
    _fixed: ClassVar = {
        "acks": -1,
        "allow_auto_create_topics": False,
        "key_serializer": None,
        "transactional_id": None,
        "value_serializer": None,
    }

    topic: Topic
    compression: Literal["gzip", "snappy", "lz4", "zstd"] | None = None

    def open(self, position: Any) -> Writer:
        sender = Sender(self)
        sender.start()
        return _KafkaWriter(sender, self.codec)

    def check(self) -> bool:
        Sender(self).connect_in_time().close()
        return True

    def feeds(self, source: Source) -> bool:
        return (
            isinstance(source, KafkaSource)
            and self.topic in source.topic
            and not set(self.bootstrap_servers).isdisjoint(source.bootstrap_servers)
        )


class _KafkaWriter(Writer):
    """Encodes records, and hands them to the sender's thread."""

    def __init__(self, sender: Sender, codec: Codec) -> None:
        self._sender, self._codec = sender, codec

    def write(self, messages: Sequence[Message]) -> None:
        encoded = [  # a compacted topic refuses a message with no key
            pack(each.key or each.origin, cast(Mapping[str, Any], each.payload), self._codec)
            for each in messages
        ]
        self._sender.put(encoded)

    def ready(self, timeout: float, to_flush: bool) -> bool:
        return self._sender.wait(timeout, until_empty=to_flush)

    def flush(self) -> None:
        self._sender.wait(None, until_empty=True)

    def silence(self) -> float:
        return self._sender.silence()

    def close(self) -> None:
        self._sender.close()
