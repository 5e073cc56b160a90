"""Slow work for the review page, done on a thread when someone asks and the job has changed."""

import asyncio
import math
import time
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from streamborn.runtime.stores.base import FolderStore
from streamborn.serve.review.job_reader import JobReader

_REST = 2  # times the work's own time; a job on a busy feed has always changed
_FREE_SECONDS = 2.0  # of work, for which it does not rest
_T = TypeVar("_T")


class Version(NamedTuple):
    """It differs once anything has happened that a result could depend on."""

    generation: int  # which counts the erasures and the edits of the classes
    sequence: int
    learned: int
    first_number: int
    last_number: int

    @staticmethod
    def of(job: JobReader) -> "Version":
        """This runs on the loop's thread."""
        store = job.loop.store
        assert isinstance(store, FolderStore)
        ledger = job.ledger
        numbers = ledger.first_number(), ledger.last_number
        sequence = ledger.kept_labels.last_sequence
        return Version(store.base.generation, sequence, store.learned(), *numbers)


class _Done(NamedTuple, Generic[_T]):
    """A result, and what it was worked out from."""

    result: _T
    version: Version
    began: float


class Analysis(Generic[_T]):
    """It lives on the server's thread. All of one job's share a `turn`, to bound their memory."""

    def __init__(self, job: JobReader, work: Callable[[JobReader], _T], turn: asyncio.Lock) -> None:
        self._job = job
        self._work = work
        self._turn = turn
        self._done: _Done[_T] | None = None
        self._running: asyncio.Task[None] | None = None
        self._rests_until = -math.inf

    async def result(self, version: Version, patience: float) -> tuple[_T | None, bool]:
        """Wait so many seconds for one of this version or a later one. Say whether it is that."""
        asked = time.monotonic()
        while True:
            if self._done and self._done.version.generation < version.generation:
                self._done = None
            done = self._done
            if done and (done.version == version or done.began >= asked):
                return done.result, True
            if not self._running or self._running.done():
                self._running = asyncio.create_task(self._run())
            running = self._running
            await asyncio.wait([running], timeout=max(asked + patience - time.monotonic(), 0))
            if not running.done():
                return (done.result if done else None), False
            running.result()

    async def _run(self) -> None:
        if self._done:
            await asyncio.sleep(self._rests_until - time.monotonic())
        async with self._turn:
            self._done = await asyncio.to_thread(self._work_out)
        now = time.monotonic()
        self._rests_until = now + _REST * (now - self._done.began - _FREE_SECONDS)

    def _work_out(self) -> _Done[_T]:
        began = time.monotonic()
        version = self._job.run(lambda: Version.of(self._job))
        return _Done(self._work(self._job), version, began)
