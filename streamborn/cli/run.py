"""streamborn run"""

import sys
import time
from contextlib import chdir
from typing import Annotated, Literal

from typer import Option

from streamborn.cli import arguments
from streamborn.cli.stopping import exit_if_stop_is_ignored, say_where_it_stopped, stop_on_signal
from streamborn.cli.terminal import log_to_stderr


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
    started, stop = time.monotonic(), stop_on_signal()  # before the slow imports
    log_to_stderr(as_json=log_format == "json", with_time=not sys.stderr.isatty())

    from streamborn.cli.progress import progress, status_lines, summarize
    from streamborn.plugins.registry import name_of
    from streamborn.runtime.runner import run_job
    from streamborn.runtime.status import Status
    from streamborn.settings.job import read_job

    job, status = read_job(job_file), Status()
    exit_if_stop_is_ignored(stop, status)
    prints_here = name_of(job.sink) == "stdout" and sys.stdout.isatty()
    has_bar = sys.stderr.isatty() and log_format == "plain" and not prints_here
    watching = progress("Running") if has_bar else status_lines(status)
    server = None
    if job.metrics:
        from streamborn.serve.monitor import monitored

        server = monitored(job.metrics, status, job.learning.enabled)
    # Changing folder makes every plugin's paths relative to the job file.
    with chdir(job_file.parent), watching as watch:
        run_job(job, watch, stop, status, server)
    if stop.is_set():
        say_where_it_stopped(status)
    summarize(status.stats, started, predicted=True, learned=job.learning.enabled)
