"""How other threads get at a job's model: they ask its loop, which is the only one to touch it."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, suppress
from enum import Enum, auto
from typing import Any, TypeVar

from streamborn.plugins import Reader, RecordError

_T = TypeVar("_T")


class Needs(Enum):
    """What must have happened before a task runs."""

    NOTHING = auto()  # as for a request over HTTP
    DELIVERY = auto()  # of all output, since the task may take a checkpoint


class Inbox:
    """Tasks that the loop runs between two batches."""

    def __init__(self, readers: list[Reader], opened: ExitStack) -> None:
        self._readers = readers
        self._closed = threading.Event()
        self._arrived = threading.Event()
        self._tasks: dict[Needs, deque[tuple[Callable[[], Any], Future[Any]]]]
        self._tasks = {needs: deque() for needs in Needs}
        opened.callback(self._close)

    def submit(self, task: Callable[[], _T], needs: Needs = Needs.DELIVERY) -> Future[_T]:
        """Any thread may call this. The future is cancelled if the job ends first."""
        future = Future[_T]()
        self._tasks[needs].append((task, future))
        if self._closed.is_set():
            future.cancel()
        self._arrived.set()
        for reader in self._readers:
            reader.wake()
        return future

    def wait(self, seconds: float) -> None:
        """For a loop that has no source left to wait on."""
        self._arrived.wait(seconds)
        self._arrived.clear()

    def poll(self, seconds: float, look: Callable[[], Callable[[], object] | None]) -> None:
        """Have a thread look for a task so often. It waits for one before it looks again."""

        def watch() -> None:
            while not self._closed.wait(seconds):
                task = look()
                if task:
                    with suppress(CancelledError):
                        self.submit(task).exception()  # which the loop raises

        threading.Thread(target=watch, daemon=True).start()

    def is_closed(self) -> bool:
        return self._closed.is_set()

    def has_tasks(self, needs: Needs) -> bool:
        return bool(self._tasks[needs])

    def run_tasks(self, needs: Needs) -> None:
        """A `RecordError` has changed nothing. Any other failure of a task ends the job."""
        tasks = self._tasks[needs]
        for _ in range(len(tasks)):
            task, future = tasks.popleft()
            if not future.set_running_or_notify_cancel():
                continue
            try:
                future.set_result(task())
            except Exception as error:
                future.set_exception(error)
                if not isinstance(error, RecordError):
                    raise

    def _close(self) -> None:
        self._closed.set()
        for tasks in self._tasks.values():
            for _, future in list(tasks):
                future.cancel()
