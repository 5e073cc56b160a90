"""Sends a sink's lines at least once."""

import time
from collections import deque
from collections.abc import Collection
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any

from kafka import errors

from streamborn_connectors.kafka.connection import PROBE_SECONDS
from streamborn_connectors.kafka.patches import BulkSender
from streamborn_connectors.kafka.sink.messages import Line
from streamborn_connectors.kafka.sink.outbox import TOO_LARGE, Outbox

if TYPE_CHECKING:
    from streamborn_connectors.kafka.sink import KafkaSink

_FLUSH_SECONDS = 0.1
# A replay repeats messages anyway. One request at a time keeps their order without idempotence.
_DEFAULTS = {"enable_idempotence": False, "max_in_flight_requests_per_connection": 1}


class Sender(Outbox):
    """Keeps each line until the broker has acknowledged it."""

    def __init__(
        self, sink: "KafkaSink", sources: Collection[str] = (), position: Any = None
    ) -> None:
        super().__init__([sink], sources, position, **_DEFAULTS)
        self._sent: deque[tuple[Line, Any]] = deque()  # each with its future
        self._progress = 0.0

    def begin(self, clients: ExitStack) -> None:
        super().begin(clients)
        while self._sent:
            line, future = self._sent.pop()
            if future.succeeded():
                self.note_delivered([line])
            else:  # it may have arrived all the same, and will then arrive twice
                self._again(line)

    def step(self) -> None:
        lines = self.next_lines(0 if self._sent else PROBE_SECONDS)
        if not self._sent:
            self._progress = time.monotonic()
        bulk = BulkSender(self.producer)
        for line in lines:
            self._sent.append((line, self.send(line, bulk)))
            self.unsent.popleft()
        if self._sent:
            with suppress(errors.KafkaError):  # the futures say more
                self.producer.flush(_FLUSH_SECONDS)
        self._collect()
        # The library's own deadline never comes while it cannot find a partition's leader.
        if time.monotonic() - self._progress > 2 * self.options["delivery_timeout_ms"] / 1000:
            raise errors.KafkaTimeoutError("no message was acknowledged in time")

    def _collect(self) -> None:
        """Look at every future, since the library's `flush` also returns after failed sends."""
        delivered = []
        try:
            while self._sent and self._sent[0][1].is_done:
                line, future = self._sent[0]
                if isinstance(future.exception, TOO_LARGE):
                    line.halve()
                    self._again(line)
                elif future.exception:
                    raise future.exception
                else:
                    delivered.append(line)
                self._sent.popleft()
        finally:
            if delivered:
                self._progress = time.monotonic()
                self.note_delivered(delivered)

    def _again(self, line: Line) -> None:
        with self.changed:
            self.unsent.appendleft(line)
