"""Open sources, and how their batches get to a pipeline."""

import logging
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from typing import Any

from streamborn._errors import TryAgain
from streamborn.documents.document import Kind, Outcome
from streamborn.plugins import Codec, Message, Reader, Source, Trouble
from streamborn.runtime.diagnosis import Write
from streamborn.runtime.pipeline import Pipeline

READ_TIMEOUT = 0.2  # seconds; how long a stop request or a due checkpoint may wait

KINDS = {"source": Kind.DOCUMENT, "labels": Kind.LATE_LABEL}  # by role

_IDLE_SECONDS = 5.0
_log = logging.getLogger(__name__)


class Feed:
    """A reader with its codec and the kind of its records, and what its last read showed."""

    def __init__(
        self,
        reader: Reader,
        codec: Codec,
        kind: Kind = Kind.DOCUMENT,
        on_read: Callable[[Sequence[Message]], None] | None = None,
    ) -> None:
        self.reader = reader
        self.kind = kind
        self.is_live = True
        self.last_batch: Sequence[Message] = ()
        self.held: Sequence[Message] = ()  # they wait to be decoded, and the position is past them
        self.half_written: list[Message] = []  # of what has been read, and not yet sent
        self._codec = codec
        self._on_read = on_read
        self._last_error = ""

    def read(self, limit: int, timeout: float = READ_TIMEOUT) -> Sequence[Message]:
        if self.held:
            time.sleep(READ_TIMEOUT)
            return self.held
        batch = self.reader.read(limit, timeout)
        self.is_live = batch is not None
        self.last_batch = batch or ()
        self.half_written += self.reader.half_written()
        if self._on_read:
            self._on_read(self.last_batch)
        return self.last_batch

    def send(self, messages: Sequence[Message], pipeline: Pipeline, write: Write) -> list[Outcome]:
        """Have messages processed and written. If they cannot be decoded yet, they are `held`."""
        try:
            outcomes = pipeline.process(messages, self._codec, self.kind, self.half_written)
        except TryAgain as error:
            if str(error) != self._last_error:
                _log.warning("Waiting to decode: %s", error)
            self._last_error = str(error)
            self.held = messages
            return []
        self.held = ()
        self.half_written = []
        if self.is_live or outcomes:  # an empty write says that the source is idle
            write(outcomes)
        return outcomes

    def drain(self, pipeline: Pipeline, write: Write) -> Generator[list[Outcome]]:
        """Send batch after batch until the source ends, and then close it."""
        with closing(self.reader):
            while self.is_live:
                yield self.send(self.read(pipeline.batch_limit()), pipeline, write)


class Backlog(Reader):
    """Reads what a source holds now, also if it is a live one that knows of no end."""

    def __init__(self, source: Source, position: Any) -> None:
        self._reader = source.open_backlog(position)
        self._idle_since: float | None = None

    def read(self, limit: int, timeout: float) -> Sequence[Message] | None:
        started = time.monotonic()
        messages = self._reader.read(limit, timeout)
        if messages is None or messages:
            self._idle_since = None
            return messages
        self._idle_since = self._idle_since or started
        lag = self.lag()
        if lag is not None:
            return messages if lag else None
        # What a pipe has yet to bring could not be read another time.
        has_been_idle = time.monotonic() - self._idle_since > _IDLE_SECONDS
        return None if has_been_idle and self.position() is not None else messages

    def position(self) -> Any:
        return self._reader.position()

    def half_written(self) -> Sequence[Message]:
        return self._reader.half_written()

    def commit(self, position: Any) -> None:
        self._reader.commit(position)

    def progress(self) -> float | None:
        return self._reader.progress()

    def lag(self) -> int | None:
        return self._reader.lag()

    def trouble(self) -> Trouble | None:
        return self._reader.trouble()

    def close(self) -> None:
        self._reader.close()
