"""Hands a fetcher's records to the job, and knows how far the job has got."""

from typing import Any

from streamborn.plugins import Message, Reader, SourceError, Trouble
from streamborn_connectors.kafka.source.bookmark import Bookmark
from streamborn_connectors.kafka.source.fetcher import Fetched, Fetcher


class KafkaReader(Reader):
    """Reads what its fetcher's thread has fetched."""

    def __init__(self, fetcher: Fetcher, is_patient: bool = False) -> None:
        self._fetcher = fetcher
        self._bookmark = fetcher.bookmark
        fetcher.start(is_patient)
        # Take up where each new topic starts, so that the first checkpoint holds it.
        while (batch := fetcher.take(timeout=0)) and not batch.records:
            self._bookmark = batch.after
        self._unread = batch

    def read(self, limit: int, timeout: float) -> list[Message] | None:
        failure = self._fetcher.failure  # first, so that no batch can slip in before it
        batch = self._unread or self._fetcher.take(timeout)
        if not batch:
            if failure:
                raise SourceError(failure)
            return []
        rest = batch.records[limit:]
        if rest:
            self._unread = Fetched(rest, batch.messages[limit:], batch.after)
            self._bookmark = self._bookmark.past(batch.records[:limit])
        else:
            self._unread = None
            self._bookmark = batch.after
        return batch.messages[:limit]

    def position(self) -> Any:
        return self._bookmark.position()

    def commit(self, position: Any) -> None:
        self._fetcher.commit(Bookmark.of(position))

    def wake(self) -> None:
        self._fetcher.wake()

    def lag(self) -> int | None:
        ends = self._fetcher.ends
        offsets = self._bookmark.offsets
        return sum(max(0, ends[each] - offsets.get(each, 0)) for each in ends) if ends else None

    def silence(self) -> float:
        return self._fetcher.silence()

    def trouble(self) -> Trouble | None:
        return self._fetcher.trouble()

    def close(self) -> None:
        self._fetcher.close()
