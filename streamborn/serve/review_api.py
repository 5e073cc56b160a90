"""The routes of the review page."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from functools import cached_property, partial
from tempfile import TemporaryFile
from typing import IO, Annotated, Any, Literal, TypeVar

from msgspec import Meta, Struct, field, to_builtins
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from streamborn._errors import RecordError, StreambornError
from streamborn.serve.batcher import RequestBatcher
from streamborn.serve.guard import Bodies, check_reader
from streamborn.serve.json_io import (
    PRIVATE,
    Handler,
    decoded,
    download_headers,
    json_response,
    query_of,
)
from streamborn.serve.review import overview, searches, views
from streamborn.serve.review.analysis import Analysis, Version
from streamborn.serve.review.answering import Answer, Saved, save_answer
from streamborn.serve.review.class_edits import ClassChange, change_classes
from streamborn.serve.review.job_reader import JobReader
from streamborn.serve.review.result import ReviewResult
from streamborn.settings.job import HttpSettings

_CHUNK_BYTES = 1 << 18
_T = TypeVar("_T")


class _Next(Struct, forbid_unknown_fields=True):
    """The body of `/v1/review/next`."""

    reviewer: str
    skip: str | None = None
    id: str | None = None
    leave: bool = False


class _Trial(Struct):
    """The body of `/v1/review/try`."""

    text: str


class _Query(Struct):
    """The parameters of the routes that get something. Each takes some of them."""

    id: str = ""
    search: str = ""
    class_name: str = field(default="", name="class")
    by: str = ""
    none_of_these: bool = False
    start: Annotated[int, Meta(ge=-(2**62), le=2**62)] | None = None
    wait: Annotated[float, Meta(ge=0, le=60)] = 30  # seconds
    format: Literal["csv", "xlsx", "json"] = "csv"

    def filter(self) -> searches.LabelFilter:
        return searches.LabelFilter(self.search, self.class_name, self.by, self.none_of_these)


class ReviewApi:
    """Quick work goes to the job's loop, and slow work to a thread."""

    def __init__(self, batcher: RequestBatcher, bodies: Bodies, settings: HttpSettings) -> None:
        self._batcher = batcher
        self._bodies = bodies
        self._settings = settings
        self._analysing = asyncio.Lock()
        self._downloading = asyncio.Lock()
        self._analyses: dict[Any, Analysis[Any]] = {}

    def handlers(self) -> list[tuple[str, str, Handler]]:
        show_documents: list[tuple[str, str, Handler]] = [
            ("POST", "next", self._next),
            ("POST", "answer", self._answer),
            ("GET", "document", self._document),
            ("GET", "labels", self._labels),
            ("GET", "suspects", self._suspects),
            ("GET", "topics", self._topics),
            ("GET", "classes", self._classes),
            ("POST", "classes", self._change_classes),
            ("GET", "result", self._result),
        ]
        return [
            ("POST", "/v1/review/try", self._try),
            ("GET", "/v1/review/overview", self._overview),
            *((m, f"/v1/review/{name}", self._for_readers(h)) for m, name, h in show_documents),
        ]

    def _for_readers(self, handler: Handler) -> Handler:
        async def checked(http: Request) -> Response:
            check_reader(http, self._settings)
            return await handler(http)

        return checked

    @cached_property
    def _job(self) -> JobReader:
        return JobReader(self._batcher.handler.loop, self._batcher.review_queue())

    async def _next(self, http: Request) -> Response:
        queue = self._batcher.review_queue()
        asked = decoded(await self._bodies.read(http), _Next)
        reviewer = asked.reviewer[:100]
        if asked.leave:
            await self._batcher.run(partial(queue.release, reviewer))
            return _private({"document": None})
        while queue.backlog.is_far_behind():  # so that other callers are answered in between
            await self._batcher.run(queue.backlog.catch_up)
        store = self._batcher.handler.store
        view = partial(views.next_document, store, queue, reviewer, asked.skip, asked.id)
        while True:
            found = await self._batcher.run(view)
            if found is not None:
                return _private(found)

    async def _answer(self, http: Request) -> Response:
        job = self._job
        answer = decoded(await self._bodies.read(http), Answer)
        ids = list(dict.fromkeys(answer.ids))
        size = self._batcher.handler.slice_size
        done = Saved()
        for start in range(0, len(ids), size):
            some = ids[start : start + size]
            failure = await self._batcher.run(partial(save_answer, job, answer, some, done))
            if failure:
                raise HTTPException(507, f"not saved, so send it again: {failure}")
        return _private(to_builtins(done))

    async def _document(self, http: Request) -> Response:
        id_ = query_of(http, _Query).id
        view = partial(views.kept_document, self._job.loop, self._job.ledger, id_)
        return _private(await self._batcher.run(view))

    async def _try(self, http: Request) -> Response:
        asked = decoded(await self._bodies.read(http), _Trial)
        view = partial(views.trial, self._batcher.handler.loop, asked.text)
        return _private(await self._batcher.run(view))

    async def _overview(self, http: Request) -> Response:
        store = self._batcher.handler.store
        if self._batcher.handler.queue is None:
            figures = await self._batcher.run(partial(overview.recent_figures, store))
            is_current = True
        else:
            found, is_current = await self._analysed(overview.figures, http)
            figures = found or overview.NO_FIGURES
        counts = await self._batcher.run(partial(views.counts, store))
        return _private(counts | figures | {"is_current": is_current})

    async def _labels(self, http: Request) -> Response:
        query = query_of(http, _Query)
        found = await _on_a_thread(searches.list_labels, self._job, query.filter(), query.start)
        return await self._with_classes(found)

    async def _suspects(self, http: Request) -> Response:
        wanted = query_of(http, _Query).filter()
        suspects, is_current = await self._analysed(searches.find_suspects, http)
        suspects = suspects or searches.Suspects({})
        found = await _on_a_thread(searches.list_suspects, self._job, suspects, wanted)
        return await self._with_classes(found | {"is_current": is_current})

    async def _topics(self, http: Request) -> Response:
        topics, is_current = await self._analysed(searches.find_topics, http)
        found = await _on_a_thread(searches.list_topics, self._job, topics or searches.Topics([]))
        return await self._with_classes(found | {"is_current": is_current})

    async def _classes(self, http: Request) -> Response:
        counts = overview.class_counts(await _on_a_thread(overview.label_counts, self._job))
        return await self._with_classes({"counts": [*counts.items()]})

    async def _change_classes(self, http: Request) -> Response:
        change = decoded(await self._bodies.read(http), ClassChange)
        return _private(await _on_a_thread(change_classes, self._job, change))

    async def _result(self, http: Request) -> Response:
        format_ = query_of(http, _Query).format
        async with self._downloading:
            file = await _on_a_thread(self._write_result, self._job, format_)
        headers = download_headers("result", format_) | {"Content-Length": str(file.tell())}
        return StreamingResponse(_chunks(file), 200, headers)

    def _write_result(self, job: JobReader, format_: str) -> IO[bytes]:
        """It is written whole first, so that a failure cannot pass for a shorter table."""
        file = TemporaryFile(dir=job.folder.path)  # noqa: SIM115 - the response closes it
        try:
            ReviewResult(job).write(file, format_)
        except BaseException:
            file.close()
            raise
        return file

    async def _analysed(
        self, work: Callable[[JobReader], _T], http: Request
    ) -> tuple[_T | None, bool]:
        patience = query_of(http, _Query).wait
        if work not in self._analyses:
            self._analyses[work] = Analysis(self._job, partial(_reported, work), self._analysing)
        version = await self._batcher.run(partial(Version.of, self._job))
        return await self._analyses[work].result(version, patience)

    async def _with_classes(self, found: dict[str, Any]) -> Response:
        about = await self._batcher.run(partial(views.about, self._batcher.handler.store))
        return _private(found | about)


def _private(value: Any) -> Response:
    return json_response(value, 200, PRIVATE)


async def _on_a_thread(work: Callable[..., _T], *arguments: Any) -> _T:
    return await asyncio.to_thread(_reported, work, *arguments)


def _reported(work: Callable[..., _T], *arguments: Any) -> _T:
    try:
        return work(*arguments)
    except CancelledError:
        raise HTTPException(503, "the job is stopping") from None
    except RecordError as error:
        raise HTTPException(422, str(error)) from None
    except StreambornError as error:
        raise HTTPException(409, str(error)) from None
    except OSError as error:
        raise HTTPException(507, f"it could not be written: {error.strerror}") from None


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(partial(file.read, _CHUNK_BYTES), b"")
