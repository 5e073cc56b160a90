"""Sends a sink's messages, and keeps each until the broker has acknowledged it."""

import time
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from kafka import errors

from streamborn.plugins import StreambornError
from streamborn_connectors.kafka.connection import PROBE_SECONDS, ReconnectingWorker
from streamborn_connectors.kafka.patches import producing
from streamborn_connectors.kafka.sink.messages import EncodedMessage, halved

if TYPE_CHECKING:
    from streamborn_connectors.kafka.sink import KafkaSink

# The library buffers without limit, so the job stops reading at these.
_MOST_MESSAGES = 10_000
_MOST_BYTES = 16 << 20
_COLLECT_SECONDS = 0.005
_TOO_LARGE = (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError)
_DEFAULTS = {
    "batch_size": 1 << 18,
    "linger_ms": 5,
    "delivery_timeout_ms": 30_000,
    "max_block_ms": 10_000,
    # A replay repeats messages anyway. One request at a time keeps their order without it.
    "enable_idempotence": False,
    "max_in_flight_requests_per_connection": 1,
}


class Sender(ReconnectingWorker):
    """The thread that owns the producer."""

    def __init__(self, sink: "KafkaSink") -> None:
        options = sink.client_options(compression_type=sink.compression, **_DEFAULTS)
        super().__init__(sink, [sink.topic], options)
        self._sink = sink
        self._producer: Any = None
        self._unsent: deque[EncodedMessage] = deque()
        self._sent: deque[tuple[EncodedMessage, Any]] = deque()  # each with its future
        self._messages = self._bytes = 0  # of both
        self._progress = 0.0

    def put(self, messages: Sequence[EncodedMessage]) -> None:
        with self.changed:
            self._unsent += messages
            self._count(len(messages), sum(message.size for message in messages))

    def wait(self, timeout: float | None, until_empty: bool) -> bool:
        """Wait until there is room for more, or until nothing is left unacknowledged."""

        def is_ready() -> bool:
            if self.failure:
                raise StreambornError(self.failure)
            if until_empty:
                return not self._messages
            return self._messages < _MOST_MESSAGES and self._bytes < _MOST_BYTES

        with self.changed:
            return self.changed.wait_for(is_ready, timeout)

    def begin(self, clients: ExitStack) -> None:
        self.probe()
        self._producer = clients.enter_context(producing(self.options))
        while self._sent:
            message, future = self._sent.pop()
            if future.succeeded():
                self._count(-1, -message.size)
            else:  # it may have arrived all the same, and will then arrive twice
                self._unsent.appendleft(message)

    def step(self) -> None:
        with self.changed:
            timeout = _COLLECT_SECONDS if self._sent else PROBE_SECONDS
            self.changed.wait_for(lambda: self._unsent or self.closing, timeout)
        self._send()
        self._collect()
        # The library's own deadline never comes while it cannot find a partition's leader.
        if time.monotonic() - self._progress > 2 * self.options["delivery_timeout_ms"] / 1000:
            raise errors.KafkaTimeoutError("no message was acknowledged in time")
        if self.silence() >= PROBE_SECONDS and not self.closing:
            self.probe()

    def _send(self) -> None:
        if not self._sent:
            self._progress = time.monotonic()
        for _ in range(len(self._unsent)):
            message = self._unsent[0]
            try:
                future = self._producer.send(self._sink.topic, message.value, message.key)
            except errors.MessageSizeTooLargeError:
                self._unsent[0] = self._smaller(message)
            except ValueError:  # the library's word for a topic that has gone since it last looked
                raise errors.StaleMetadata("the topic has no partitions") from None
            else:
                self._sent.append((self._unsent.popleft(), future))

    def _collect(self) -> None:
        """Look at every future, since the library's `flush` also returns after failed sends."""
        messages = size = 0
        try:
            while self._sent and self._sent[0][1].is_done:
                message, future = self._sent[0]
                if isinstance(future.exception, _TOO_LARGE):
                    self._unsent.appendleft(self._smaller(message))
                elif future.exception:
                    raise future.exception
                else:
                    messages, size = messages + 1, size + message.size
                self._sent.popleft()
        finally:
            if messages:
                self.note_contact()
                self._progress = time.monotonic()
                self._count(-messages, -size)

    def _smaller(self, message: EncodedMessage) -> EncodedMessage:
        if not (smaller := halved(message, self._sink.codec)):
            raise StreambornError(
                f"the topic {self._sink.topic!r} refuses a message of only {message.size:,} bytes; "
                "raise its max.message.bytes"
            )
        self._count(0, smaller.size - message.size)
        return smaller

    def _count(self, messages: int, size: int) -> None:
        with self.changed:
            self._messages, self._bytes = self._messages + messages, self._bytes + size
            self.changed.notify_all()
