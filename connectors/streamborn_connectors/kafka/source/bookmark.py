"""How far each partition has been read, and whether the cluster still has what comes next."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

from kafka import TopicPartition

from streamborn.plugins import Message, Recognizer, Span
from streamborn_connectors.kafka.cluster import Offsets, TopicFacts
from streamborn_connectors.kafka.envelope import Envelope, Place


class Gap(NamedTuple):
    """Messages that can no longer be read."""

    description: str
    beyond: "Bookmark"


@dataclass(frozen=True)
class Bookmark:
    """The next offset of each partition, and the id of each topic."""

    topic_ids: Mapping[str, str | None]
    offsets: Offsets  # of the next message to read
    epochs: Offsets = field(default_factory=dict)  # the leader's, of the message before that

    @staticmethod
    def of(position: Any) -> "Bookmark":
        topics = position["topics"] if position else {}
        offsets, epochs = (
            {
                TopicPartition(name, int(number)): value
                for name, topic in topics.items()
                for number, value in topic[key].items()
            }
            for key in ("offsets", "epochs")
        )
        return Bookmark({name: topic["id"] for name, topic in topics.items()}, offsets, epochs)

    def position(self) -> Any:
        topics: Any = {
            name: {"id": id_, "offsets": {}, "epochs": {}} for name, id_ in self.topic_ids.items()
        }
        for key, values in (("offsets", self.offsets), ("epochs", self.epochs)):
            for (name, number), value in sorted(values.items()):
                topics[name][key][str(number)] = value
        return {"topics": topics}

    def moved(self, offsets: Offsets) -> "Bookmark":
        epochs = {each: epoch for each, epoch in self.epochs.items() if each not in offsets}
        return Bookmark(self.topic_ids, {**self.offsets, **offsets}, epochs)

    def past(self, records: Iterable[Any]) -> "Bookmark":
        lasts = {(record.topic, record.partition): record for record in records}
        offsets = {TopicPartition(*each): last.offset + 1 for each, last in lasts.items()}
        epochs = {TopicPartition(*each): last.leader_epoch for each, last in lasts.items()}
        return Bookmark(self.topic_ids, {**self.offsets, **offsets}, {**self.epochs, **epochs})

    def is_past(self, place: Place) -> bool:
        partition = TopicPartition(*place.partition)
        known_id = self.topic_ids.get(partition.topic)
        is_recreated = known_id and place.topic_id and known_id != place.topic_id
        return not is_recreated and place.offset < self.offsets.get(partition, 0)

    def within(self, topics: Iterable[str]) -> Offsets:
        wanted = set(topics)
        return {each: offset for each, offset in self.offsets.items() if each.topic in wanted}

    def only(self, partition: TopicPartition) -> "Bookmark":
        epochs = {partition: self.epochs[partition]} if partition in self.epochs else {}
        topic_ids = {partition.topic: self.topic_ids[partition.topic]}
        return Bookmark(topic_ids, {partition: self.offsets.get(partition, 0)}, epochs)

    def joined(self, newer: "Bookmark") -> "Bookmark":
        """Take the further offset of each partition, unless its topic was recreated in between."""
        ours = self
        for name, id_ in newer.topic_ids.items():
            if not ours.has_same(name, newer):
                ours = ours.with_topic(name, id_, {})
        ahead = {each: at for each, at in newer.offsets.items() if at > ours.offsets.get(each, -1)}
        ours = ours.moved(ahead)
        epochs = {each: epoch for each, epoch in newer.epochs.items() if each in ahead}
        return Bookmark(ours.topic_ids, ours.offsets, {**ours.epochs, **epochs})

    def has_same(self, topic: str, other: "Bookmark") -> bool:
        if topic not in self.topic_ids or topic not in other.topic_ids:
            return False
        return len({self.topic_ids[topic], other.topic_ids[topic]} - {None}) < 2

    def with_topic(self, name: str, id_: str | None, offsets: Offsets) -> "Bookmark":
        """Start a topic afresh."""
        others = {each: offset for each, offset in self.offsets.items() if each.topic != name}
        epochs = {each: epoch for each, epoch in self.epochs.items() if each.topic != name}
        return Bookmark({**self.topic_ids, name: id_}, {**others, **offsets}, epochs)

    def with_new_partitions(self, name: str, facts: TopicFacts) -> "Bookmark":
        offsets = {**dict.fromkeys(facts.partitions, 0), **self.offsets}
        return Bookmark(
            {**self.topic_ids, name: facts.id or self.topic_ids[name]}, offsets, self.epochs
        )

    def gap_if_recreated(self, name: str, facts: TopicFacts) -> Gap | None:
        offsets = self.within([name])
        old_id = self.topic_ids[name]
        # A topic never shrinks, but an id is surer: some broker may not know a new partition yet.
        if old_id == facts.id if old_id and facts.id else offsets.keys() <= set(facts.partitions):
            return None
        reached = _listed([f"{each.partition}:{offset}" for each, offset in offsets.items()])
        return Gap(
            f"the topic {name!r} was deleted and recreated, or is another cluster's. Whatever the "
            f"old one held from partition:offset {reached} onwards was never read",
            self.with_topic(name, facts.id, dict.fromkeys(facts.partitions, 0)),
        )

    def gap_if_outside(self, firsts: Offsets, ends: Offsets) -> Gap | None:
        lost = []
        moves = {}
        for each, first in sorted(firsts.items()):
            offset = self.offsets[each]
            name = f"{each.topic} partition {each.partition}"
            if offset < first:
                lost.append(f"offsets {offset} to {first - 1} of {name} were deleted unread")
                moves[each] = first
            elif offset > ends[each]:
                # With an id to go by, this is the same topic, and what it still has was read.
                is_same = self.topic_ids[each.topic] is not None
                cause = "truncated" if is_same else "recreated or truncated"
                lost.append(f"{name} was {cause}: it ends at offset {ends[each]}, before {offset}")
                moves[each] = ends[each] if is_same else first
        return Gap(_listed(lost), self.moved(moves)) if lost else None


class OffsetRecognizer(Recognizer):
    """Knows a message by its offset."""

    def __init__(self, spans: Iterable[Span]) -> None:
        self._spans = [(Bookmark.of(start), Bookmark.of(end)) for start, end in spans]

    def has_read(self, message: Message) -> bool:
        place = cast(Envelope, message.metadata).place
        return any(end.is_past(place) and not start.is_past(place) for start, end in self._spans)


def _listed(items: list[str], most: int = 8) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if items[most:] else "")
