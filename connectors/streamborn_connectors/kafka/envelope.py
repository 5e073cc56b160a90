"""What a Kafka sink needs to know of the message that a line answers."""

from typing import Any, NamedTuple

from msgspec import Struct


class Place(NamedTuple):
    """Where a message lies. The epoch tells it from one that took its offset after a truncation."""

    partition: tuple[str, int]  # with its topic
    topic_id: str | None
    epoch: int
    offset: int

    def is_past(self, other: "Place | None") -> bool:
        return other is None or other.topic_id != self.topic_id or self[2:] > other[2:]


class Envelope(Struct, frozen=True, gc=False):
    """A message's metadata, which reaches the sinks with each line that answers it."""

    key: bytes | None
    headers: list[tuple[str, bytes | None]]
    place: Place


def envelope_of(record: Any, topic_id: str | None) -> Envelope:
    partition = (record.topic, record.partition)
    values = (partition, topic_id, record.leader_epoch, record.offset)
    place = tuple.__new__(Place, values)  # twice as fast as calling the class
    return Envelope(record.key, record.headers, place)
