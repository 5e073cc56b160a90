"""Reads topics only up to where they ended at the start, whole or in pieces."""

import math
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from streamborn.plugins import Message, SourceError, Span, Splits
from streamborn_connectors.kafka.cluster import Offsets
from streamborn_connectors.kafka.source.bookmark import Bookmark
from streamborn_connectors.kafka.source.fetcher import Fetcher
from streamborn_connectors.kafka.source.reader import KafkaReader

if TYPE_CHECKING:
    from streamborn_connectors.kafka.source import KafkaSource

_LARGEST_PIECE = 1_000_000  # messages; a lost worker costs no more than this
_OUTAGE_SECONDS = 300  # a job that is meant to end must not wait for ever


class BacklogFetcher(Fetcher):
    """Fetches up to fixed end offsets."""

    def __init__(
        self, source: "KafkaSource", bookmark: Bookmark, stops: Offsets | None = None
    ) -> None:
        super().__init__(source, bookmark, only=stops)
        self.stops = stops or {}

    def begin(self, clients: ExitStack) -> None:
        super().begin(clients)
        if not self.stops:
            self._only = self.stops = self.cluster.end_offsets(self._wanted())

    def _wanted(self) -> Offsets:
        offsets = super()._wanted().items()
        return {each: at for each, at in offsets if at < self.stops.get(each, math.inf)}

    def _fetch(self) -> None:
        if self._wanted():
            super()._fetch()
        else:
            with self.changed:
                self.changed.wait_for(lambda: self.closing, 1)

    def _hand_over(self, after: Bookmark, records: list[Any] | None = None) -> None:
        unfinished = len(self._wanted())
        passed = {each: at for each, at in self.stops.items() if after.offsets.get(each, 0) > at}
        records = [r for r in records or () if r.offset < self.stops[r.topic, r.partition]]
        super()._hand_over(after.moved(passed), records)
        if len(self._wanted()) < unfinished:
            self._seek()


class BacklogReader(KafkaReader):
    """Ends once it has reached its fetcher's end offsets."""

    _fetcher: BacklogFetcher

    def read(self, limit: int, timeout: float) -> list[Message] | None:
        if not self.lag():
            return None
        if self.silence() > _OUTAGE_SECONDS:
            raise SourceError(f"{self._fetcher.settings.where()} has been away for five minutes")
        return super().read(limit, timeout)

    def lag(self) -> int:
        offsets = self._bookmark.offsets
        return sum(max(0, at - offsets.get(each, at)) for each, at in self._fetcher.stops.items())


def split_backlog(fetcher: BacklogFetcher, workers: int) -> Splits:
    fetcher.connect_in_time().close()
    start = fetcher.bookmark
    stops = fetcher.stops
    unread = sum(stop - start.offsets[each] for each, stop in stops.items())
    size = min(max(math.ceil(unread / workers), 1), _LARGEST_PIECE)
    pieces = []
    for each, stop in sorted(stops.items()):
        mark = start
        while (first := mark.offsets[each]) < stop:
            after = start.moved({each: min(first + size, stop)})
            pieces.append({"start": mark.only(each).position(), "end": after.only(each).position()})
            mark = after
    moves = {each: stop for each, stop in stops.items() if stop > start.offsets[each]}
    return Splits(Span(start.position(), start.moved(moves).position()), pieces)
