"""The HTTP server for /metrics, /healthz and /readyz."""

import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest

from streamborn._errors import StreambornError
from streamborn.runtime.status import Status
from streamborn.serve.metrics import JobCollector
from streamborn.settings.job import MetricsSettings

_TEXT = "text/plain; version=0.0.4; charset=utf-8"
_log = logging.getLogger(__name__)


@contextmanager
def monitored(settings: MetricsSettings, status: Status, learns: bool) -> Iterator[None]:
    try:
        server = _Server(settings, status, learns)
    except OSError as error:
        where = f"{settings.host}, port {settings.port}"
        raise StreambornError(f"cannot serve metrics on {where}: {error.strerror}") from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        _log.info("Metrics are at http://%s:%d/metrics", host, server.server_port)
        try:
            yield
        finally:
            server.shutdown()


class _Server(ThreadingHTTPServer):
    """Answers from the job's status."""

    def __init__(self, settings: MetricsSettings, status: Status, learns: bool) -> None:
        self._status, self._stuck_seconds = status, settings.stuck_seconds
        self._registry = CollectorRegistry()
        self._registry.register(JobCollector(status, learns))
        ProcessCollector(registry=self._registry)
        self.address_family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        super().__init__((settings.host, settings.port), _Handler)

    def answer(self, path: str) -> tuple[HTTPStatus, bytes]:
        if path == "/metrics":
            return HTTPStatus.OK, generate_latest(self._registry)
        if path not in ("/healthz", "/readyz"):
            return HTTPStatus.NOT_FOUND, b"try /metrics, /healthz or /readyz\n"
        problem = self._status.why_not_healthy(self._stuck_seconds)
        if path == "/readyz":
            problem = problem or self._status.why_not_ready()
        if problem:
            return HTTPStatus.SERVICE_UNAVAILABLE, f"{problem}\n".encode()
        return HTTPStatus.OK, b"ok\n"

    def handle_error(self, request: Any, client_address: Any) -> None:
        _log.debug("A request failed.", exc_info=True)  # as when a probe hangs up early


class _Handler(BaseHTTPRequestHandler):
    """Passes each request's path to the server."""

    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        code, body = self.server.answer(self.path.partition("?")[0])
        self.send_response(code)
        self.send_header("Content-Type", _TEXT)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        pass
