"""How far each partition has been read, and whether the cluster still has what comes next."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from kafka import TopicPartition

from streamborn_connectors.kafka.cluster import Offsets, TopicFacts


class Gap(NamedTuple):
    """Messages that can no longer be read."""

    description: str
    beyond: "Bookmark"


@dataclass(frozen=True)
class Bookmark:
    topic_ids: Mapping[str, str | None]
    offsets: Offsets  # of the next message to read

    @staticmethod
    def of(position: Any) -> "Bookmark":
        topics = position["topics"] if position else {}
        offsets = {
            TopicPartition(name, int(number)): offset
            for name, topic in topics.items()
            for number, offset in topic["offsets"].items()
        }
        return Bookmark({name: topic["id"] for name, topic in topics.items()}, offsets)

    def position(self) -> Any:
        topics: Any = {name: {"id": id_, "offsets": {}} for name, id_ in self.topic_ids.items()}
        for (name, number), offset in sorted(self.offsets.items()):
            topics[name]["offsets"][str(number)] = offset
        return {"topics": topics}

    def moved(self, offsets: Offsets) -> "Bookmark":
        return Bookmark(self.topic_ids, {**self.offsets, **offsets})

    def within(self, topics: Iterable[str]) -> Offsets:
        wanted = set(topics)
        return {each: offset for each, offset in self.offsets.items() if each.topic in wanted}

    def with_topic(self, name: str, id_: str | None, offsets: Offsets) -> "Bookmark":
        others = {each: offset for each, offset in self.offsets.items() if each.topic != name}
        return Bookmark({**self.topic_ids, name: id_}, {**others, **offsets})

    def gap_if_recreated(self, name: str, facts: TopicFacts) -> Gap | None:
        offsets, old_id = self.within([name]), self.topic_ids[name]
        is_another = old_id and facts.id and old_id != facts.id
        if not is_another and offsets.keys() <= set(facts.partitions):  # a topic never shrinks
            return None
        reached = _listed([f"{each.partition}:{offset}" for each, offset in offsets.items()])
        return Gap(
            f"the topic {name!r} was deleted and recreated, or is another cluster's. Whatever the "
            f"old one held from partition:offset {reached} onwards was never read",
            self.with_topic(name, facts.id, dict.fromkeys(facts.partitions, 0)),
        )

    def gap_if_outside(self, firsts: Offsets, ends: Offsets) -> Gap | None:
        lost, moves = [], {}
        for each, first in sorted(firsts.items()):
            offset, name = self.offsets[each], f"{each.topic} partition {each.partition}"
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


def _listed(items: list[str], most: int = 8) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if items[most:] else "")
