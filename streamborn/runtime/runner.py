"""Runs a job from its last checkpoint until its source ends or it is asked to stop."""

import logging
import threading
import time
from contextlib import ExitStack

from streamborn._errors import SourceError, StreambornError
from streamborn.runtime.checkpoints import Checkpointer
from streamborn.runtime.feeds import Feeds
from streamborn.runtime.forgetting import serve_requests
from streamborn.runtime.job import Job
from streamborn.runtime.joining import Joiner
from streamborn.runtime.outputs import Outputs, refuse_loops
from streamborn.runtime.pipeline import BATCH_RECORDS, READ_TIMEOUT, Pipeline
from streamborn.runtime.resume import resume_judge, resume_model
from streamborn.runtime.status import Status
from streamborn.runtime.steps import predicting
from streamborn.runtime.tally import Watcher
from streamborn.storage.requests import pending_requests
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
        self._job, self._folder, self._status, last = job, folder, status, folder.last()
        self._learner, model_is_new = resume_model(job, folder, last)
        step = predicting(self._learner, job.learning.enabled, job.answers.explain)
        judge = resume_judge(job, last)
        status.tally, status.threshold = judge.tally, judge.threshold

        self._outputs = outputs = Outputs(job, last.positions, opened)
        refuse_loops(job)  # only now does a glob find the sinks' files
        self._feeds = Feeds(job, last.positions, opened)
        self._checkpoints = Checkpointer(
            job, folder, self._learner, self._feeds, outputs, judge, status
        )
        self._checkpoints.model_has_changed = model_is_new
        self._checkpoints.take()  # so that a crash never cuts what the sinks held

        self._joiner, self._next_look = None, 0.0
        if job.keeps_documents() or folder.has_ledger():
            ledger = opened.enter_context(folder.ledger())
            self._joiner = Joiner(job, self._learner, ledger, judge, self._checkpoints.learned)
        self._pipeline = Pipeline(
            job.fields,
            step,
            outputs.predictions,
            outputs.rejects,
            unsure=outputs.unsure,
            judge=judge,
            route=self._joiner.documents if self._joiner else None,
            fields_are_proven=last.accepted > 0,
        )
        status.connectors = {**self._feeds.readers, **outputs.writers}

    def until_done(self, watch: Watcher, stop: threading.Event) -> None:
        try:
            while not stop.is_set() and self._step():
                watch(self._pipeline.tally, self._feeds.progress())
        except SourceError:
            self._last_checkpoint()
            raise
        while not (stop.is_set() or self._sinks_are_ready(to_flush=True)):
            pass  # with the source at its end, only a request to stop is a reason to hurry
        self._last_checkpoint()
        if not stop.is_set():
            if self._checkpoints.has_only_rejected_labels():
                raise StreambornError("every record of [labels] was rejected; see the rejects")
            self._pipeline.check_something_was_accepted()
        self._pipeline.warn_of_unseen_fields(with_label=self._job.expects_inline_labels())

    def _step(self) -> bool:
        """Give each source a turn, or wait a moment for a sink. Return False at the end."""
        is_asked = self._is_asked_to_forget()
        is_due = is_asked or self._checkpoints.is_due()
        if not self._sinks_are_ready(to_flush=is_due):
            return True
        if is_asked:
            self._forget()
        elif is_due:
            self._checkpoints.take_if_anything_new()

        limit = min(BATCH_RECORDS, self._checkpoints.records_until_due())
        if self._joiner:
            self._take_turns(self._joiner, limit)
        else:
            self._handle_documents(limit)
        return bool(self._feeds.live)

    def _take_turns(self, joiner: Joiner, limit: int) -> None:
        feeds, labels, pacing = self._feeds, self._job.labels, joiner.pacing
        if "source" in feeds.live and not pacing.documents_must_wait():
            pacing.after_documents(self._handle_documents(limit))
        if (
            labels
            and "labels" in feeds.live
            and not ("source" in feeds.busy and pacing.labels_must_wait())
        ):
            messages = feeds.read("labels", limit)
            self._pipeline.handle_labels(messages, labels.codec, joiner)
            pacing.after_labels(len(messages))
        # After a pause, a backlog may hold what came in good time.
        joiner.expire(by_age=not (labels and feeds.is_behind()))

    def _handle_documents(self, limit: int) -> int:
        messages = self._feeds.read("source", limit)
        if "source" not in self._feeds.live:
            return 0
        started, learner = time.monotonic(), self._learner
        if self._job.learning.enabled and learner.model.tick(learner.estimator):
            self._checkpoints.model_has_changed = True
        self._pipeline.handle(messages, self._job.source.codec)
        self._status.note_latency(time.monotonic() - started, len(messages))
        return len(messages)

    def _is_asked_to_forget(self) -> bool:
        if time.monotonic() < self._next_look:
            return False
        if not (is_asked := bool(pending_requests(self._folder.path))):
            self._next_look = time.monotonic() + READ_TIMEOUT
        return is_asked

    def _forget(self) -> None:
        def checkpoint() -> None:
            self._checkpoints.model_has_changed = True
            self._checkpoints.take()

        ledger = self._joiner.ledger if self._joiner else None
        serve_requests(self._folder, self._learner, ledger, self._checkpoints.learned(), checkpoint)

    def _sinks_are_ready(self, to_flush: bool) -> bool:
        self._status.heartbeat, self._status.lag = time.monotonic(), self._feeds.lag()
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
