"""streamborn run"""

import signal
import sys
import threading
import time
from contextlib import chdir
from pathlib import Path
from typing import Annotated

from typer import Argument

from streamborn.cli.terminal import say


def run(job_file: Annotated[Path, Argument(metavar="JOB.toml", help="The job file.")]) -> None:
    """Run a job: read, predict, learn, write and checkpoint.

    It goes on from its last checkpoint, so it is safe to kill and to start again.
    """
    from streamborn.cli.progress import progress, summarize
    from streamborn.plugins.registry import name_of
    from streamborn.runtime.job import read_job
    from streamborn.runtime.runner import run_job

    started, stop = time.monotonic(), _stop_on_signal()
    job = read_job(job_file)
    prints_here = name_of(job.sink) == "stdout" and sys.stdout.isatty()
    # Changing folder makes every plugin's paths relative to the job file.
    with chdir(job_file.parent), progress("Running", show=not prints_here) as watch:
        tally = run_job(job, watch, stop)
    if stop.is_set():
        say("Stopped at a checkpoint.")
    summarize(tally, started, predicted=True, learned=job.learning.enabled)


def _stop_on_signal() -> threading.Event:
    """The first Ctrl-C or SIGTERM asks for a last checkpoint. A second one does not wait for it."""
    stop = threading.Event()

    def ask_to_stop(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        stop.set()

    signal.signal(signal.SIGINT, ask_to_stop)
    signal.signal(signal.SIGTERM, ask_to_stop)
    return stop
