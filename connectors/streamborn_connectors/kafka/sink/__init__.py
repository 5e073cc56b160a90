"""The `kafka` sink."""

import logging
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

from kafka import KafkaProducer
from pydantic import AfterValidator, Field, model_validator

from streamborn.plugins import Connectors, Message, SettingsError, Sink, Source, Trouble, Writer
from streamborn_connectors.kafka.settings import KafkaSettings, Topic, checked_topic
from streamborn_connectors.kafka.sink.combinations import (
    answered_sources,
    on_kafka,
    why_not_exactly_once,
)
from streamborn_connectors.kafka.sink.messages import LABEL, Line, lines_of
from streamborn_connectors.kafka.sink.outbox import Outbox
from streamborn_connectors.kafka.sink.sender import Sender
from streamborn_connectors.kafka.sink.transactions import TransactionalSender
from streamborn_connectors.kafka.sink.trial import why_no_transactions
from streamborn_connectors.kafka.source import KafkaSource
from streamborn_connectors.schemas import SchemaCodec

_log = logging.getLogger(__name__)


def _topic_or_template(name: str) -> str:
    checked_topic(name.replace(LABEL, "_", 1))
    return name


class KafkaSink(Sink, KafkaSettings):
    """Writes to a topic, or to one for each label. A prediction's key is its document's id."""

    _library_defaults: ClassVar = KafkaProducer.DEFAULT_CONFIG
    _fixed: ClassVar = {
        "acks": -1,
        "allow_auto_create_topics": False,
        "key_serializer": None,
        "transactional_id": None,
        "value_serializer": None,
    }

    topic: Annotated[str, AfterValidator(_topic_or_template)]
    fallback_topic: Topic | None = None
    unknown_topic: Topic | None = None
    topics: dict[str, Topic] = Field(default_factory=dict)  # by label, in place of the template
    keep_key: bool = False
    keep_headers: bool = False
    exactly_once: bool | None = None  # by default, wherever it can hold
    compression: Literal["gzip", "snappy", "lz4", "zstd"] | None = None

    @model_validator(mode="after")
    def _check_topics(self) -> Self:
        if self.topics and LABEL not in self.topic:
            raise ValueError(f"`topics` needs {LABEL} in `topic`, for the other classes")
        return self

    def open(self, position: Any) -> Writer:
        if self.exactly_once:
            raise SettingsError("exactly_once works only in the [sink] of a job that runs")
        return self._writer(Sender(self, (), position))

    def open_in(self, job: Connectors, position: Any) -> Mapping[str, Writer]:
        sources = [topic for each in on_kafka(job.sources).values() for topic in each.topic]
        if not self._is_transactional(job, position):
            return {"sink": self._writer(Sender(self, sources, position))}
        sinks = on_kafka(job.sinks)
        batch: list[Line] = []
        sender = TransactionalSender([*sinks.values()], sources, position)
        sender.start()
        return {role: _TransactionalWriter(sender, sink, batch) for role, sink in sinks.items()}

    def _is_transactional(self, job: Connectors, position: Any) -> bool:
        if self.exactly_once is not None:
            return self.exactly_once
        topics = [topic for each in answered_sources(job).values() for topic in each.topic]
        reason = why_not_exactly_once(job) or why_no_transactions(self, topics, position)
        if reason:
            _log.warning("A kill can repeat lines, since exactly_once cannot hold: %s.", reason)
        return reason is None

    def _writer(self, sender: Sender) -> Writer:
        sender.start()
        return _KafkaWriter(sender, self)

    def check(self) -> bool:
        """With transactions it takes a new id, so that it cannot fence the job."""
        sender = TransactionalSender([self], (), None) if self.exactly_once else Sender(self)
        sender.connect_in_time().close()
        if isinstance(self.codec, SchemaCodec):
            self.codec.check()
        return True

    def check_in(self, job: Connectors) -> None:
        if not self.exactly_once:
            return
        if not getattr(job.sinks["sink"], "exactly_once", False):
            raise SettingsError(
                "exactly_once belongs in a Kafka [sink], and then covers [unsure] and [rejects]"
            )
        reason = why_not_exactly_once(job)
        if reason:
            raise SettingsError(f"exactly_once cannot hold: {reason}")

    def feeds(self, source: Source) -> bool:
        written = {self.topic, self.fallback_topic, self.unknown_topic, *self.topics.values()}
        return (
            isinstance(source, KafkaSource)
            and not written.isdisjoint(source.topic)
            and self.shares_a_server(source)
        )


class _KafkaWriter(Writer):
    """Hands lines to the sender's thread."""

    def __init__(self, sender: Outbox, sink: KafkaSink) -> None:
        self._sender = sender
        self._sink = sink

    def write(self, messages: Sequence[Message]) -> None:
        self._sender.put([line for each in messages for line in lines_of(each, self._sink)])

    def ready(self, timeout: float, to_flush: bool) -> bool:
        return self._sender.wait(timeout, until_empty=to_flush)

    def flush(self) -> Any:
        self._sender.wait(None, until_empty=True)
        return self._sender.position() or None

    def silence(self) -> float:
        return self._sender.silence()

    def trouble(self) -> Trouble | None:
        return self._sender.trouble()

    def close(self) -> None:
        self._sender.close()


class _TransactionalWriter(_KafkaWriter):
    """A job's writers gather a batch's lines together. It asks `ready` only between batches."""

    def __init__(self, sender: TransactionalSender, sink: KafkaSink, batch: list[Line]) -> None:
        super().__init__(sender, sink)
        self._batch = batch

    def write(self, messages: Sequence[Message]) -> None:
        for line in (line for each in messages for line in lines_of(each, self._sink)):
            if self._batch and not line.place:  # the reject of an early label follows its document
                line.place = self._batch[-1].place
            self._batch.append(line)

    def ready(self, timeout: float, to_flush: bool) -> bool:
        self._sender.put(self._batch)
        self._batch.clear()
        return super().ready(timeout, to_flush)

    def flush(self) -> Any:
        self.ready(0, to_flush=True)
        return super().flush()
