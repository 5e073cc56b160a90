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
    """Commands that the loop runs between two batches."""

    def __init__(self, readers: list[Reader], opened: ExitStack) -> None:
        self._readers, self._closed, self._arrived = readers, threading.Event(), threading.Event()
        self._commands: dict[bool, deque[tuple[Callable[[], Any], Future[Any]]]]
        self._commands = {True: deque(), False: deque()}  # by whether they need a flush
        opened.callback(self._close)

    def submit(self, command: Callable[[], _T], needs_flush: bool = True) -> Future[_T]:
        """Any thread may call this. The future is cancelled if the job ends first.

        A command that may take a checkpoint must wait until all output is delivered.
        """
        self._commands[needs_flush].append((command, future := Future[_T]()))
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
        """Have a thread look for a command so often. It waits for one before it looks again."""

        def watch() -> None:
            while not self._closed.wait(seconds):
                if command := look():
                    with suppress(CancelledError):
                        self.submit(command).exception()  # which the loop raises

        threading.Thread(target=watch, daemon=True).start()

    def has_commands(self, needs_flush: bool = True) -> bool:
        return bool(self._commands[needs_flush])

    def run_commands(self, needs_flush: bool = True) -> None:
        """A `RecordError` has changed nothing. Any other failure of a command ends the job."""
        for _ in range(len(commands := self._commands[needs_flush])):
            command, future = commands.popleft()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(command())
                except Exception as error:
                    future.set_exception(error)
                    if not isinstance(error, RecordError):
                        raise

    def _close(self) -> None:
        self._closed.set()
        for _, future in [*self._commands[True], *self._commands[False]]:
            future.cancel()
