"""The jobs for which `exactly_once` can hold."""

from contextlib import ExitStack
from typing import Any

from streamborn.plugins import Connectors
from streamborn_connectors.kafka.connection import ReconnectingWorker
from streamborn_connectors.kafka.settings import KafkaSettings


def on_kafka(tables: Any) -> dict[str, Any]:
    return {role: each for role, each in tables.items() if isinstance(each, KafkaSettings)}


def answered_sources(job: Connectors) -> dict[str, Any]:
    """Give those whose offsets a transaction commits. A label's only line is its reject."""
    sources = on_kafka(job.sources)
    if "rejects" not in on_kafka(job.sinks):
        sources.pop("labels", None)
    return sources


def why_not_exactly_once(job: Connectors) -> str | None:
    """The job's `[sink]` is on Kafka."""
    sources = answered_sources(job)
    sinks = on_kafka(job.sinks)
    if "source" not in sources:
        return "a transaction commits the source's offsets, so [source] must be Kafka"
    if job.has_replicas:
        return "replicas hand partitions over with no fence; run one daemon"
    if job.takes_requests and "unsure" in sinks:
        return "a request over [http] has no offset, so [unsure] must not be Kafka"
    labels = sources.get("labels")
    has_own_topic = labels and set(labels.topic).isdisjoint(sources["source"].topic)
    if "labels" in job.sources and "rejects" in sinks and not has_own_topic:
        return "the rejects of [labels] need offsets of their own, so it must be another topic"
    for role, other in (sinks | sources).items():
        if role in sinks and (other.sasl, other.tls) != (sinks["sink"].sasl, sinks["sink"].tls):
            return f"[{role}] shares the producer of [sink], so it needs the same login"
        if not other.shares_a_server(sinks["sink"]) and _id_of(other) != _id_of(sinks["sink"]):
            return f"[{role}] is on another cluster than [sink], and a transaction spans only one"
    return None


def _id_of(settings: KafkaSettings) -> str:
    asker = _Asker(settings, (), settings.client_options())
    asker.connect_in_time().close()
    return asker.cluster_id


class _Asker(ReconnectingWorker):
    """Asks a cluster for its id, with the patience of any first connection."""

    def begin(self, clients: ExitStack) -> None:
        self.cluster_id = self.cluster.id()

    def step(self) -> None:
        """It is never started."""
