"""Keeps callers who send nothing from using up the file descriptors that a job needs."""

import asyncio
import os
import socket
from typing import Any

from streamborn.serve.protocol import HttpProtocol

MOST_CONNECTIONS = 4096
ACCEPTED_AT_ONCE = 16  # asyncio accepts a few such rounds before any of them is counted
_FOR_THE_JOB = 160  # descriptors: for its state, its followed files and its brokers
_SILENT_SECONDS = 10  # for a request's head to arrive, and between two pieces of its body
_TIMED_OUT = (
    b"HTTP/1.1 408 Request Timeout\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n"
    b'{"error":"the body did not all arrive"}'
)


def connection_limit(servers: int) -> int:
    """Give the connections that so many servers may hold between them."""
    if os.name != "posix":
        return MOST_CONNECTIONS
    import resource

    descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if descriptors == resource.RLIM_INFINITY:
        return MOST_CONNECTIONS
    spare = descriptors - _FOR_THE_JOB - servers * 4 * ACCEPTED_AT_ONCE
    return max(2 * ACCEPTED_AT_ONCE, min(spare, MOST_CONNECTIONS))


class Listener(socket.socket):
    """Keeps its long queue, which asyncio would cut to the number that it accepts at once."""

    def listen(self, backlog: int = 0, /) -> None:
        super().listen(MOST_CONNECTIONS)


def limited_protocol(most: int) -> type[asyncio.Protocol]:
    """Make the protocol for one server, which holds so many connections at most."""
    oldest_first: dict[_Connection, None] = {}
    return type("Connection", (_Connection,), {"most": most, "oldest_first": oldest_first})


class _Connection(HttpProtocol):
    """uvicorn times out only between two requests, and counts no connection that has sent none."""

    most: int
    oldest_first: "dict[_Connection, None]"  # by when each last made progress

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._note_progress()
        self._timer = self.loop.call_later(_SILENT_SECONDS, self._close_if_silent)
        if len(self.oldest_first) > self.most:  # the new one is idle too, so there always is one
            idle = next(each for each in self.oldest_first if not each._waits_for_the_job())
            del self.oldest_first[idle]
            idle.transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        self.oldest_first.pop(self, None)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._has_request():  # so a head that comes byte by byte gains no time
            self._note_progress()

    def resume_writing(self) -> None:
        super().resume_writing()
        self._note_progress()

    def on_response_complete(self) -> None:
        self._note_progress()
        super().on_response_complete()

    def _note_progress(self) -> None:
        self._progress_at = self.loop.time()
        self.oldest_first.pop(self, None)
        self.oldest_first[self] = None

    def _has_request(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    def _waits_for_the_job(self) -> bool:
        return self._has_request() and not (self.cycle.more_body or self.flow.write_paused)

    def _close_if_silent(self) -> None:
        left = self._progress_at + _SILENT_SECONDS - self.loop.time()
        is_answering = self._has_request() and not self.cycle.more_body
        if left > 0 or is_answering or self.transport.get_write_buffer_size():
            self._timer = self.loop.call_later(max(left, 1), self._close_if_silent)
            return
        if self._has_request() and not self.cycle.response_started:
            self.transport.write(_TIMED_OUT)
        self.transport.close()
