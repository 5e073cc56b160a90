"""Open sources."""

import logging
import time
from collections.abc import Callable, Sequence
from typing import Any

from streamborn._errors import TryAgain
from streamborn.plugins import Codec, Message, Reader, Source, Trouble

BATCH_RECORDS = 4096
READ_TIMEOUT = 0.2  # seconds; how long a stop request or a due checkpoint may wait

_IDLE_SECONDS = 5.0
_log = logging.getLogger(__name__)


class Feed:
    """A reader with its codec, and what its last read showed."""

    def __init__(
        self, reader: Reader, codec: Codec, on_read: Callable[[Sequence[Message]], object] = len
    ) -> None:
        self.reader, self.codec, self._on_read = reader, codec, on_read
        self.is_live = True
        self.last_batch: Sequence[Message] = ()
        self.held: Sequence[Message] = ()  # the reader's position is past these
        self._last_excuse = ""

    def read(self, limit: int, timeout: float) -> Sequence[Message]:
        if self.held:
            time.sleep(READ_TIMEOUT)
            messages, self.held = self.held, ()
            return messages
        batch = self.reader.read(limit, timeout)
        self.is_live, self.last_batch = batch is not None, batch or ()
        self._on_read(self.last_batch)
        return self.last_batch

    def hold(self, messages: Sequence[Message], excuse: TryAgain) -> None:
        """Give these messages again at the next read."""
        self.held = messages
        if str(excuse) != self._last_excuse:
            _log.warning("Waiting to decode: %s", excuse)
        self._last_excuse = str(excuse)


class Backlog(Reader):
    """Reads what a source holds now, also if it is a live one that knows of no end."""

    def __init__(self, source: Source, position: Any) -> None:
        self._reader = source.open_backlog(position)
        self._idle_since: float | None = None

    def read(self, limit: int, timeout: float) -> Sequence[Message] | None:
        started = time.monotonic()
        if (messages := self._reader.read(limit, timeout)) is None or messages:
            self._idle_since = None
            return messages
        self._idle_since = self._idle_since or started
        if (lag := self.lag()) is not None:
            return messages if lag else None
        # What a pipe has yet to bring could not be read another time.
        is_over = (
            time.monotonic() - self._idle_since > _IDLE_SECONDS and self.position() is not None
        )
        return None if is_over else messages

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
