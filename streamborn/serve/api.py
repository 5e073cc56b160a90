"""The routes that read or teach documents. `openapi.json` describes them, and the page's own."""

import codecs
import json
import secrets
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from streamborn.documents.document import Kind
from streamborn.labels.export import LabelExport
from streamborn.plugins import Message, is_mail, read_json, read_mail
from streamborn.serve.batcher import RequestBatcher
from streamborn.serve.guard import Bodies, check_caller, check_reader
from streamborn.serve.json_io import Handler, download_headers, json_response
from streamborn.serve.review_api import ReviewApi
from streamborn.settings.job import HttpSettings

MOST_RECORDS = 10_000  # in one request


class _Guarded:
    """The app of one route. Starlette's own for a function would take as long as a prediction."""

    def __init__(self, handler: Handler, settings: HttpSettings, bodies: Bodies) -> None:
        self._handler = handler
        self._settings = settings
        self._bodies = bodies

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        check_caller(request, self._settings)
        try:
            response = await self._handler(request)
        finally:
            self._bodies.release(request)
        await response(scope, receive, send)


class Api:
    """Checks each caller, and hands the work to the job's loop."""

    def __init__(self, batcher: RequestBatcher, settings: HttpSettings) -> None:
        self._batcher = batcher
        self._settings = settings
        self._bodies = Bodies(settings.max_body_bytes)
        self._review = ReviewApi(batcher, self._bodies, settings)
        self._run = secrets.token_hex(4)
        self._numbers = count(1)

    def routes(self) -> list[Route]:
        handlers: list[tuple[str, str, Handler]] = [
            ("POST", "/v1/predict", partial(self._records, Kind.QUESTION)),
            ("POST", "/v1/labels", partial(self._records, Kind.POSTED_LABEL)),
            ("GET", "/v1/labels", self._export),
            ("POST", "/v1/review/undo", partial(self._records, Kind.UNDO)),
            *self._review.handlers(),
        ]
        return [
            Route(path, _Guarded(each, self._settings, self._bodies), methods=[method])
            for method, path, each in handlers
        ]

    async def _records(self, kind: Kind, http: Request) -> Response:
        if kind is not Kind.QUESTION:
            self._batcher.review_queue()  # which refuses a job that takes no labels
        body = await self._bodies.read(http)
        value = _value_in(body, http)
        records = value if isinstance(value, list) else [value]
        if len(records) > MOST_RECORDS:
            raise HTTPException(413, f"a list may hold up to {MOST_RECORDS:,} records")
        name = f"http-{self._run}-{next(self._numbers)}"
        messages = [_message(record, name, n) for n, record in enumerate(records)]
        lines = await self._batcher.answer(kind, messages)
        if isinstance(value, list):
            return json_response(lines)
        return json_response(lines[0], 200 if "id" in lines[0] else 422)

    async def _export(self, http: Request) -> Response:
        check_reader(http, self._settings)
        ledger = self._batcher.review_queue().ledger
        format_ = http.query_params.get("format", "json")
        if format_ not in ("json", "csv"):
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

        return StreamingResponse(pages(), 200, download_headers("labels", format_))


def _value_in(body: bytes, http: Request) -> Any:
    """A body is JSON, or else a whole mail, whose id and labels the query may give."""
    if not http.headers.get("content-type", "").lower().startswith("message/rfc822"):
        try:
            return read_json(body.removeprefix(codecs.BOM_UTF8))
        except ValueError as error:
            if not is_mail(body):
                raise HTTPException(400, f"the body is {error}") from None
    mail = read_mail(body)
    for name in ("id", "label", "by"):
        values = http.query_params.getlist(name)
        if values:
            mail[name] = values if len(values) > 1 else values[0]
    return mail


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
