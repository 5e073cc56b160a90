"""A replica's membership of a consumer group, which only shares out the partitions."""

from collections import deque
from collections.abc import Collection
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any

from kafka import ConsumerRebalanceListener, OffsetAndMetadata, TopicPartition, errors

from streamborn.plugins import Member, Reader, SourceError
from streamborn_connectors.kafka.cluster import Offsets
from streamborn_connectors.kafka.connection import PROBE_SECONDS, ReconnectingWorker
from streamborn_connectors.kafka.patches import consuming, keep_joining
from streamborn_connectors.kafka.source.bookmark import Bookmark, Gap
from streamborn_connectors.kafka.source.fetcher import Fetcher
from streamborn_connectors.kafka.source.reader import KafkaReader

if TYPE_CHECKING:
    from streamborn_connectors.kafka.source import KafkaSource

_POLL_MILLISECONDS = 100
_COMMIT_MILLISECONDS = 1000
_DEFAULTS = {"heartbeat_interval_ms": 1000, "metadata_max_age_ms": 5000}  # to notice changes soon
# As when the group has changed in the middle of a call. The next poll joins it again.
_REBALANCING = (errors.InvalidRequestError, errors.NoOffsetForPartitionError)


class GroupMember(Member):
    """The thread that keeps a replica in its consumer group."""

    def __init__(self, source: "KafkaSource") -> None:
        self._source = source
        self._link = _Membership(source)
        self._link.start()

    def parts(self) -> frozenset[str]:
        if self._link.failure:
            raise SourceError(self._link.failure)
        return frozenset(f"{topic}:{number}" for topic, number in self._link.assigned)

    def open(self, parts: Collection[str], position: Any) -> Reader:
        fetcher = _ShardFetcher(self._source, Bookmark.of(position), set(map(_partition, parts)))
        return KafkaReader(fetcher, is_patient=True)

    def position_of(self, part: str, position: Any) -> Any:
        return Bookmark.of(position).only(_partition(part)).position()

    def commit(self, position: Any) -> None:
        self._link.uncommitted.append(Bookmark.of(position).offsets)

    def silence(self) -> float:
        return self._link.silence()

    def close(self) -> None:
        self._link.close()


class _ShardFetcher(Fetcher):
    """Fetches a replica's own partitions."""

    def _cross(self, gap: Gap) -> None:
        if gap.beyond.topic_ids != self.bookmark.topic_ids:  # the shards could not agree on when
            raise SourceError(f"there is a gap: {gap.description}. Use a new state folder.")
        super()._cross(gap)


class _Membership(ReconnectingWorker, ConsumerRebalanceListener):  # type: ignore[misc]
    """Its consumer fetches nothing, so a long checkpoint cannot get it evicted."""

    def __init__(self, source: "KafkaSource") -> None:
        options = source.client_options(group_id=source.group_id, **_DEFAULTS)
        super().__init__(source, source.topic, options | {"auto_offset_reset": "latest"})
        self.assigned: frozenset[TopicPartition] = frozenset()
        self.uncommitted: deque[Offsets] = deque(maxlen=1)
        self._consumer: Any = None

    def begin(self, clients: ExitStack) -> None:
        self.probe()
        self._consumer = clients.enter_context(consuming(self.cluster.options))
        self._consumer.subscribe(list(self.topics), listener=self)

    def step(self) -> None:
        keep_joining(self._consumer)
        with suppress(*_REBALANCING):
            self._consumer.poll(_POLL_MILLISECONDS)
        self.finish()
        if self.silence() >= PROBE_SECONDS:
            self.probe()

    def finish(self) -> None:
        """Commit for lag tools. Nothing reads it back, so a failure costs nothing."""
        if self.uncommitted:
            ours = [pair for pair in self.uncommitted.pop().items() if pair[0] in self.assigned]
            offsets = {each: OffsetAndMetadata(offset, "", -1) for each, offset in ours}
            with suppress(errors.KafkaError):
                self._consumer.commit(offsets, _COMMIT_MILLISECONDS)

    # These run on the library's own thread, where they may only take note.

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self.assigned = frozenset(self._consumer.assignment())
        self._consumer.pause(*self.assigned)

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        pass  # most come straight back, and reading on in the others only repeats some lines

    def on_partitions_lost(self, lost: Collection[TopicPartition]) -> None:
        self.assigned = frozenset()


def _partition(part: str) -> TopicPartition:
    topic, _, number = part.rpartition(":")
    return TopicPartition(topic, int(number))
