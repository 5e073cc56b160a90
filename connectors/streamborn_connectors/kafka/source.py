"""The `kafka` source."""

from datetime import datetime
from typing import Annotated, Any, ClassVar, Literal

from kafka import KafkaConsumer
from pydantic import Field, field_validator

from streamborn.plugins import Message, Reader, Source, SourceError
from streamborn_connectors.kafka.bookmark import Bookmark
from streamborn_connectors.kafka.fetcher import Batch, Fetcher
from streamborn_connectors.kafka.settings import KafkaSettings, OneOrSeveral, Topic
from streamborn_connectors.oversize import MaxRecordBytes, too_long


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

    @field_validator("start", mode="before")
    @classmethod
    def _a_place_or_a_time(cls, start: Any) -> Any:
        if start in ("earliest", "latest"):
            return start
        try:
            if (time := datetime.fromisoformat(str(start))).tzinfo:
                return time
        except ValueError:
            pass
        raise ValueError('must be "earliest", "latest", or a time and zone: 2026-01-31T09:00:00Z')

    def open(self, position: Any) -> Reader:
        fetcher = Fetcher(self, Bookmark.of(position))
        fetcher.start()
        return _KafkaReader(self, fetcher, Bookmark.of(position))


class _KafkaReader(Reader):
    def __init__(self, source: KafkaSource, fetcher: Fetcher, bookmark: Bookmark) -> None:
        self._source, self._fetcher, self._bookmark = source, fetcher, bookmark
        # Take up where each new topic starts, so that the first checkpoint holds it.
        while (batch := fetcher.take(timeout=0)) and not batch.records:
            self._bookmark = batch.after
        self._unread = batch

    def read(self, limit: int, timeout: float) -> list[Message]:
        failure = self._fetcher.failure  # first, so that no batch can slip in before it
        if not (batch := self._unread or self._fetcher.take(timeout)):
            if failure:
                raise SourceError(failure)
            return []
        records, rest = batch.records[:limit], batch.records[limit:]
        if rest:
            self._unread, self._bookmark = Batch(rest, batch.after), self._bookmark.past(records)
        else:
            self._unread, self._bookmark = None, batch.after
        return list(map(self._message, records))

    def _message(self, record: Any) -> Message:
        origin = f"{record.topic}:{record.partition}:{record.offset}"
        key = None if record.key is None else record.key.decode(errors="backslashreplace")
        if record.serialized_value_size > self._source.max_record_bytes:
            return too_long(record.value, origin, self._source.max_record_bytes)._replace(key=key)
        return Message(record.value, origin, key)

    def position(self) -> Any:
        return self._bookmark.position()

    def commit(self, position: Any) -> None:
        self._fetcher.commit(Bookmark.of(position))

    def lag(self) -> int | None:
        ends, offsets = self._fetcher.ends, self._bookmark.offsets
        return sum(max(0, ends[each] - offsets.get(each, 0)) for each in ends) if ends else None

    def silence(self) -> float:
        return self._fetcher.silence()

    def close(self) -> None:
        self._fetcher.close()
