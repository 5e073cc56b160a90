"""The `kafka` source."""

from collections.abc import Sequence
from datetime import datetime
from functools import reduce
from typing import Annotated, Any, ClassVar, Literal, Self

from kafka import KafkaConsumer
from pydantic import Field, field_validator

from streamborn.plugins import (
    Member,
    Reader,
    Recognizer,
    SettingsError,
    Source,
    Span,
    Splits,
    field_key,
)
from streamborn_connectors.kafka.settings import KafkaSettings, OneOrSeveral, Topic
from streamborn_connectors.kafka.source.backlog import BacklogFetcher, BacklogReader, split_backlog
from streamborn_connectors.kafka.source.bookmark import Bookmark, OffsetRecognizer
from streamborn_connectors.kafka.source.fetcher import Fetcher
from streamborn_connectors.kafka.source.group import GroupMember
from streamborn_connectors.kafka.source.messages import Unpacker
from streamborn_connectors.kafka.source.reader import KafkaReader
from streamborn_connectors.oversize import MaxRecordBytes


class KafkaSource(Source, KafkaSettings):
    """Reads all partitions of some topics. Its offsets live in the job's checkpoint."""

    _library_defaults: ClassVar = KafkaConsumer.DEFAULT_CONFIG
    _fixed: ClassVar = {
        "allow_auto_create_topics": False,
        "auto_offset_reset": "none",  # the others skip deleted offsets without a word
        "enable_auto_commit": False,
        "group_instance_id": None,
        "isolation_level": "read_committed",
        "key_deserializer": None,
        "value_deserializer": None,
    }

    topic: Annotated[tuple[Topic, ...], OneOrSeveral]
    start: Literal["earliest", "latest"] | datetime = "earliest"
    on_gap: Literal["stop", "skip"] = "stop"
    group_id: str | None = Field(default=None, min_length=1)
    max_record_bytes: MaxRecordBytes
    _adds_fields: bool = False

    @field_validator("start", mode="before")
    @classmethod
    def _a_place_or_a_time(cls, start: Any) -> Any:
        if start in ("earliest", "latest"):
            return start
        try:
            time = datetime.fromisoformat(str(start))
            if time.tzinfo:
                return time
        except ValueError:
            pass
        raise ValueError('must be "earliest", "latest", or a time and zone: 2026-01-31T09:00:00Z')

    def expecting(self, fields: Sequence[str]) -> Self:
        source = self.model_copy()
        source._adds_fields = any(field_key(each).startswith("kafka.") for each in fields)
        return source

    def unpacker(self) -> Unpacker:
        return Unpacker(self.codec, self.max_record_bytes, self._adds_fields)

    def open(self, position: Any) -> Reader:
        return KafkaReader(Fetcher(self, Bookmark.of(position)))

    def recognizer(self, spans: Sequence[Span]) -> Recognizer:
        return OffsetRecognizer(spans)

    def open_backlog(self, position: Any) -> Reader:
        return BacklogReader(BacklogFetcher(self, Bookmark.of(position)))

    def split(self, position: Any, workers: int) -> Splits:
        return split_backlog(BacklogFetcher(self, Bookmark.of(position)), workers)

    def open_piece(self, piece: Any) -> Reader:
        start = Bookmark.of(piece["start"])
        end = Bookmark.of(piece["end"])
        return BacklogReader(BacklogFetcher(self, start, end.offsets))

    def join_group(self) -> Member:
        if not self.group_id:
            raise SettingsError("source.group_id: replicas need one, to share out the partitions")
        return GroupMember(self)

    @classmethod
    def joined(cls, positions: Sequence[Any]) -> Any:
        return reduce(Bookmark.joined, map(Bookmark.of, positions)).position()

    @classmethod
    def overlap(cls, ours: Span, theirs: Span) -> str | None:
        starts = Bookmark.of(ours.start), Bookmark.of(theirs.start)
        one = Bookmark.of(ours.end)
        other = Bookmark.of(theirs.end)
        for each in sorted(one.offsets.keys() & other.offsets.keys()):
            first = max(start.offsets.get(each, 0) for start in starts)
            last = min(one.offsets[each], other.offsets[each]) - 1
            if first <= last and one.has_same(each.topic, other):
                return f"offsets {first} to {last} of {each.topic} partition {each.partition}"
        return None
