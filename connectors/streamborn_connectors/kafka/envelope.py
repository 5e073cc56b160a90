"""What a Kafka sink needs to know of the message that a line answers."""

from typing import Any, NamedTuple


class Place(NamedTuple):
    """Where a message lies. The epoch tells it from one that took its offset after a truncation."""

    partition: tuple[str, int]  # with its topic
    topic_id: str | None
    epoch: int
    offset: int

    def is_past(self, other: "Place | None") -> bool:
        return other is None or other.topic_id != self.topic_id or self[2:] > other[2:]


class Envelope(str):
    """A message's origin. Every line has its record's origin, so this reaches the sinks."""

    __slots__ = ("headers", "key", "place")
    key: bytes | None
    headers: list[tuple[str, bytes | None]]
    place: Place


def envelope_of(record: Any, topic_id: str | None) -> Envelope:
    envelope = Envelope(f"{record.topic}:{record.partition}:{record.offset}")
    envelope.key, envelope.headers = record.key, record.headers
    place = (record.topic, record.partition), topic_id, record.leader_epoch, record.offset
    envelope.place = tuple.__new__(Place, place)  # twice as fast as calling the class
    return envelope
