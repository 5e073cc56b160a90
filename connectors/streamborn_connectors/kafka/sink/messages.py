"""Lines on their way to a topic."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

from streamborn.plugins import NO_TAG, Message, StreambornError
from streamborn_connectors.kafka.envelope import Envelope, Place
from streamborn_connectors.schemas import SCHEMA_HEADER, SchemaCodec

if TYPE_CHECKING:
    from streamborn_connectors.kafka.sink import KafkaSink

LABEL = "{label}"
_NO_LABEL = "unanswered"
_UNKNOWN = ("unknown", "no_known_words")  # as reasons
_ILLEGAL = re.compile(r"[^\w.-]|\A\.+\Z", re.ASCII)
_LONGEST_TOPIC = 249
_OF_ANY_SIZE = frozenset([str, list, dict])
_SHORTEST_CUT = 64  # characters


@dataclass(slots=True, eq=False)
class Line:
    """One message to be sent. The sender's thread encodes it, since that may need a registry."""

    sink: "KafkaSink"
    topic: str
    record: Mapping[str, Any]
    key: bytes | None
    headers: list[tuple[str, bytes]]
    place: Place | None  # of the message that it answers
    size: int  # roughly
    route: str | None = None  # the label from which its topic was spelled; "" for none
    value: bytes | None = None

    def is_reject(self) -> bool:
        return "id" not in self.record

    def encode(self) -> None:
        codec = self.sink.codec
        if isinstance(codec, SchemaCodec):
            self.value = codec.write(self.record, self.topic)
        else:
            self.value = codec.encode(self.record)

    def length(self) -> int:
        return len(self.value or b"") + len(self.key or b"") + sum(len(v) for _, v in self.headers)

    def halve(self) -> None:
        """Cut the longest texts, such as a reject's raw content, and say so in the record."""
        spelled = {
            k: v if isinstance(v, str) else json.dumps(v, default=str)
            for k, v in self.record.items()
        }
        headers = sum(len(name) + len(value) for name, value in self.headers)
        length = max([len(self.key or b""), headers, *map(len, spelled.values())]) // 2
        texts = {name: text for name, text in spelled.items() if len(text) > length}
        if length < _SHORTEST_CUT:
            raise StreambornError(
                f"the topic {self.topic!r} refuses a message of only {self.length():,} "
                "bytes; raise its max.message.bytes"
            )
        self.record = {
            **self.record,
            **{k: text[:length] for k, text in texts.items()},
            "cut": True,
        }
        self.key = self.key and self.key[:length]
        self.value = None
        self.headers = [] if headers > length else self.headers


def lines_of(message: Message, sink: "KafkaSink") -> Iterator[Line]:
    record = cast(Mapping[str, Any], message.payload)
    # A compacted topic refuses a message with no key.
    key: bytes | None = (message.key or message.origin).encode(errors="backslashreplace")
    headers = []
    place = None
    envelope = message.metadata
    if type(envelope) is Envelope:
        place = envelope.place
        if sink.keep_key and envelope.key is not None:
            key = envelope.key
        if sink.keep_headers:
            headers = [(k, value or b"") for k, value in envelope.headers if k != SCHEMA_HEADER]
    size = len(key or b"")
    for _, value in headers:
        size += len(value)
    for each in record.values():
        if type(each) in _OF_ANY_SIZE:
            size += len(str(each))
    if sink.unknown_topic and record.get("reason") in _UNKNOWN:
        yield Line(sink, sink.unknown_topic, record, key, headers, place, size)
        return
    if LABEL not in sink.topic:
        yield Line(sink, sink.topic, record, key, headers, place, size)
        return
    labels = record.get("labels") if "label" not in record else [record["label"]]
    if labels == [] and not record.get("reason"):  # that no tag applies is an answer too
        labels = [NO_TAG.strip()]
    named = set()
    for label in labels or [None]:  # with several labels, the topic of each gets the line
        route = str(label or "")
        if route not in sink.topics:
            yield Line(sink, topic_of(route, sink.topic), record, key, headers, place, size, route)
        elif (topic := sink.topics[route]) not in named:
            named.add(topic)
            yield Line(sink, topic, record, key, headers, place, size)


def topic_of(label: str, template: str) -> str:
    room = _LONGEST_TOPIC - len(template) + len(LABEL)
    return template.replace(LABEL, _ILLEGAL.sub("_", (label or _NO_LABEL)[:room]))
