"""Hands a fetcher's records to the job, and knows how far the job has got."""

from typing import Any

from streamborn.plugins import Message, Reader, SourceError
from streamborn_connectors.kafka.source.bookmark import Bookmark
from streamborn_connectors.kafka.source.fetcher import Fetched, Fetcher
from streamborn_connectors.oversize import too_long


class KafkaReader(Reader):
    """Turns what its fetcher's thread has fetched into messages."""

    def __init__(self, fetcher: Fetcher, max_record_bytes: int) -> None:
        self._fetcher, self._bookmark = fetcher, fetcher.bookmark
        self._max_record_bytes = max_record_bytes
        fetcher.start()
        # Take up where each new topic starts, so that the first checkpoint holds it.
        while (batch := fetcher.take(timeout=0)) and not batch.records:
            self._bookmark = batch.after
        self._unread = batch

    def read(self, limit: int, timeout: float) -> list[Message] | None:
        failure = self._fetcher.failure  # first, so that no batch can slip in before it
        if not (batch := self._unread or self._fetcher.take(timeout)):
            if failure:
                raise SourceError(failure)
            return []
        records, rest = batch.records[:limit], batch.records[limit:]
        if rest:
            self._unread, self._bookmark = Fetched(rest, batch.after), self._bookmark.past(records)
        else:
            self._unread, self._bookmark = None, batch.after
        return list(map(self._message, records))

    def _message(self, record: Any) -> Message:
        origin = f"{record.topic}:{record.partition}:{record.offset}"
        key = None if record.key is None else record.key.decode(errors="backslashreplace")
        if record.serialized_value_size > self._max_record_bytes:
            return too_long(record.value, origin, self._max_record_bytes)._replace(key=key)
        return Message(record.value, origin, key)

    def position(self) -> Any:
        return self._bookmark.position()

    def commit(self, position: Any) -> None:
        self._fetcher.commit(Bookmark.of(position))

    def wake(self) -> None:
        self._fetcher.wake()

    def lag(self) -> int | None:
        ends, offsets = self._fetcher.ends, self._bookmark.offsets
        return sum(max(0, ends[each] - offsets.get(each, 0)) for each in ends) if ends else None

    def silence(self) -> float:
        return self._fetcher.silence()

    def close(self) -> None:
        self._fetcher.close()
