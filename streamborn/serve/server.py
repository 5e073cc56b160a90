"""Runs an app on uvicorn, in a thread beside the job's loop."""

import logging
import os
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import uvicorn
from starlette.types import ASGIApp

from streamborn._errors import StreambornError
from streamborn.runtime.loop import Loop
from streamborn.runtime.status import Status
from streamborn.serve.api import Api
from streamborn.serve.app import make_app
from streamborn.serve.batcher import RequestBatcher
from streamborn.serve.connections import (
    ACCEPTED_AT_ONCE,
    MOST_CONNECTIONS,
    Listener,
    connection_limit,
    limited_protocol,
)
from streamborn.settings.job import Job

_GRACE_SECONDS = 2
_HAS_UVLOOP = sys.platform != "win32"
_log = logging.getLogger(__name__)


@contextmanager
def serving(job: Job, status: Status) -> Iterator[Callable[[Loop], None]]:
    """`[metrics]` gets the routes that show no document, and `[http]` all of them."""
    for_http = connection_limit(servers=2 if job.metrics and job.http else 1)
    for_metrics = for_http // 16
    if job.metrics:
        for_http -= for_metrics
    with ExitStack() as opened:
        metrics = job.metrics
        if metrics:
            app = make_app(job, status, None)
            listening = _listening(app, metrics.host, metrics.port, "metrics", for_metrics)
            _log.info("Metrics are at %s/metrics", opened.enter_context(listening))
        http = job.http
        if not http:
            yield lambda loop: None
            return
        batcher = RequestBatcher(status, http.max_waiting)
        app = make_app(job, status, Api(batcher, http))
        status.url = opened.enter_context(_listening(app, http.host, http.port, "HTTP", for_http))
        _log.info("Serving at %s, with the review page at %s/review", status.url, status.url)
        yield batcher.start_serving


@contextmanager
def _listening(app: ASGIApp, host: str, port: int, what: str, most: int) -> Iterator[str]:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        bound = socket.create_server((host, port), family=family, backlog=MOST_CONNECTIONS)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise StreambornError(f"cannot serve {what} on {host}, port {port}: {cause}") from None
    listener = Listener(fileno=bound.detach())
    # Connections inherit this. Without it, each answer would wait for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        app,
        log_config=None,
        log_level=logging.ERROR,
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        loop="uvloop" if _HAS_UVLOOP else "asyncio",
        http=limited_protocol(most),
        backlog=MOST_CONNECTIONS if _HAS_UVLOOP else ACCEPTED_AT_ONCE,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    with listener:
        thread.start()
        try:
            yield f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join(_GRACE_SECONDS + 1)
