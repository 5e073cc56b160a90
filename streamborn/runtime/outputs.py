"""A job's sinks, opened, waited for and flushed together."""

import logging
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing
from itertools import product
from pathlib import Path
from typing import Any

from streamborn._errors import SettingsError
from streamborn.runtime.job import Job, position_key
from streamborn.runtime.judge import Judge
from streamborn.runtime.pipeline import READ_TIMEOUT, Pipeline
from streamborn.runtime.status import Status
from streamborn.runtime.steps import Step

_FLUSH_SECONDS = 4.0  # how long a job that must stop waits for its sinks
_log = logging.getLogger(__name__)


class Outputs:
    def __init__(
        self, job: Job, positions: Mapping[str, Any], status: Status, opened: ExitStack
    ) -> None:
        self._status = status
        self._keys = {role: position_key(role, sink) for role, sink in job.sinks().items()}
        self.writers = {
            role: opened.enter_context(closing(sink.open(positions.get(self._keys[role]))))
            for role, sink in job.sinks().items()
        }
        refuse_loops(job)  # only now does a glob find the sinks' files

    def ready(self, to_flush: bool) -> bool:
        """Wait a moment for room to write or, `to_flush`, for all to be delivered."""
        status = self._status
        status.heartbeat = time.monotonic()
        is_ready = all(writer.ready(READ_TIMEOUT, to_flush) for writer in self.writers.values())
        since = status.waiting_for_sinks_since or status.heartbeat
        status.waiting_for_sinks_since = None if is_ready else since
        return is_ready

    def ready_for_last_checkpoint(self) -> bool:
        # A sink that has long been holding the job back gets no second wait.
        deadline = (self._status.waiting_for_sinks_since or time.monotonic()) + _FLUSH_SECONDS
        while not self.ready(to_flush=True):
            if time.monotonic() >= deadline:
                _log.warning("A sink could not deliver its output in time for a checkpoint.")
                return False
        return True

    def flush(self) -> dict[str, Any]:
        return {self._keys[role]: writer.flush() for role, writer in self.writers.items()}

    def pipeline(self, job: Job, step: Step, judge: Judge, **options: Any) -> Pipeline:
        """Make a pipeline that ends in these sinks."""
        writers, role = self.writers, job.rejects_role()
        rejects, unsure = writers[role] if role else None, writers.get("unsure")
        return Pipeline(
            job.fields, step, writers["sink"], rejects, unsure=unsure, judge=judge, **options
        )


def refuse_loops(job: Job) -> None:
    """A job must not read its own output, nor write two outputs to one file."""
    users: dict[Path, str] = {}
    for role, connector in [*job.sources().items(), *job.sinks().items()]:
        for file in connector.local_files():
            is_device = file.exists() and not file.is_file()
            if not is_device and (other := users.setdefault(file.resolve(), role)) != role:
                raise SettingsError(
                    f"{file} belongs to both [{other}] and [{role}]; move one of them"
                )
    for (reader, source), (role, sink) in product(job.sources().items(), job.sinks().items()):
        if sink.feeds(source):
            raise SettingsError(f"[{reader}] would read what [{role}] writes; change one of them")
