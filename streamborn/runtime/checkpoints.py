"""The one order of a checkpoint: the sinks, the store, and then the sources."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

from streamborn.runtime.outputs import JobSinks
from streamborn.runtime.status import Status
from streamborn.runtime.stores.base import Saving, Store
from streamborn.storage.journal import Journal

_Positions = dict[str, Any]


class Checkpointer:
    """A crash before the store's commit leaves the last checkpoint current."""

    def __init__(
        self,
        store: Store,
        sinks: JobSinks,
        journal: Journal | None,
        tell_sources: Callable[[_Positions], None],
        status: Status,
        opened: ExitStack,
    ) -> None:
        self._store, self._sinks, self._journal = store, sinks, journal
        self._tell_sources, self._status = tell_sources, status
        self._writer = opened.enter_context(ThreadPoolExecutor(1, "streamborn-checkpoint"))
        self._under_way: tuple[Saving, Future[None]] | None = None

    def take(self, sources: _Positions, may_go_on: bool) -> None:
        """With `may_go_on`, a large model is written in the background, and `finish` commits it."""
        self.finish(wait=True)
        started, journal = time.monotonic(), self._journal
        positions = self._sinks.flush() | sources  # 1. Make the output durable.
        positions |= journal.position() if journal else {}
        self._status.is_saving = True
        may_go_on &= not (journal and journal.has_unwritten())
        if may_go_on and (saving := self._store.save_later(positions)):
            self._under_way = saving, self._writer.submit(saving.write)
        else:
            saved = self._store.save(positions)  # 2. Save the model with those, all or nothing.
            if journal:
                journal.forget_unwritten()
            self._release(saved)
        self._status.note_checkpoint(started)

    def finish(self, wait: bool) -> None:
        if not (self._under_way and (wait or self._under_way[1].done())):
            return
        (saving, writing), self._under_way = self._under_way, None
        started, self._status.is_saving = time.monotonic(), True
        writing.result()
        self._release(saving.commit())
        self._status.is_saving = False
        self._status.checkpoint_pause += time.monotonic() - started

    def _release(self, saved: _Positions | None) -> None:
        self._status.model_bytes = self._store.model_bytes()
        if saved is not None:
            self._tell_sources(saved)  # 3. Let the sources drop what is saved.
            if self._journal:
                self._journal.drop_saved(saved)
