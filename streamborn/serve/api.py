"""The routes that read or teach documents. `openapi.json` describes them."""

import json
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from itertools import count
from typing import Any, TypeVar

import msgspec
import orjson
from starlette.exceptions import HTTPException
from starlette.requests import Request as HttpRequest
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from streamborn.learning.export import PAGE, LabelExport
from streamborn.runtime.bodies import Request
from streamborn.runtime.status import Status
from streamborn.serve import views
from streamborn.serve.guard import Bodies, check_caller, check_reader
from streamborn.serve.relay import Relay
from streamborn.settings.job import HttpSettings

PRIVATE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_Handler = Callable[[HttpRequest], Awaitable[Response]]
_T = TypeVar("_T")


class _Next(msgspec.Struct, forbid_unknown_fields=True):
    """The body of `/v1/review/next`."""

    reviewer: str
    skip: str | None = None
    id: str | None = None
    leave: bool = False


class _Trial(msgspec.Struct):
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

    def __init__(self, status: Status, settings: HttpSettings) -> None:
        self._settings, self._relay = settings, Relay(status, settings.max_waiting)
        self._bodies = Bodies(settings.max_body_bytes)
        self._run, self._numbers = secrets.token_hex(4), count(1)

    def routes(self) -> list[Route]:
        handlers: list[tuple[str, str, _Handler]] = [
            ("POST", "/v1/predict", partial(self._records, "predict")),
            ("POST", "/v1/labels", partial(self._records, "label")),
            ("GET", "/v1/labels", self._export),
            ("POST", "/v1/review/next", self._next),
            ("POST", "/v1/review/undo", partial(self._records, "unlabel")),
            ("POST", "/v1/review/try", self._try),
            ("GET", "/v1/review/overview", self._overview),
        ]
        return [
            Route(path, self._guarded(each), methods=[method]) for method, path, each in handlers
        ]

    def _guarded(self, handler: _Handler) -> _Handler:
        async def guarded(request: HttpRequest) -> Response:
            check_caller(request, self._settings)
            try:
                return await handler(request)
            finally:
                self._bodies.release(request)

        return guarded

    async def _records(self, kind: str, http: HttpRequest) -> Response:
        if kind != "predict":
            self._require_learning()
        body = await self._bodies.read(http)
        try:
            request = Request.of(kind, f"http-{self._run}-{next(self._numbers)}", body)
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise HTTPException(400, f"the body is not valid JSON: {error}") from None
        lines = await self._relay.answer(request)
        if request.is_list:
            return json_response(lines)
        return json_response(lines[0], 200 if "id" in lines[0] else 422)

    async def _next(self, http: HttpRequest) -> Response:
        check_reader(http, self._settings)
        self._require_learning()
        asked = await self._body(http, _Next)
        if asked.leave:
            queue: Any = self._relay.desk.queue
            await self._relay.run(partial(queue.release, asked.reviewer[:100]))
            return json_response({"document": None})
        view = partial(
            views.next_document, self._relay.desk, asked.reviewer[:100], asked.skip, asked.id
        )
        return json_response(await self._relay.run(view))

    async def _try(self, http: HttpRequest) -> Response:
        text = (await self._body(http, _Trial)).text
        return json_response(await self._relay.run(partial(views.trial, self._relay.desk, text)))

    async def _overview(self, http: HttpRequest) -> Response:
        figures = await self._relay.run(partial(views.figures, self._relay.desk))
        return json_response(figures, 200, PRIVATE)

    async def _export(self, http: HttpRequest) -> Response:
        check_reader(http, self._settings)
        self._require_learning()
        if (format_ := http.query_params.get("format", "json")) not in ("json", "csv"):
            raise HTTPException(400, "the format is json or csv")
        processor: Any = self._relay.desk.joining
        export = LabelExport(format_, processor.classifier.multi_label)

        async def pages() -> AsyncIterator[bytes]:
            yield export.header()
            after = 0
            while entries := await self._relay.run(partial(processor.ledger.labelled, PAGE, after)):
                yield export.rows(entries)
                after = entries[-1].number

        name, kind = ("csv", "text/csv") if format_ == "csv" else ("jsonl", "application/jsonl")
        disposition = {"Content-Disposition": f'attachment; filename="labels.{name}"'}
        return StreamingResponse(pages(), 200, PRIVATE | disposition, kind)

    async def _body(self, http: HttpRequest, kind: type[_T]) -> _T:
        try:
            return msgspec.json.decode(await self._bodies.read(http), type=kind)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise HTTPException(400, f"the body is wrong: {error}") from None

    def _require_learning(self) -> None:
        if self._relay.desk.queue is None:
            raise HTTPException(
                409, "this job only predicts, or is a replica, so it takes no labels"
            )
