"""The lines that a broker has yet to take, and the thread that makes them ready to send."""

import logging
import time
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any

from kafka import errors

from streamborn.plugins import StreambornError, TryAgain
from streamborn_connectors.kafka.connection import PROBE_SECONDS, ReconnectingWorker
from streamborn_connectors.kafka.failures import MissingTopic
from streamborn_connectors.kafka.patches import BulkSender, producing
from streamborn_connectors.kafka.sink.messages import LABEL, Line

if TYPE_CHECKING:
    from streamborn_connectors.kafka.sink import KafkaSink

TOO_LARGE = (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError)

# The library buffers without limit, so the job stops reading at these.
_MOST_MESSAGES = 10_000
_MOST_BYTES = 16 << 20
_RECHECK_SECONDS = 5  # for a topic that a label has named in vain
# A sender flushes after the lines that it has, so they linger only until then.
_DEFAULTS = {"batch_size": 1 << 18, "linger_ms": 1000, "max_block_ms": 10_000}
_log = logging.getLogger(__name__)


class Outbox(ReconnectingWorker):
    """Owns the producer. A subclass says when a line counts as delivered."""

    def __init__(
        self, sinks: Sequence["KafkaSink"], sources: Collection[str], position: Any, **defaults: Any
    ) -> None:
        """No label may route a line to one of the `sources`, the topics that the job reads."""
        options = sinks[0].client_options(
            compression_type=sinks[0].compression, **_DEFAULTS | defaults
        )
        options.setdefault("delivery_timeout_ms", max(3 * options["request_timeout_ms"], 30_000))
        names = (
            name
            for each in sinks
            for name in (each.topic, each.fallback_topic, each.unknown_topic, *each.topics.values())
        )
        fixed = list(dict.fromkeys(name for name in names if name and LABEL not in name))
        super().__init__(sinks[0], fixed, options)
        self.name = sinks[0].topic
        self._sources = sources
        self.producer: Any = None
        self.unsent: deque[Line] = deque()
        self._messages = self._bytes = 0  # that are not delivered
        self._present: set[str] = set()
        self._missing: dict[str, float] = {}  # and when that was last seen
        routes: dict[str, str] = (position or {}).get("routes", {})  # each topic's label
        self._routes = {
            topic: label for topic, label in routes.items() if label not in sinks[0].topics
        }

    def position(self) -> dict[str, Any]:
        return {"routes": dict(self._routes)} if self._routes else {}

    def put(self, lines: Sequence[Line]) -> None:
        with self.changed:
            self.unsent += lines
            self._count(lines, 1)

    def note_delivered(self, lines: Sequence[Line]) -> None:
        self.note_contact()
        self._count(lines, -1)

    def _count(self, lines: Sequence[Line], sign: int) -> None:
        with self.changed:
            self._messages += sign * len(lines)
            self._bytes += sign * sum(each.size for each in lines)
            self.changed.notify_all()

    def wait(self, timeout: float | None, until_empty: bool) -> bool:
        """Wait until there is room for more, or until nothing is left undelivered."""

        def is_ready() -> bool:
            if self.failure:
                raise StreambornError(self.failure)
            if until_empty:
                return not self._messages
            return self._messages < _MOST_MESSAGES and self._bytes < _MOST_BYTES

        with self.changed:
            return self.changed.wait_for(is_ready, timeout)

    def begin(self, clients: ExitStack) -> None:
        self._present = set(self.probe())
        self.producer = clients.enter_context(producing(self.cluster.options))

    def next_lines(self, timeout: float) -> list[Line]:
        """Wait for lines, and give each a topic that exists and its bytes. They stay unsent."""
        if self.silence() >= PROBE_SECONDS and not self.closing:
            self.probe()
        with self.changed:
            self.changed.wait_for(lambda: self.unsent or self.closing, timeout)
            lines = list(self.unsent)
        self.patiently(partial(self._prepare, lines))
        return lines

    def send(self, line: Line, bulk: BulkSender) -> Any:
        """Give the library's future."""
        while True:
            try:
                return bulk.send(line.topic, line.value or b"", line.key or b"", line.headers)
            except errors.MessageSizeTooLargeError:
                line.halve()
                self.patiently(line.encode)
            except ValueError:  # the library's word for a topic that has gone since it last looked
                raise errors.StaleMetadata("the topic has no partitions") from None

    def _prepare(self, lines: Iterable[Line]) -> None:
        for line in lines:
            if line.topic not in self._present:
                line.topic = self._existing(line.topic, line.sink.fallback_topic)
                line.value = None
            if line.route is not None and line.topic != line.sink.fallback_topic:
                self._claim(line.topic, line.route)
            if line.value is None:
                line.encode()

    def _claim(self, topic: str, route: str) -> None:
        """A topic's name has few characters, so two labels can be spelled as the same one."""
        first = self._routes.setdefault(topic, route)
        if first != route:
            both = " and ".join(
                f"{each!r:.60}" if each else "lines with no label" for each in (first, route)
            )
            raise StreambornError(
                f"{both} would share the topic {topic!r}. Give a class its own with the sink's "
                f'`topics`, as in topics = {{ "{route or first:.60}" = "another-topic" }}'
            )

    def _existing(self, topic: str, fallback: str | None) -> str:
        if topic.startswith("__") or topic in self._sources:
            problem = f"a label names the topic {topic!r}, which is not for output"
        elif fallback and time.monotonic() < self._missing.get(topic, 0) + _RECHECK_SECONDS:
            return fallback
        else:
            try:
                self._present.update(self.cluster.describe([topic]))
                return topic
            except (MissingTopic, errors.TopicAuthorizationFailedError):
                problem = f"there is no topic {topic!r} that this user may see"
        if not fallback:
            raise TryAgain(f"{problem}. Create it, rename the class, or set fallback_topic")
        if topic not in self._missing:
            _log.warning("Writing to %s instead: %s.", fallback, problem)
        self._missing[topic] = time.monotonic()
        return fallback
