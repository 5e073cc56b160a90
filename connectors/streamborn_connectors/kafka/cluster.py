"""Questions to a cluster about its topics and offsets."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from kafka import OffsetAndMetadata, OffsetSpec, TopicPartition, errors

from streamborn.plugins import suggest
from streamborn_connectors.kafka.failures import MissingTopic
from streamborn_connectors.kafka.patches import ClientOptions, greet, open_admin
from streamborn_connectors.kafka.settings import KafkaSettings

Offsets = Mapping[TopicPartition, int]


class TopicFacts(NamedTuple):
    """What the brokers say of a topic."""

    id: str | None  # changes when a topic is recreated; brokers before 2.8 give none
    partitions: list[TopicPartition]
    leaderless: list[TopicPartition]


class Cluster:
    """Asks the brokers about topics, offsets and groups."""

    def __init__(self, settings: KafkaSettings, options: ClientOptions) -> None:
        if settings.sasl:
            settings.sasl.prepare(settings.token_authority())
        # A client tries one server at random, and would spend all its time on one that is frozen.
        self.options = {**options, "bootstrap_servers": [greet(options)]}
        self._where = settings.where()
        self._admin = open_admin(self.options)

    def id(self) -> str:
        return str(self._admin.describe_cluster()["cluster_id"])

    def describe(self, topics: Sequence[str]) -> dict[str, TopicFacts]:
        facts = {}
        if not topics:
            self.id()  # which shows as well that the cluster is there
        for topic in self._admin.describe_topics(list(topics)) if topics else ():
            name = topic["name"]
            error = errors.for_code(topic["error_code"])
            if error is errors.UnknownTopicOrPartitionError:
                hint = suggest(name, self._admin.list_topics())
                hint = f"; {hint}" if hint.endswith("?") else ""
                raise MissingTopic(f"there is no topic {name!r} in {self._where}{hint}")
            if error is not errors.NoError:
                raise error(f"the topic {name!r}")
            leaders = {each["partition_index"]: each["leader_id"] for each in topic["partitions"]}
            id_ = topic.get("topic_id")
            partitions = [TopicPartition(name, number) for number in sorted(leaders)]
            leaderless = [each for each in partitions if leaders[each.partition] < 0]
            facts[name] = TopicFacts(id_ and str(id_), partitions, leaderless)
        return facts

    def first_offsets(self, partitions: Iterable[TopicPartition]) -> Offsets:
        return self._offsets(partitions, OffsetSpec.EARLIEST)

    def end_offsets(self, partitions: Iterable[TopicPartition]) -> Offsets:
        """Give the end of what can be read, which is before any transaction that is open."""
        return self._offsets(partitions, OffsetSpec.LATEST)

    def offsets_at(self, partitions: Sequence[TopicPartition], milliseconds: int) -> Offsets:
        # The ends first, so that a message which arrives between the two questions is read.
        ends = self.end_offsets(partitions)
        found = self._offsets(partitions, milliseconds)
        return {each: ends[each] if offset < 0 else offset for each, offset in found.items()}

    def _offsets(self, partitions: Iterable[TopicPartition], when: int) -> Offsets:
        found = self._admin.list_partition_offsets(
            dict.fromkeys(partitions, when), "read_committed"
        )
        return {partition: answer.offset for partition, answer in found.items()}

    def commit(self, group: str, offsets: Mapping[TopicPartition, Any]) -> None:
        committed = {
            each: OffsetAndMetadata(offset, "", -1) if isinstance(offset, int) else offset
            for each, offset in offsets.items()
        }
        try:
            for error in self._admin.alter_group_offsets(group, committed).values():
                if error is not errors.NoError:
                    raise error
        except errors.NotCoordinatorError:  # a client never forgets the one that it found first
            stale = self._admin
            self._admin = open_admin(self.options)
            stale.close()
            raise

    def committed(self, group: str) -> Mapping[TopicPartition, Any]:
        return dict(self._admin.list_group_offsets(group)[group])

    def close(self) -> None:
        self._admin.close()
