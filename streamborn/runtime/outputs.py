"""A job's sinks, opened, waited for and flushed together."""

from collections.abc import Mapping
from contextlib import ExitStack, closing
from itertools import product
from pathlib import Path
from typing import Any

from streamborn._errors import SettingsError
from streamborn.runtime.job import Job, position_key


class Outputs:
    def __init__(self, job: Job, positions: Mapping[str, Any], opened: ExitStack) -> None:
        self._keys = {role: position_key(role, sink) for role, sink in job.sinks().items()}
        self.writers = {
            role: opened.enter_context(closing(sink.open(positions.get(self._keys[role]))))
            for role, sink in job.sinks().items()
        }
        self.predictions = self.writers["sink"]
        self.rejects = self.writers.get("rejects", self.predictions) if job.rejects else None
        self.unsure = self.writers.get("unsure")

    def ready(self, timeout: float, to_flush: bool) -> bool:
        return all(writer.ready(timeout, to_flush) for writer in self.writers.values())

    def flush(self) -> dict[str, Any]:
        return {self._keys[role]: writer.flush() for role, writer in self.writers.items()}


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
