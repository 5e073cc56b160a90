"""Carries work from the server's thread to the job's loop, and the answers back."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from starlette.exceptions import HTTPException

from streamborn._errors import RecordError
from streamborn.documents.document import Kind
from streamborn.documents.output import Line
from streamborn.plugins import Message
from streamborn.runtime.inbox import Needs
from streamborn.runtime.loop import Loop
from streamborn.runtime.status import Status
from streamborn.serve.handler import RequestHandler, Slice
from streamborn.serve.review.queue import ReviewQueue

_MOST_OVERDUE = 200_000  # records past a checkpoint that is due
_PATIENCE_SECONDS = 30
_MOST_ROUNDS = 4
_SOON = {"Retry-After": "1"}
_T = TypeVar("_T")


class RequestBatcher:
    """Requests that come while the loop is busy go to it together, for little more than one.

    A long list goes a slice at a time, and each slice queues behind whoever has come meanwhile.
    """

    def __init__(self, status: Status, most_waiting: int) -> None:
        self._status = status
        self._most_waiting = most_waiting
        self._handler: RequestHandler | None = None
        self._waiting: deque[tuple[Slice, asyncio.Future[list[Line]]]] = deque()
        self._records = 0  # that are not answered yet
        self._courier: asyncio.Task[None] | None = None

    def start_serving(self, loop: Loop) -> None:
        self._handler = RequestHandler(loop)
        self._status.is_serving = True

    @property
    def handler(self) -> RequestHandler:
        if self._handler is None:
            raise HTTPException(503, "the job is starting", _SOON)
        return self._handler

    def review_queue(self) -> ReviewQueue:
        queue = self.handler.queue
        if queue is None:
            advice = "this job only predicts, or is a replica, so it takes no labels"
            raise HTTPException(409, advice)
        return queue

    async def answer(self, kind: Kind, messages: Sequence[Message]) -> list[Line]:
        handler = self.handler
        if self._status.unsaved > handler.store.job.state.checkpoint_documents + _MOST_OVERDUE:
            raise HTTPException(503, "the job waits for a sink, and can take no checkpoint", _SOON)
        lines: list[Line] = []
        with self._room_for(len(messages) or 1):
            while len(lines) < len(messages):
                request = Slice(kind, messages[len(lines) : len(lines) + handler.slice_size])
                future = asyncio.Future[list[Line]]()
                self._waiting.append((request, future))
                self._courier = self._courier or asyncio.create_task(self._carry(handler))
                try:
                    lines += await future
                except HTTPException as error:
                    if not lines:
                        raise
                    detail = f"{error.detail}. The first {len(lines):,} records were taken."
                    raise HTTPException(error.status_code, detail, error.headers) from None
        return lines

    async def run(self, task: Callable[[], _T]) -> _T:
        with self._room_for(1):
            return await _result_of(self.handler.loop.inbox.submit(task, Needs.NOTHING))

    @contextmanager
    def _room_for(self, records: int) -> Iterator[None]:
        if self._records and self._records + records > self._most_waiting:
            raise inbox_is_full()
        self._records += records
        try:
            yield
        finally:
            self._records -= records

    async def _gather(self) -> None:
        """Let the requests that are already on their sockets join. A call has a high fixed cost."""
        for _ in range(_MOST_ROUNDS):
            before = len(self._waiting)
            for _ in range(3):  # the turns in which a request is read, routed and queued
                await asyncio.sleep(0)
            if len(self._waiting) == before:
                return

    async def _carry(self, handler: RequestHandler) -> None:
        while self._waiting:
            await self._gather()
            requests, futures = zip(*self._next_batch(handler.slice_size), strict=True)
            task = partial(handler.handle, requests)
            answers: list[Any]
            try:
                answers, failure = await _result_of(handler.loop.inbox.submit(task, Needs.NOTHING))
            except HTTPException as error:
                answers = [error] * len(requests)
                failure = None
            for request, future, answer in zip(requests, futures, answers, strict=True):
                if future.done():  # the server is stopping
                    continue
                if failure and request.kind is not Kind.QUESTION:
                    advice = f"not saved, so send it again with its id: {failure}"
                    future.set_exception(HTTPException(507, advice))
                elif isinstance(answer, HTTPException):
                    future.set_exception(answer)
                else:
                    future.set_result(answer)
        self._courier = None

    def _next_batch(self, most: int) -> list[tuple[Slice, asyncio.Future[list[Line]]]]:
        batch = [self._waiting.popleft()]
        records = len(batch[0][0].messages)
        while self._waiting and records + len(self._waiting[0][0].messages) <= most:
            batch.append(self._waiting.popleft())
            records += len(batch[-1][0].messages)
        return batch


def inbox_is_full() -> HTTPException:
    return HTTPException(429, "too many requests are waiting; try again in a moment", _SOON)


async def _result_of(future: Future[_T]) -> _T:
    wrapped = asyncio.wrap_future(future)
    await asyncio.wait([wrapped], timeout=_PATIENCE_SECONDS)
    if not wrapped.done():
        if future.cancel():  # it has not begun, so nothing has changed
            raise HTTPException(503, "the job is held up", _SOON)
        await asyncio.wait([wrapped])
    if wrapped.cancelled():
        raise HTTPException(503, "the job is stopping", _SOON)
    error = wrapped.exception()
    if isinstance(error, RecordError):
        raise HTTPException(422, str(error))
    if error:
        raise HTTPException(503, "the job failed")
    return wrapped.result()
