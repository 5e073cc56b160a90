"""Runs a job from its last checkpoint until its source ends or it is asked to stop."""

import logging
import threading
import time
from contextlib import ExitStack, closing

from streamborn._errors import SourceError
from streamborn.runtime.checkpoints import Checkpointer
from streamborn.runtime.job import Job, position_key
from streamborn.runtime.outputs import Outputs, refuse_loops
from streamborn.runtime.pipeline import BATCH_RECORDS, READ_TIMEOUT, Pipeline, predicting
from streamborn.runtime.resume import resume_model
from streamborn.runtime.status import Status
from streamborn.runtime.tally import Watcher
from streamborn.storage.state_folder import StateFolder

FLUSH_SECONDS = 4.0  # how long a job that must stop waits for its sinks

_log = logging.getLogger(__name__)


def run_job(job: Job, watch: Watcher, stop: threading.Event, status: Status) -> None:
    folder = StateFolder(job.state.path.expanduser())
    with folder.locked(), ExitStack() as opened:
        if job.metrics:
            from streamborn.runtime.monitor import monitored

            opened.enter_context(monitored(job.metrics, status, job.learning.enabled))
        _Run(job, folder, status, opened).until_done(watch, stop)


class _Run:
    def __init__(self, job: Job, folder: StateFolder, status: Status, opened: ExitStack) -> None:
        self._job, self._status, last = job, status, folder.last()
        learner, model_is_new = resume_model(job, folder, last)
        self._learner = learner
        self._outputs = outputs = Outputs(job, last.positions, opened)
        refuse_loops(job)  # only now does a glob find the sinks' files
        position = last.positions.get(position_key("source", job.source))
        self._reader = opened.enter_context(closing(job.source.open(position)))

        step = predicting(learner, learn=job.learning.enabled)
        self._pipeline = Pipeline(
            job.fields, step, outputs.predictions, outputs.rejects, last.accepted > 0
        )
        status.tally = self._pipeline.tally
        self._checkpoints = Checkpointer(job, folder, learner, self._reader, outputs, status)
        self._checkpoints.model_has_changed = model_is_new
        self._checkpoints.take()  # so that a crash never cuts what the sinks held
        status.connectors = {"source": self._reader, **outputs.writers}

    def until_done(self, watch: Watcher, stop: threading.Event) -> None:
        try:
            while not stop.is_set() and self._step():
                watch(self._pipeline.tally, self._reader.progress())
        except SourceError:
            self._last_checkpoint()
            raise
        while not (stop.is_set() or self._sinks_are_ready(to_flush=True)):
            pass  # with the source at its end, only a request to stop is a reason to hurry
        self._last_checkpoint()
        if not stop.is_set():
            self._pipeline.check_something_was_accepted()
        self._pipeline.warn_of_unseen_fields(with_label=self._job.learning.enabled)

    def _step(self) -> bool:
        """Handle a batch, or wait a moment for one or for a sink. Return False at the end."""
        is_due = self._checkpoints.is_due()
        if not self._sinks_are_ready(to_flush=is_due):
            return True
        if is_due:
            self._checkpoints.take_if_anything_new()
        limit = min(BATCH_RECORDS, self._checkpoints.records_until_due())
        if (messages := self._reader.read(limit, READ_TIMEOUT)) is None:
            return False
        started, learner = time.monotonic(), self._learner
        if self._job.learning.enabled and learner.model.tick(learner.estimator):
            self._checkpoints.model_has_changed = True
        self._pipeline.handle(messages, self._job.source.codec)
        self._status.note_latency(time.monotonic() - started, len(messages))
        return True

    def _sinks_are_ready(self, to_flush: bool) -> bool:
        self._status.heartbeat, self._status.lag = time.monotonic(), self._reader.lag()
        is_ready = self._outputs.ready(READ_TIMEOUT, to_flush)
        since = self._status.waiting_for_sinks_since or self._status.heartbeat
        self._status.waiting_for_sinks_since = None if is_ready else since
        return is_ready

    def _last_checkpoint(self) -> None:
        # A sink that has long been holding the job back gets no second wait.
        deadline = (self._status.waiting_for_sinks_since or time.monotonic()) + FLUSH_SECONDS
        while not self._sinks_are_ready(to_flush=True):
            if time.monotonic() >= deadline:
                _log.warning("A sink could not deliver its output in time for a checkpoint.")
                return
        self._checkpoints.take_if_anything_new()
