"""How other threads change a job's model: they ask its loop, which is the only writer."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, suppress
from typing import Any, TypeVar

from streamborn.plugins import Reader, RecordError

_T = TypeVar("_T")


class Inbox:
    """Commands that the loop runs in order, between two batches, with all output delivered."""

    def __init__(self, readers: list[Reader], opened: ExitStack) -> None:
        self._readers, self._closed = readers, threading.Event()
        self._commands: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        opened.callback(self._close)

    def submit(self, command: Callable[[], _T]) -> Future[_T]:
        """Any thread may call this. The future is cancelled if the job ends first."""
        self._commands.append((command, future := Future[_T]()))
        if self._closed.is_set():
            future.cancel()
        for reader in self._readers:
            reader.wake()
        return future

    def poll(self, seconds: float, look: Callable[[], Callable[[], object] | None]) -> None:
        """Have a thread look for a command so often. It waits for one before it looks again."""

        def watch() -> None:
            while not self._closed.wait(seconds):
                if command := look():
                    with suppress(CancelledError):
                        self.submit(command).exception()  # which the loop raises

        threading.Thread(target=watch, daemon=True).start()

    def has_commands(self) -> bool:
        return bool(self._commands)

    def run_commands(self) -> None:
        """A `RecordError` has changed nothing. Any other failure of a command ends the job."""
        for _ in range(len(self._commands)):
            command, future = self._commands.popleft()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(command())
                except Exception as error:
                    future.set_exception(error)
                    if not isinstance(error, RecordError):
                        raise

    def _close(self) -> None:
        self._closed.set()
        for _, future in list(self._commands):
            future.cancel()
