"""Reads a stream that can block, such as a pipe, without blocking the job."""

import queue
import threading
from collections.abc import Iterator

from streamborn.plugins import Message, Reader

_READ_AHEAD = 256  # messages


class PumpedReader(Reader):
    """Takes messages from a thread. What has been read is gone, so there is no position."""

    def __init__(self, messages: Iterator[Message]) -> None:
        self._queue: queue.Queue[Message | None] = queue.Queue(_READ_AHEAD)
        self._ended = False
        self._error: Exception | None = None
        threading.Thread(target=self._pump, args=(messages,), daemon=True).start()

    def _pump(self, messages: Iterator[Message]) -> None:
        try:
            for message in messages:
                self._queue.put(message)
        except Exception as error:
            self._error = error
        self._queue.put(None)

    def read(self, limit: int, timeout: float) -> list[Message] | None:
        batch: list[Message] = []
        while len(batch) < limit and not self._ended:
            try:
                message = self._queue.get(block=not batch, timeout=timeout)
            except queue.Empty:
                return batch
            if message is None:
                self._ended = True
            else:
                batch.append(message)
        if not batch and self._error:
            raise self._error
        return batch or None

    def position(self) -> None:
        return None
