"""When a job saves its state, and the one order in which it does so."""

import logging
import time
from typing import Any

from streamborn._errors import StreambornError
from streamborn.plugins.registry import name_of
from streamborn.runtime.feeds import Feeds
from streamborn.runtime.job import Job, position_key
from streamborn.runtime.judge import Judge
from streamborn.runtime.outputs import Outputs
from streamborn.runtime.status import Status
from streamborn.storage.learner import Learner, shared_records
from streamborn.storage.model_file import write_model
from streamborn.storage.state_folder import StateFolder

_log = logging.getLogger(__name__)


class Checkpointer:
    def __init__(
        self,
        job: Job,
        folder: StateFolder,
        learner: Learner,
        feeds: Feeds,
        outputs: Outputs,
        judge: Judge,
        status: Status,
    ) -> None:
        self._job, self._folder, self._learner = job, folder, learner
        self._feeds, self._outputs, self._status = feeds, outputs, status
        self._judge, self._tally = judge, judge.tally
        self._at_start = self._last = folder.last()
        self.model_has_changed = False  # other than by learning a record

    def learned(self) -> int:
        """Count the labels that the job has learned in its whole life."""
        in_this_run = self._tally.labelled + self._tally.corrected
        return self._at_start.learned + self._job.learning.enabled * in_this_run

    def has_only_rejected_labels(self) -> bool:
        """If so, that source stays at its start, for a corrected job to read again."""
        return self._tally.rejected_labels > 0 and not self._has_labels()

    def _has_labels(self) -> bool:
        return bool(self._tally.labels or self._at_start.settings.get("has_labels"))

    def take_if_anything_new(self) -> None:
        is_idle = not (self._status.unsaved or self.model_has_changed or self._folder.has_changes())
        if is_idle and self._feeds.positions().items() <= self._last.positions.items():
            self._status.checkpoint_time = time.monotonic()
        # Until one record has been accepted, the settings may well be wrong. Staying at the start
        # lets a corrected job read those records again.
        elif self._at_start.accepted + self._tally.accepted or not self._tally.rejected:
            self.take()

    def take(self) -> None:
        """A crash before step 3 leaves the last checkpoint current, and one after it this one."""
        started, last, learned = time.monotonic(), self._last, self.learned()

        # 1. Make the output durable.
        positions = self._outputs.flush()
        # Sources of other types keep their place, in case the job goes back to one.
        positions |= last.source_positions()
        reached = self._feeds.positions()
        if self._job.labels and self.has_only_rejected_labels():
            del reached[position_key("labels", self._job.labels)]
        positions |= reached

        # 2. Write the next model file, if there is anything new to put in it.
        self._status.is_saving = True
        number = last.model_number
        if self.model_has_changed or learned > last.learned:
            number += 1
            source = position_key("source", self._job.source)
            self._write_model(number, last.positions.get(source), positions[source])

        # 3. Make both current.
        self._last = last._replace(
            model_number=number,
            accepted=self._at_start.accepted + self._tally.accepted,
            learned=learned,
            settings=self._job.settings_after(last, self._has_labels()),
            positions=positions,
            judge=last.judge | self._judge.state(),
        )
        self._folder.commit(self._last)
        self.model_has_changed = False
        self._status.note_checkpoint(started, self._folder.model_path(number).stat().st_size)

        # 4. Tidy up.
        self._feeds.commit(positions)
        self._folder.prune(number)

    def _write_model(self, number: int, start: Any, end: Any) -> None:
        if self._tally.read and self._job.learning.enabled:
            self._learner.note_range(name_of(self._job.source), start, end, self._last.learned > 0)
            if not self._last.learned:
                self._warn_of_repeats()
        path = self._folder.model_path(number)
        try:
            write_model(path, self._learner)
        except OSError as error:
            raise StreambornError(f"cannot write {path}: {error.strerror}") from None

    def _warn_of_repeats(self) -> None:
        """Every record is owed a prediction, so those that the first model knew are not skipped."""
        ranges = self._learner.ranges
        if shared := shared_records(ranges[:-1], ranges[-1:]):
            _log.warning(
                "The model from learning.start_from had already learned %s, so it counts them "
                "twice. `streamborn retrain`, in a new state folder, skips what it knows.",
                shared,
            )
