"""When a job saves its state, and the one order in which it does so."""

import time
from collections.abc import Mapping
from typing import Any

from streamborn._errors import StreambornError
from streamborn.plugins import Reader, Sink, Source, Writer
from streamborn.plugins.registry import name_of
from streamborn.runtime.job import Job
from streamborn.runtime.tally import Tally
from streamborn.storage.learner import Learner
from streamborn.storage.model_file import write_model
from streamborn.storage.state_folder import StateFolder


def position_key(role: str, connector: Source | Sink) -> str:
    """A position means something only to the plugin that gave it."""
    return f"{role}.{name_of(connector)}"


class Checkpointer:
    def __init__(
        self,
        job: Job,
        folder: StateFolder,
        learner: Learner,
        reader: Reader,
        writers: Mapping[str, Writer],
        tally: Tally,
    ) -> None:
        self._job, self._folder, self._learner = job, folder, learner
        self._reader, self._writers, self._tally = reader, writers, tally
        self._source_key = position_key("source", job.source)
        self._at_start = self._last = folder.last()
        self._read_at_last, self._time_of_last = 0, time.monotonic()

    def records_until_due(self) -> int:
        interval = self._job.state.checkpoint_documents
        return interval - (self._tally.read - self._read_at_last) % interval

    def take_if_due(self) -> None:
        settings = self._job.state
        if (
            self._tally.read - self._read_at_last >= settings.checkpoint_documents
            or time.monotonic() - self._time_of_last >= settings.checkpoint_seconds
        ):
            self.take_if_anything_new()

    def take_if_anything_new(self) -> None:
        # Until one record has been accepted, the settings may well be wrong. Staying at the start
        # lets a corrected job read those records again.
        if self._tally.read > self._read_at_last and self._at_start.accepted + self._tally.accepted:
            self.take()

    def take(self, model_is_new: bool = False) -> None:
        """A crash before step 3 leaves the last checkpoint current, and one after it this one."""
        last, learning = self._last, self._job.learning.enabled
        learned = self._at_start.learned + (self._tally.labelled if learning else 0)

        # 1. Make the output durable.
        positions = {key: writer.flush() for key, writer in self._writers.items()}
        # Sources of other types keep their place, in case the job goes back to one.
        positions |= {key: at for key, at in last.positions.items() if key.startswith("source.")}
        position = positions[self._source_key] = self._reader.position()

        # 2. Write the next model file, if there is anything new to put in it.
        number = last.model_number
        if model_is_new or learned > last.learned:
            number += 1
            self._write_model(number, last.positions.get(self._source_key), position)

        # 3. Make both current.
        self._last = last._replace(
            model_number=number,
            accepted=self._at_start.accepted + self._tally.accepted,
            learned=learned,
            settings=last.settings if last.learned else self._job.remembered(last.settings),
            positions=positions,
        )
        self._folder.commit(self._last)

        # 4. Tidy up.
        self._reader.commit(position)
        self._folder.prune(number)
        self._read_at_last, self._time_of_last = self._tally.read, time.monotonic()

    def _write_model(self, number: int, start: Any, end: Any) -> None:
        if self._tally.read:
            self._learner.note_range(name_of(self._job.source), start, end, self._last.learned > 0)
        path = self._folder.model_path(number)
        try:
            write_model(path, self._learner)
        except OSError as error:
            raise StreambornError(f"cannot write {path}: {error.strerror}") from None
