"""A job's one HTTP app: health and metrics and, with `[http]`, the API and the review page."""

from importlib.resources import files
from typing import Any

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from streamborn.runtime.status import Status
from streamborn.serve.api import Api
from streamborn.serve.json_io import PRIVATE, json_response
from streamborn.serve.metrics import JobCollector
from streamborn.settings.job import Job, MetricsSettings

_METRICS = "text/plain; version=0.0.4; charset=utf-8"
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
_PAGE_HEADERS = PRIVATE | {"Content-Security-Policy": _POLICY, "Referrer-Policy": "same-origin"}
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


def make_app(job: Job, status: Status, api: Api | None) -> Starlette:
    routes = _monitoring(job, status)
    if api:
        routes = api.routes() + routes + _files()
    return Starlette(routes=routes, exception_handlers={HTTPException: _as_json})


async def _as_json(request: Request, error: Any) -> Response:
    return json_response({"error": error.detail}, error.status_code, error.headers)


def _monitoring(job: Job, status: Status) -> list[Route]:
    """These show no document, and a probe has no token, so anyone may ask."""
    registry = CollectorRegistry()
    stuck_seconds = (job.metrics or MetricsSettings()).stuck_seconds
    registry.register(JobCollector(status, job.learning.enabled))
    ProcessCollector(registry=registry)

    async def metrics(request: Request) -> Response:
        return Response(generate_latest(registry), media_type=_METRICS)

    async def health(request: Request) -> Response:
        problem = status.why_not_healthy(stuck_seconds)
        if request.scope["path"] == "/readyz":
            is_starting = job.http and not status.is_serving
            problem = problem or status.why_not_ready() or ("starting" if is_starting else None)
        return PlainTextResponse(f"{problem or 'ok'}\n", 503 if problem else 200)

    return [Route("/metrics", metrics), Route("/healthz", health), Route("/readyz", health)]


def _files() -> list[Route]:
    """The page holds no document, and asks for the token itself."""
    own = files("streamborn.serve")
    routes = [Route("/", RedirectResponse("review"), methods=["GET"])]
    for file in [*own.joinpath("page").iterdir(), own / "openapi.json"]:
        path = {"index.html": "/review", "openapi.json": "/openapi.json"}.get(file.name)
        kind = _TYPES.get(file.name.rpartition(".")[2], "application/json")
        response = Response(file.read_bytes(), 200, _PAGE_HEADERS, kind)
        routes.append(Route(path or f"/review/{file.name}", response, methods=["GET"]))
    return routes
