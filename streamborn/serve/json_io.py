"""What every route needs: to read a request's JSON, and to answer with JSON."""

import json
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import msgspec
import orjson
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from streamborn.plugins import read_json

PRIVATE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
Handler = Callable[[Request], Awaitable[Response]]
_DOWNLOADS = {
    "json": ("jsonl", "application/jsonl"),
    "csv": ("csv", "text/csv"),
    "xlsx": ("xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
}
_T = TypeVar("_T")


def json_response(value: Any, status: int = 200, headers: Any = None) -> Response:
    try:
        body = orjson.dumps(value)
    except TypeError:  # half of a surrogate pair, or a very long integer
        body = json.dumps(value).encode()
    return Response(body, status, headers, "application/json")


def decoded(body: bytes, kind: type[_T]) -> _T:
    try:
        return msgspec.convert(read_json(body), kind)
    except (msgspec.ValidationError, ValueError) as error:
        raise HTTPException(400, f"the body is wrong: {error}") from None


def query_of(request: Request, kind: type[_T]) -> _T:
    try:
        return msgspec.convert(dict(request.query_params), kind, strict=False)
    except msgspec.ValidationError as error:
        raise HTTPException(400, f"the query is wrong: {error}") from None


def download_headers(name: str, format_: str) -> dict[str, str]:
    suffix, media_type = _DOWNLOADS[format_]
    if media_type.startswith("text/"):
        media_type += "; charset=utf-8"
    disposition = f'attachment; filename="{name}.{suffix}"'
    return PRIVATE | {"Content-Type": media_type, "Content-Disposition": disposition}
