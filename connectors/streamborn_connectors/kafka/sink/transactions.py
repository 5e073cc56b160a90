"""Sends a job's lines exactly once.

Kafka's commit and a checkpoint's cannot be one. So each transaction also commits, to a group of its
own, the last message of each partition that it answers. Whoever finds a line to be at or before
that, after a crash or a commit whose fate is unknown, leaves it out.
"""

import json
import logging
import secrets
import time
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, NamedTuple

from kafka import OffsetAndMetadata, TopicPartition, errors

from streamborn.plugins import TryAgain
from streamborn_connectors.kafka.connection import PROBE_SECONDS
from streamborn_connectors.kafka.envelope import Place
from streamborn_connectors.kafka.patches import BulkSender, commit_in_time
from streamborn_connectors.kafka.sink.messages import Line
from streamborn_connectors.kafka.sink.outbox import TOO_LARGE, Outbox

if TYPE_CHECKING:
    from streamborn_connectors.kafka.sink import KafkaSink

# A transaction's first request often meets the last one's markers, and is sent again after this.
_DEFAULTS = {"retry_backoff_ms": 10, "transaction_timeout_ms": 30_000}
_FOR_GOOD = (
    errors.AuthorizationError,
    errors.SaslAuthenticationFailedError,
    errors.KafkaConfigurationError,
    errors.IncompatibleBrokerVersion,
    errors.InvalidRecordError,
    errors.InvalidTransactionTimeoutError,
)
_log = logging.getLogger(__name__)


class _Progress(NamedTuple):
    """The last message of a partition that has had a line, and the last that has had a prediction.

    A job that rejects every message stays at its start. Once corrected, it must still answer them.
    """

    line: Place | None = None
    prediction: Place | None = None

    def lacks(self, line: Line, place: Place) -> bool:
        return place.is_past(self.line if line.is_reject() else self.prediction)

    def after(self, line: Line, place: Place) -> "_Progress":
        """An unsure line follows its batch's answers, so places do not come in order."""
        is_last_prediction = not line.is_reject() and place.is_past(self.prediction)
        return _Progress(
            place if place.is_past(self.line) else self.line,
            place if is_last_prediction else self.prediction,
        )

    def as_offset(self) -> Any:
        assert self.line
        prediction = self.prediction and self.prediction[1:]
        facts = [self.line.topic_id, self.line.epoch, prediction]
        return OffsetAndMetadata(self.line.offset + 1, json.dumps(facts), -1)

    @staticmethod
    def of(partition: tuple[str, int], committed: Any) -> "_Progress":
        topic_id, epoch, *more = json.loads(committed.metadata)
        line = Place(partition, topic_id, epoch, committed.offset - 1)
        if not more:  # an earlier release did not tell the two apart
            return _Progress(line, line)
        return _Progress(line, more[0] and Place(partition, *more[0]))


_Places = dict[tuple[str, int], _Progress]
_NO_PROGRESS = _Progress()


class TransactionalSender(Outbox):
    """Each transaction holds all that has come since the last, and only whole batches."""

    def __init__(
        self, sinks: Sequence["KafkaSink"], sources: Collection[str], position: Any
    ) -> None:
        super().__init__(sinks, sources, position, **_DEFAULTS)
        position = position or {}
        self._id = position.get("id") or f"{self.options['client_id']}-{secrets.token_hex(8)}"
        self._has_committed = position.get("has_committed", False)
        self.options = {**self.options, "transactional_id": self._id, "enable_idempotence": True}
        self._answered: _Places | None = None  # as the broker knows it
        self._is_too_large = False

    def position(self) -> dict[str, Any]:
        return super().position() | {"id": self._id, "has_committed": self._has_committed}

    def begin(self, clients: ExitStack) -> None:
        super().begin(clients)
        self._answered = None
        self._trying(self.producer.init_transactions)  # which settles whatever was left open

    def step(self) -> None:
        lines = self.next_lines(PROBE_SECONDS)
        if not lines:
            return
        if self._answered is None and (first := next((e.place for e in lines if e.place), None)):
            self._answered = self._committed_places(TopicPartition(*first.partition))
        answered = {} if self._answered is None else self._answered
        new = [
            each
            for each in lines
            if not each.place
            or answered.get(each.place.partition, _NO_PROGRESS).lacks(each, each.place)
        ]
        places: _Places = {}
        for line in new:
            place = line.place
            if place:
                before = places.get(place.partition) or answered.get(place.partition, _NO_PROGRESS)
                places[place.partition] = before.after(line, place)
        if new and self._is_too_large:
            self._trying(self._shrink, new)
        elif new:
            self._trying(self._commit, new, places)
        answered |= places
        self._has_committed |= bool(places)
        for _ in lines:
            self.unsent.popleft()
        self.note_delivered(lines)

    def _commit(self, lines: Sequence[Line], places: _Places) -> None:
        offsets = {TopicPartition(*name): each.as_offset() for name, each in places.items()}
        self.producer.begin_transaction()
        bulk = BulkSender(self.producer)
        futures = [self.send(line, bulk) for line in lines]
        deadline = time.monotonic() + self._patience()
        try:
            commit_in_time(self.producer, futures, offsets, self._id, deadline)
        except TOO_LARGE:
            self._is_too_large = True
            raise

    def _shrink(self, lines: Sequence[Line]) -> None:
        """One refusal fails all of a transaction, so find the cause in one that is aborted."""
        self._is_too_large = False
        self.producer.begin_transaction()
        for line in {each.topic: each for each in sorted(lines, key=Line.length)}.values():
            future = self.send(line, BulkSender(self.producer))
            length = line.length()
            self.producer.flush(self._patience())
            if isinstance(future.exception, TOO_LARGE):
                for each in [
                    e for e in lines if e.topic == line.topic and e.length() >= 0.9 * length
                ]:
                    each.halve()
            if future.exception:
                raise future.exception
        if not self.options["batch_size"]:  # the longest line was spared by its compression
            max(lines, key=Line.length).halve()
        self.options = {**self.options, "batch_size": self.options["batch_size"] // 4}
        raise errors.RecordListTooLargeError("smaller batches follow")

    def _patience(self) -> float:
        return float(1.5 * self.options["request_timeout_ms"] / 1000)

    def _trying(self, work: Any, *arguments: Any) -> None:
        """The client cannot go on after any failure, and a new one can after nearly all.

        Even being fenced need not mean that another job has taken over.
        """
        try:
            work(*arguments)
        except _FOR_GOOD:
            raise
        except errors.KafkaError as error:
            cause = self.settings.without_secrets(str(error))
            raise TryAgain(f"a transaction of {self._id} failed, with {cause:.200}") from None

    def _committed_places(self, any_input: TopicPartition) -> _Places:
        committed = self.cluster.committed(self._id)
        places = {}
        # A coordinator that has been replaced may still answer, but cannot commit.
        self.cluster.commit(self._id, {any_input: committed.get(any_input, 0)})
        for partition, each in committed.items():
            if each.metadata:
                places[partition] = _Progress.of(partition, each)
        if self._has_committed and not places:
            self._has_committed = False
            _log.warning(
                "The offsets of the group %s have expired. If the job was killed, it repeats the "
                "lines after its last checkpoint.",
                self._id,
            )
        return places
