"""When a job saves its state, and the one order in which it does so."""

import time
from typing import Any

from streamborn._errors import StreambornError
from streamborn.plugins import Reader
from streamborn.plugins.registry import name_of
from streamborn.runtime.job import Job, position_key
from streamborn.runtime.outputs import Outputs
from streamborn.runtime.status import Status
from streamborn.storage.learner import Learner
from streamborn.storage.model_file import write_model
from streamborn.storage.state_folder import StateFolder


class Checkpointer:
    def __init__(
        self,
        job: Job,
        folder: StateFolder,
        learner: Learner,
        reader: Reader,
        outputs: Outputs,
        status: Status,
    ) -> None:
        self._job, self._folder, self._learner = job, folder, learner
        self._reader, self._outputs, self._status = reader, outputs, status
        self._tally = status.tally
        self._source_key = position_key("source", job.source)
        self._at_start = self._last = folder.last()
        self.model_has_changed = False  # other than by learning a record

    def records_until_due(self) -> int:
        interval = self._job.state.checkpoint_documents
        return interval - self._status.unsaved % interval

    def is_due(self) -> bool:
        settings = self._job.state
        return (
            self._status.unsaved >= settings.checkpoint_documents
            or time.monotonic() - self._status.checkpoint_time >= settings.checkpoint_seconds
        )

    def take_if_anything_new(self) -> None:
        position = self._last.positions.get(self._source_key)
        is_idle = not (self._status.unsaved or self.model_has_changed)
        if is_idle and self._reader.position() == position:
            self._status.checkpoint_time = time.monotonic()
        # Until one record has been accepted, the settings may well be wrong. Staying at the start
        # lets a corrected job read those records again.
        elif self._at_start.accepted + self._tally.accepted or not self._tally.rejected:
            self.take()

    def take(self) -> None:
        """A crash before step 3 leaves the last checkpoint current, and one after it this one."""
        started, last, learning = time.monotonic(), self._last, self._job.learning.enabled
        learned = self._at_start.learned + (self._tally.labelled if learning else 0)

        # 1. Make the output durable.
        positions = self._outputs.flush()
        # Sources of other types keep their place, in case the job goes back to one.
        positions |= {key: at for key, at in last.positions.items() if key.startswith("source.")}
        position = positions[self._source_key] = self._reader.position()

        # 2. Write the next model file, if there is anything new to put in it.
        self._status.is_saving = True
        number = last.model_number
        if self.model_has_changed or learned > last.learned:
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
        self.model_has_changed = False
        self._status.note_checkpoint(started, self._folder.model_path(number).stat().st_size)

        # 4. Tidy up.
        self._reader.commit(position)
        self._folder.prune(number)

    def _write_model(self, number: int, start: Any, end: Any) -> None:
        if self._tally.read:
            self._learner.note_range(name_of(self._job.source), start, end, self._last.learned > 0)
        path = self._folder.model_path(number)
        try:
            write_model(path, self._learner)
        except OSError as error:
            raise StreambornError(f"cannot write {path}: {error.strerror}") from None
