"""The routes that read or teach documents. `openapi.json` describes them."""

import codecs
import json
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any, TypeVar

import msgspec
import orjson
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from streamborn.documents.document import Kind
from streamborn.labels.export import LabelExport
from streamborn.plugins import Message, read_json
from streamborn.serve import views
from streamborn.serve.batcher import RequestBatcher
from streamborn.serve.guard import Bodies, check_caller, check_reader
from streamborn.serve.review_queue import ReviewQueue
from streamborn.settings.job import HttpSettings

PRIVATE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
MOST_RECORDS = 10_000  # in one request
_Handler = Callable[[Request], Awaitable[Response]]
_DOWNLOADS = {"json": ("jsonl", "application/jsonl"), "csv": ("csv", "text/csv")}
_T = TypeVar("_T")


class _NextBody(msgspec.Struct, forbid_unknown_fields=True):
    """The body of `/v1/review/next`."""

    reviewer: str
    skip: str | None = None
    id: str | None = None
    leave: bool = False


class _TrialBody(msgspec.Struct):
    """The body of `/v1/review/try`."""

    text: str


def json_response(value: Any, status: int = 200, headers: Any = None) -> Response:
    try:
        body = orjson.dumps(value)
    except TypeError:  # half of a surrogate pair, or a very long integer
        body = json.dumps(value).encode()
    return Response(body, status, headers, "application/json")


class Api:
    """Checks each caller, and hands the work to the job's loop."""

    def __init__(self, batcher: RequestBatcher, settings: HttpSettings) -> None:
        self._batcher = batcher
        self._settings = settings
        self._bodies = Bodies(settings.max_body_bytes)
        self._run = secrets.token_hex(4)
        self._numbers = count(1)

    def routes(self) -> list[Route]:
        handlers: list[tuple[str, str, _Handler]] = [
            ("POST", "/v1/predict", partial(self._records, Kind.QUESTION)),
            ("POST", "/v1/labels", partial(self._records, Kind.POSTED_LABEL)),
            ("GET", "/v1/labels", self._export),
            ("POST", "/v1/review/next", self._next),
            ("POST", "/v1/review/undo", partial(self._records, Kind.UNDO)),
            ("POST", "/v1/review/try", self._try),
            ("GET", "/v1/review/overview", self._overview),
        ]
        return [
            Route(path, self._guarded(each), methods=[method]) for method, path, each in handlers
        ]

    def _guarded(self, handler: _Handler) -> _Handler:
        async def guarded(request: Request) -> Response:
            check_caller(request, self._settings)
            try:
                return await handler(request)
            finally:
                self._bodies.release(request)

        return guarded

    async def _records(self, kind: Kind, http: Request) -> Response:
        if kind is not Kind.QUESTION:
            self._review_queue()  # which refuses a job that takes no labels
        body = await self._bodies.read(http)
        try:
            value = read_json(body.removeprefix(codecs.BOM_UTF8), exact_integers=True)
        except ValueError as error:
            raise HTTPException(400, f"the body is {error}") from None
        records = value if isinstance(value, list) else [value]
        if len(records) > MOST_RECORDS:
            raise HTTPException(413, f"a list may hold up to {MOST_RECORDS:,} records")
        name = f"http-{self._run}-{next(self._numbers)}"
        messages = [_message(record, name, n) for n, record in enumerate(records)]
        lines = await self._batcher.answer(kind, messages)
        if isinstance(value, list):
            return json_response(lines)
        return json_response(lines[0], 200 if "id" in lines[0] else 422)

    async def _next(self, http: Request) -> Response:
        check_reader(http, self._settings)
        queue = self._review_queue()
        asked = await self._body(http, _NextBody)
        reviewer = asked.reviewer[:100]
        if asked.leave:
            await self._batcher.run(partial(queue.release, reviewer))
            return json_response({"document": None})
        store = self._batcher.handler.store
        view = partial(views.next_document, store, queue, reviewer, asked.skip, asked.id)
        return json_response(await self._batcher.run(view))

    async def _try(self, http: Request) -> Response:
        asked = await self._body(http, _TrialBody)
        view = partial(views.trial, self._batcher.handler.loop, asked.text)
        return json_response(await self._batcher.run(view))

    async def _overview(self, http: Request) -> Response:
        figures = await self._batcher.run(partial(views.figures, self._batcher.handler.store))
        return json_response(figures, 200, PRIVATE)

    async def _export(self, http: Request) -> Response:
        check_reader(http, self._settings)
        ledger = self._review_queue().ledger
        format_ = http.query_params.get("format", "json")
        if format_ not in _DOWNLOADS:
            raise HTTPException(400, "the format is json or csv")
        details = http.query_params.get("details", "false")
        if details not in ("true", "false"):
            raise HTTPException(400, "details is true or false")
        store = self._batcher.handler.store
        multi_label = store.classifier.learner.multi_label
        export = LabelExport(ledger, store.job.fields, multi_label, format_, details == "true")
        next_page = partial(next, export.pages(), None)

        async def pages() -> AsyncIterator[bytes]:
            while (page := await self._batcher.run(next_page)) is not None:
                yield page

        suffix, media_type = _DOWNLOADS[format_]
        disposition = {"Content-Disposition": f'attachment; filename="labels.{suffix}"'}
        return StreamingResponse(pages(), 200, PRIVATE | disposition, media_type)

    async def _body(self, http: Request, kind: type[_T]) -> _T:
        try:
            return msgspec.json.decode(await self._bodies.read(http), type=kind)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise HTTPException(400, f"the body is wrong: {error}") from None

    def _review_queue(self) -> ReviewQueue:
        queue = self._batcher.handler.queue
        if queue is None:
            advice = "this job only predicts, or is a replica, so it takes no labels"
            raise HTTPException(409, advice)
        return queue


def _message(record: Any, request: str, index: int) -> Message:
    """A record is an object, or a bare text."""
    origin = f"{request}:{index}"
    if isinstance(record, str):
        record = {"text": record}
    if isinstance(record, dict):
        return Message(record, origin, part=request, number=index)
    raw = None
    with suppress(RecursionError):
        raw = json.dumps(record).encode()
    return Message(raw, origin, error="not a JSON object", part=request, number=index)
