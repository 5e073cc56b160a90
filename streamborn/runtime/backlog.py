"""Reads what a source holds now, also if it is a live one that knows of no end."""

import time
from collections.abc import Sequence
from typing import Any

from streamborn.plugins import Message, Reader, Source

_IDLE_SECONDS = 5.0


class Backlog(Reader):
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

    def commit(self, position: Any) -> None:
        self._reader.commit(position)

    def progress(self) -> float | None:
        return self._reader.progress()

    def lag(self) -> int | None:
        return self._reader.lag()

    def close(self) -> None:
        self._reader.close()
