"""Fetches a source's topics a little ahead of the job."""

import logging
import time
from collections import deque
from collections.abc import Collection
from contextlib import ExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from kafka import TopicPartition, errors

from streamborn.plugins import Message, StreambornError
from streamborn_connectors.kafka.cluster import Offsets
from streamborn_connectors.kafka.connection import PROBE_SECONDS, ReconnectingWorker
from streamborn_connectors.kafka.patches import consuming, seek
from streamborn_connectors.kafka.source.bookmark import Bookmark, Gap

if TYPE_CHECKING:
    from streamborn_connectors.kafka.source import KafkaSource

_BATCHES_AHEAD = 3
_POLL_SECONDS = 0.1
_COMMIT_ATTEMPTS = 5
# A fetch names its topic and not the topic's id, so it would read on in a recreated one. The id is
# therefore checked before records are handed over, unless it was checked this recently.
_TRUSTED_SECONDS = 0.1
_NO_LEADER = (errors.RetriableError, errors.UnknownBrokerIdError)
_DEFAULTS = {
    "max_poll_records": 1024,
    "fetch_max_bytes": 8 << 20,
    "fetch_max_wait_ms": 50,  # a fetch for idle partitions holds up the next one for a busy one
}
_log = logging.getLogger(__name__)


class Fetched(NamedTuple):
    """Records, their messages, and where the source stands after them."""

    records: list[Any]
    messages: list[Message]
    after: Bookmark


class Fetcher(ReconnectingWorker):
    """Reads every partition, or `only` some. It joins no group, so no pause can get it evicted."""

    def __init__(
        self,
        source: "KafkaSource",
        bookmark: Bookmark,
        only: Collection[TopicPartition] | None = None,
    ) -> None:
        options = source.client_options(**_DEFAULTS)
        super().__init__(source, source.topic, options)
        self._source = source
        self._only = only
        self._unpacker = source.unpacker()
        self._consumer: Any = None
        self.bookmark = bookmark  # after the last batch
        self.ends: Offsets = {}
        self._batches: deque[Fetched] = deque()
        self._surveyed = self.bookmark
        self._survey_time = 0.0
        self._uncommitted: deque[tuple[Offsets, int]] = deque(maxlen=1)  # with its attempts left
        self._commits_fail = self._is_woken = False

    def take(self, timeout: float) -> Fetched | None:
        with self.changed:
            self.changed.wait_for(lambda: self._batches or self.failure or self._is_woken, timeout)
            self._is_woken = False
            self.changed.notify_all()
            return self._batches.popleft() if self._batches else None

    def wake(self) -> None:
        with self.changed:
            self._is_woken = True
            self.changed.notify_all()

    def commit(self, bookmark: Bookmark) -> None:
        if self._source.group_id:
            self._uncommitted.append((bookmark.within(self.topics), _COMMIT_ATTEMPTS))

    def begin(self, clients: ExitStack) -> None:
        self._consumer = clients.enter_context(consuming(self.cluster.options))
        self._follow_topics()
        self._seek()
        with suppress(*_NO_LEADER):  # the other partitions can still be read
            self._check_bounds()

    def step(self) -> None:
        with self.changed:
            has_room = self.changed.wait_for(
                lambda: len(self._batches) < _BATCHES_AHEAD or self.closing, _POLL_SECONDS
            )
        try:
            if has_room and not self.closing:
                self._fetch()
            if time.monotonic() - self._survey_time >= PROBE_SECONDS:
                self._survey(is_fetching=has_room)
        except errors.OffsetOutOfRangeError:
            self._follow_topics()
            self._check_bounds()
        except errors.LogTruncationError as error:
            if not self._follow_topics():
                self._cross(self._gap_of_truncation(error.divergent_offsets))

    def finish(self) -> None:
        self._commit()

    def _wanted(self) -> Offsets:
        offsets = self.bookmark.within(self.topics).items()
        return {each: at for each, at in offsets if self._only is None or each in self._only}

    def _fetch(self) -> None:
        fetched = self._consumer.poll(1000 * _POLL_SECONDS)
        if not fetched or (self.silence() > _TRUSTED_SECONDS and self._follow_topics()):
            return
        after = self.bookmark.past(records[-1] for records in fetched.values())
        self._hand_over(after, [record for records in fetched.values() for record in records])

    def _hand_over(self, after: Bookmark, records: list[Any] | None = None) -> None:
        messages = self.patiently(partial(self._unpacker.messages, records or [], after.topic_ids))
        with self.changed:
            self.bookmark = after
            self._batches.append(Fetched(records or [], messages, after))
            self.changed.notify_all()

    def _survey(self, is_fetching: bool) -> None:
        passed = self._offsets_past_holes() if is_fetching else {}
        if not self._follow_topics() and passed:
            self._hand_over(self.bookmark.moved(passed))
        with suppress(*_NO_LEADER):
            self.ends = {**self.ends, **self.cluster.end_offsets(self._led_partitions())}
        self._commit()
        self._surveyed = self.bookmark
        self._survey_time = time.monotonic()

    def _offsets_past_holes(self) -> Offsets:
        """Markers and aborted messages give no records, but the bookmark must pass them too."""
        passed = {}
        for each, offset in self._wanted().items():
            is_stalled = self._surveyed.offsets.get(each) == offset < self.ends.get(each, 0)
            if is_stalled and (reached := self._consumer.position(each, 0) or 0) > offset:
                passed[each] = reached
        return passed

    def _follow_topics(self) -> bool:
        """Take up new topics and partitions. Return whether that made the consumer start over."""
        before = self.bookmark
        for name, facts in self.probe().items():
            if name not in self.bookmark.topic_ids:
                after = self.bookmark.with_topic(
                    name, facts.id, self._first_to_read(facts.partitions)
                )
            elif gap := self.bookmark.gap_if_recreated(name, facts):
                self._cross(gap)
                continue
            else:
                after = self.bookmark.with_new_partitions(name, facts)
            if after != self.bookmark:
                self._hand_over(after)
                self._seek()
        return self.bookmark is not before

    def _first_to_read(self, partitions: list[TopicPartition]) -> Offsets:
        start = self._source.start
        if start == "earliest":
            return self.cluster.first_offsets(partitions)
        if start == "latest":
            return self.cluster.end_offsets(partitions)
        return self.cluster.offsets_at(partitions, max(0, round(1000 * start.timestamp())))

    def _seek(self) -> None:
        offsets = self._wanted()
        self._consumer.assign(list(offsets))
        for partition, offset in offsets.items():
            seek(self._consumer, partition, offset, self.bookmark.epochs.get(partition, -1))

    def _led_partitions(self) -> set[TopicPartition]:
        return self._wanted().keys() - self.leaderless

    def _check_bounds(self) -> None:
        partitions = self._led_partitions()
        firsts = self.cluster.first_offsets(partitions)
        self.ends = self.cluster.end_offsets(partitions)
        gap = self.bookmark.gap_if_outside(firsts, self.ends)
        if gap:
            self._cross(gap)

    def _gap_of_truncation(self, divergent: dict[TopicPartition, Any]) -> Gap:
        """A new leader lacks messages that were read, and may have others at their offsets."""
        firsts = self.cluster.first_offsets(divergent)
        moves = {each: at.offset if at else firsts[each] for each, at in divergent.items()}
        places = [f"{t} partition {n} to offset {offset}" for (t, n), offset in moves.items()]
        return Gap(f"a new leader has truncated {', '.join(places)}", self.bookmark.moved(moves))

    def _cross(self, gap: Gap) -> None:
        if self._source.on_gap == "stop":
            raise StreambornError(
                f'there is a gap: {gap.description}. To go on without, set on_gap = "skip".'
            )
        _log.warning("Skipping a gap: %s.", gap.description)
        self._hand_over(gap.beyond)
        self._seek()

    def _commit(self) -> None:
        """Tell the group, which only lag tools read: a failure is no failure of the job."""
        if not (self._uncommitted and self._source.group_id):
            return
        offsets, attempts = self._uncommitted.pop()
        try:
            self.cluster.commit(self._source.group_id, offsets)
            self._commits_fail = False
        except errors.KafkaError as error:
            if attempts > 1 and not self._uncommitted:
                self._uncommitted.append((offsets, attempts - 1))
            elif not self._commits_fail:
                self._commits_fail = True
                group = self._source.group_id
                cause = type(error).__name__
                _log.warning("Cannot commit to the group %s (%s); its lag is stale.", group, cause)
