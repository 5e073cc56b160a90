"""Carries work from the server's thread to the job's loop, and the answers back."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from starlette.exceptions import HTTPException

from streamborn._errors import RecordError
from streamborn.runtime.bodies import Request
from streamborn.runtime.desk import Desk, Line
from streamborn.runtime.status import Status

MOST_RECORDS = 10_000  # in one request
_MOST_OVERDUE = 200_000  # records past a checkpoint that is due
_PATIENCE_SECONDS = 30
_MOST_ROUNDS = 4
_SOON = {"Retry-After": "1"}
_T = TypeVar("_T")


class Relay:
    """Requests that come while the loop is busy go to it together, for little more than one."""

    def __init__(self, status: Status, most_waiting: int) -> None:
        self._status, self._most_waiting = status, most_waiting
        self._waiting: list[tuple[Request, asyncio.Future[list[Line]]]] = []
        self._records = 0  # that are not answered yet
        self._courier: asyncio.Task[None] | None = None

    @property
    def desk(self) -> Desk:
        if self._status.desk is None:
            raise HTTPException(503, "the job is starting", _SOON)
        return self._status.desk

    async def answer(self, request: Request) -> list[Line]:
        if len(request.records) > MOST_RECORDS:
            raise HTTPException(413, f"a list may hold up to {MOST_RECORDS:,} records")
        desk = self.desk
        if self._status.unsaved > desk.store.job.state.checkpoint_documents + _MOST_OVERDUE:
            raise HTTPException(503, "the job waits for a sink, and can take no checkpoint", _SOON)
        with self._room_for(len(request.records) or 1):
            self._waiting.append((request, future := asyncio.Future[list[Line]]()))
            self._courier = self._courier or asyncio.create_task(self._carry(desk))
            return await future

    async def run(self, command: Callable[[], _T]) -> _T:
        with self._room_for(1):
            return await _result_of(self.desk.inbox.submit(command, needs_flush=False))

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

    async def _carry(self, desk: Desk) -> None:
        while self._waiting:
            await self._gather()
            (requests, futures), self._waiting = zip(*self._waiting, strict=True), []
            outcomes: list[Any]
            try:
                handled = desk.inbox.submit(partial(desk.handle, requests), needs_flush=False)
                outcomes, failure = await _result_of(handled)
            except HTTPException as error:
                outcomes, failure = [error] * len(requests), None
            for request, future, outcome in zip(requests, futures, outcomes, strict=True):
                if failure and request.kind != "predict":
                    outcome = HTTPException(
                        507, f"not saved, so send it again with its id: {failure}"
                    )
                if not future.done():  # it is, if the server is stopping
                    is_error = isinstance(outcome, HTTPException)
                    (future.set_exception if is_error else future.set_result)(outcome)
        self._courier = None


def inbox_is_full() -> HTTPException:
    return HTTPException(429, "the job's inbox is full; try again in a moment", _SOON)


async def _result_of(future: Future[_T]) -> _T:
    await asyncio.wait([wrapped := asyncio.wrap_future(future)], timeout=_PATIENCE_SECONDS)
    if not wrapped.done():
        if future.cancel():  # it has not begun, so nothing has changed
            raise HTTPException(503, "the job is held up", _SOON)
        await asyncio.wait([wrapped])
    if wrapped.cancelled():
        raise HTTPException(503, "the job is stopping", _SOON)
    if error := wrapped.exception():
        is_refusal = isinstance(error, RecordError)
        raise HTTPException(
            422 if is_refusal else 503, str(error) if is_refusal else "the job failed"
        )
    return wrapped.result()
