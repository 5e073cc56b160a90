"""Reads a stream that can block, such as a pipe, without blocking the job."""

import io
import os
import select
import threading
import time
from collections import deque
from collections.abc import Iterator
from typing import Any

from streamborn.plugins import Message, Reader

_MESSAGES_AHEAD = 256
_BYTES_AHEAD = 1 << 20
_GATHER_SECONDS = 0.5


class Pipe(io.FileIO):
    """Its first read waits a moment for more, since the format is guessed from it."""

    _has_begun = False

    def readinto(self, buffer: Any) -> int:
        view, size = memoryview(buffer), super().readinto(buffer) or 0
        gathers = not self._has_begun and os.name == "posix" and view[0] != ord("{")
        self._has_begun, deadline = True, time.monotonic() + _GATHER_SECONDS
        while gathers and 0 < size < len(view):
            if not select.select([self], [], [], max(0, deadline - time.monotonic()))[0]:
                break
            more = super().readinto(view[size:]) or 0
            size, gathers = size + more, more > 0
        return size


class PumpedReader(Reader):
    """Takes messages from a thread. What has been read is gone, so there is no position."""

    def __init__(self, messages: Iterator[Message]) -> None:
        self._ahead: deque[Message] = deque()
        self._bytes = 0
        self._changed = threading.Condition()
        self._has_ended = self._is_woken = False
        self._error: Exception | None = None
        threading.Thread(target=self._pump, args=(messages,), daemon=True).start()

    def _pump(self, messages: Iterator[Message]) -> None:
        try:
            for message in messages:
                with self._changed:
                    self._ahead.append(message)
                    self._bytes += _size(message)
                    self._changed.notify()
                    self._changed.wait_for(self._has_room)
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
