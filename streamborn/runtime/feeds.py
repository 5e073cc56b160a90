"""A job's sources, read in turns."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from typing import Any

from streamborn.plugins import Message, Reader
from streamborn.runtime.backlog import Backlog
from streamborn.runtime.job import Job, position_key
from streamborn.runtime.pipeline import READ_TIMEOUT

_SETTLING_SECONDS = 2.0


class Feeds:
    def __init__(
        self, job: Job, positions: Mapping[str, Any], opened: ExitStack, backlog: bool = False
    ) -> None:
        """With `backlog`, each source ends where it ends now."""
        self._keys = {role: position_key(role, source) for role, source in job.sources().items()}
        self.readers: dict[str, Reader] = {}
        for role, source in job.sources().items():
            position = positions.get(self._keys[role])
            reader = Backlog(source, position) if backlog else source.open(position)
            self.readers[role] = opened.enter_context(closing(reader))
        self.live = list(self.readers)  # those that have not ended
        self.busy = set(self.readers)  # those whose last read gave something
        self._caught_up: set[str] = set()
        self._opened_at = time.monotonic()
        self.on_read: Callable[[Sequence[Message]], None] = lambda messages: None

    def read(self, role: str, limit: int, may_wait: bool = True) -> Sequence[Message]:
        """Only the first live source waits, and only while the other is idle too."""
        waits = may_wait and role == self.live[0] and not self.busy - {role}
        messages = self.readers[role].read(limit, READ_TIMEOUT if waits else 0)
        if messages is None:
            self.live.remove(role)
        self.busy = self.busy | {role} if messages else self.busy - {role}
        if role not in self._caught_up:
            lag = self.readers[role].lag()
            if lag == 0 or (lag is None and not messages):
                self._caught_up.add(role)
        self.on_read(messages or [])
        return messages or []

    def is_behind(self) -> bool:
        """Tell whether a source may still have a backlog from before this run."""
        now = time.monotonic()
        return any(
            now - self._opened_at < _SETTLING_SECONDS or role not in self._caught_up
            for role in self.live
        )

    def positions(self) -> dict[str, Any]:
        return {self._keys[role]: reader.position() for role, reader in self.readers.items()}

    def commit(self, positions: Mapping[str, Any]) -> None:
        for role, reader in self.readers.items():
            reader.commit(positions[self._keys[role]])

    def lag(self) -> int | None:
        lags = [lag for reader in self.readers.values() if (lag := reader.lag()) is not None]
        return sum(lags) if lags else None

    def progress(self) -> float | None:
        parts = [part for each in self.readers.values() if (part := each.progress()) is not None]
        return sum(parts) / len(parts) if len(parts) == len(self.readers) else None
