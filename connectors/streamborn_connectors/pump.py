"""Reads a stream that can block, such as a pipe, without blocking the job."""

import io
import os
import select
import threading
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from streamborn.plugins import Message, Reader

_MESSAGES_AHEAD = 256
_BYTES_AHEAD = 1 << 20
_GATHER_SECONDS = 0.5
_POLL_SECONDS = 0.2


class _Stopped(Exception):
    """Unlike the end of the data, this does not make a record of half a line."""


class Pipe(io.FileIO):
    """Its first read waits a moment for more, since the format is guessed from it."""

    def __init__(self, file: Path | int, stop: threading.Event) -> None:
        super().__init__(file, closefd=isinstance(file, Path))
        self._stop = stop
        self._has_begun = self._is_in_a_line = False

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer)
        self._wait_for_data()
        size = self._finish_line(view) if self._stop.is_set() else self._gather(view)
        if size:
            self._is_in_a_line = view[size - 1] != ord("\n")
        return size

    def _wait_for_data(self) -> None:
        while os.name == "posix" and not select.select([self], [], [], _POLL_SECONDS)[0]:
            if self._stop.is_set():
                raise _Stopped

    def _finish_line(self, view: memoryview) -> int:
        """Go byte by byte, so that the next line stays in the pipe."""
        if self._is_in_a_line and super().readinto(view[:1]):
            return 1
        raise _Stopped  # also at the end, since the same Ctrl-C may have cut the writer short

    def _gather(self, view: memoryview) -> int:
        size = super().readinto(view) or 0
        gathers = not self._has_begun and os.name == "posix" and view[0] != ord("{")
        self._has_begun = True
        deadline = time.monotonic() + _GATHER_SECONDS
        while gathers and 0 < size < len(view):
            if not select.select([self], [], [], max(0, deadline - time.monotonic()))[0]:
                break
            more = super().readinto(view[size:]) or 0
            size = size + more
            gathers = more > 0
        return size


class PumpedReader(Reader):
    """Takes messages from a thread. What has been read is gone, so there is no position."""

    def __init__(self, messages: Iterator[Message], stop: threading.Event) -> None:
        """The `messages` end soon after `stop` is set."""
        self._stop = stop
        self._ahead: deque[Message] = deque()
        self._bytes = 0
        self._changed = threading.Condition()
        self._has_begun = self._has_ended = self._is_woken = False
        self._error: Exception | None = None
        threading.Thread(target=self._pump, args=(messages,), daemon=True).start()

    def _pump(self, messages: Iterator[Message]) -> None:
        try:
            for message in messages:
                with self._changed:
                    self._has_begun = True
                    self._ahead.append(message)
                    self._bytes += _size(message)
                    self._changed.notify()
                    self._changed.wait_for(self._has_room)
        except _Stopped:
            pass
        except Exception as error:
            self._error = error
        with self._changed:
            self._has_ended = True
            self._changed.notify()

    def _has_room(self) -> bool:
        return len(self._ahead) < _MESSAGES_AHEAD and self._bytes < _BYTES_AHEAD

    def read(self, limit: int, timeout: float) -> list[Message] | None:
        with self._changed:
            self._changed.wait_for(
                lambda: self._ahead or self._has_ended or self._is_woken, timeout
            )
            self._is_woken = False
            batch = [self._ahead.popleft() for _ in range(min(limit, len(self._ahead)))]
            self._bytes -= sum(map(_size, batch))
            self._changed.notify()
            if batch or not self._has_ended:
                return batch
        if self._error:
            raise self._error
        return None

    def stop_reading_ahead(self) -> bool:
        self._stop.set()
        return self._has_begun  # a named pipe may still be waiting for its writer

    def wake(self) -> None:
        with self._changed:
            self._is_woken = True
            self._changed.notify_all()

    def position(self) -> None:
        return None


def _size(message: Message) -> int:
    payload = message.payload or b""
    return (
        len(payload)
        if isinstance(payload, bytes)
        else sum(len(str(each)) for each in payload.values())
    )
