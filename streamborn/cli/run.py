"""streamborn run"""

import sys
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from streamborn.cli import arguments
from streamborn.cli.stopping import exit_if_stop_is_ignored, say_where_it_stopped, stop_on_signal
from streamborn.cli.terminal import log_to_stderr

if TYPE_CHECKING:
    from streamborn.runtime.status import Status
    from streamborn.settings.job import Job


def run(
    job_file: arguments.JobFile,
    log_format: Annotated[
        Literal["plain", "json"],
        Option(envvar="STREAMBORN_LOG_FORMAT", help="The form of messages on standard error."),
    ] = "plain",
) -> None:
    """Run a job: read, predict, learn, write and checkpoint.

    It goes on from its last checkpoint, so it is safe to kill and to start again.
    """
    stop = stop_on_signal()  # before the slow imports
    log_to_stderr(as_json=log_format == "json", with_time=not sys.stderr.isatty())

    from streamborn.cli.jobs import opened_job

    with opened_job(job_file, serves=True) as job:
        run_until_stopped(job, stop, has_bar=log_format == "plain")


def run_until_stopped(
    job: "Job",
    stop: threading.Event,
    when_ready: "Callable[[Status], None] | None" = None,
    has_bar: bool = False,
) -> None:
    from streamborn.cli.progress import progress, status_lines, summarize
    from streamborn.plugins.registry import name_of
    from streamborn.runtime.runner import run_job
    from streamborn.runtime.status import Status

    started = time.monotonic()
    status = Status()
    server = None
    exit_if_stop_is_ignored(stop, status)
    prints_here = name_of(job.sink) == "stdout" and sys.stdout.isatty()
    has_bar = has_bar and sys.stderr.isatty() and not (prints_here or job.http)
    if job.metrics or job.http:
        from streamborn.serve.server import serving

        server = serving(job, status)
    with progress("Running") if has_bar else status_lines(status) as show:

        def watch(*progress: Any) -> None:
            nonlocal when_ready
            if when_ready:
                when_ready(status)
            when_ready = None
            show(*progress)

        run_job(job, watch, stop, status, server)
    if stop.is_set():
        say_where_it_stopped(status)
    summarize(status.stats, started, predicted=True, learned=job.learning.enabled)
