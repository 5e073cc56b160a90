"""The jobs for which `exactly_once` can hold."""

from contextlib import closing
from typing import Any

from streamborn.plugins import Connectors, StreambornError
from streamborn_connectors.kafka.cluster import Cluster
from streamborn_connectors.kafka.failures import explain
from streamborn_connectors.kafka.settings import KafkaSettings


def on_kafka(tables: Any) -> dict[str, Any]:
    return {role: each for role, each in tables.items() if isinstance(each, KafkaSettings)}


def why_not_exactly_once(job: Connectors) -> str | None:
    sources, sinks = on_kafka(job.sources), on_kafka(job.sinks)
    if not getattr(sinks.get("sink"), "exactly_once", False):
        return "it belongs in a Kafka [sink], and then covers [unsure] and [rejects]"
    if "source" not in sources:
        return "a transaction commits the source's offsets, so [source] must be Kafka"
    if job.has_replicas:
        return "replicas hand partitions over with no fence; run one daemon"
    if job.takes_requests and "unsure" in sinks:
        return "a request over [http] has no offset, so [unsure] must not be Kafka"
    labels = sources.get("labels")
    if "labels" not in job.sources or "rejects" not in sinks:
        sources.pop("labels", None)  # no line in a transaction answers one
    elif not labels or not set(labels.topic).isdisjoint(sources["source"].topic):
        return "the rejects of [labels] need offsets of their own, so it must be another topic"
    for role, other in (sinks | sources).items():
        if role in sinks and (other.sasl, other.tls) != (sinks["sink"].sasl, sinks["sink"].tls):
            return f"[{role}] shares the producer of [sink], so it needs the same login"
        if not other.shares_a_server(sinks["sink"]) and _id_of(other) != _id_of(sinks["sink"]):
            return f"[{role}] is on another cluster than [sink], and a transaction spans only one"
    return None


def _id_of(settings: KafkaSettings) -> str:
    try:
        with closing(Cluster(settings, settings.client_options())) as cluster:
            return cluster.id()
    except Exception as error:
        raise StreambornError(explain(error, settings)) from None
