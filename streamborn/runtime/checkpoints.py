"""The one order of a checkpoint: the sinks, the store, and then the sources."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack

from streamborn.runtime.sinks import JobSinks
from streamborn.runtime.status import Status
from streamborn.runtime.stores.base import Saving, Store
from streamborn.state.checkpoint import Positions
from streamborn.state.journal import Journal


class Checkpointer:
    """A crash before the store's commit leaves the last checkpoint current."""

    def __init__(
        self,
        store: Store,
        sinks: JobSinks,
        journal: Journal | None,
        tell_sources: Callable[[Positions], None],
        status: Status,
        opened: ExitStack,
    ) -> None:
        self._store = store
        self._sinks = sinks
        self._journal = journal
        self._tell_sources = tell_sources
        self._status = status
        self._writer = opened.enter_context(ThreadPoolExecutor(1, "streamborn-checkpoint"))
        self._under_way: tuple[Saving, Future[None]] | None = None

    def take(self, sources: Positions, in_background: bool) -> None:
        """Take a checkpoint, in three steps:

        1. Make the sinks' output durable.
        2. Have the store save the model with all positions, all or nothing.
        3. Let the sources and the journal drop what is saved.

        A large model may be written `in_background`. Then `finish` commits it, and takes step 3.
        """
        self.finish(wait=True)
        started = time.monotonic()
        journal = self._journal
        positions = self._sinks.flush() | sources
        if journal and in_background:
            # Should this checkpoint never be committed, later requests must follow these steps.
            journal.write(durably=False)
            in_background = not journal.has_unwritten()
        if journal:
            positions |= journal.position()
        self._status.is_saving = True
        saving = self._store.save_later(positions) if in_background else None
        if saving:
            self._under_way = (saving, self._writer.submit(saving.write))
        else:
            saved = self._store.save(positions)
            if journal:
                journal.forget_unwritten()
            self._release(saved)
        self._status.note_checkpoint(started)

    def finish(self, wait: bool) -> None:
        if not self._under_way:
            return
        saving, writing = self._under_way
        if not (wait or writing.done()):
            return
        self._under_way = None
        started = time.monotonic()
        self._status.is_saving = True
        writing.result()
        self._release(saving.commit())
        self._status.is_saving = False
        self._status.checkpoint_pause += time.monotonic() - started

    def _release(self, saved: Positions | None) -> None:
        self._status.model_bytes = self._store.model_bytes()
        if saved is not None:
            self._tell_sources(saved)  # 3. Let the sources drop what is saved.
            if self._journal:
                self._journal.drop_saved(saved)
