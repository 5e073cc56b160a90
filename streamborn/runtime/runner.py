"""Runs a job from its last checkpoint until its source ends or it is asked to stop."""

import threading
import time
from contextlib import ExitStack

from streamborn._errors import SourceError, StreambornError
from streamborn.runtime.checkpoints import Checkpointer
from streamborn.runtime.compiled import on_helper_thread, warm_up
from streamborn.runtime.feeds import Feeds
from streamborn.runtime.following import Following
from streamborn.runtime.forgetting import serve_requests
from streamborn.runtime.job import Job
from streamborn.runtime.joining import Joiner
from streamborn.runtime.outputs import Outputs
from streamborn.runtime.pipeline import READ_TIMEOUT
from streamborn.runtime.replica import Replica
from streamborn.runtime.resume import resume_judge, resume_model
from streamborn.runtime.status import Status
from streamborn.runtime.steps import predicting
from streamborn.runtime.tally import Watcher
from streamborn.runtime.turns import Turns
from streamborn.storage.requests import pending_requests
from streamborn.storage.state_folder import StateFolder


def run_job(job: Job, watch: Watcher, stop: threading.Event, status: Status) -> None:
    folder = StateFolder(job.state.path.expanduser())
    with ExitStack() as opened:
        if not job.state.replicas:
            opened.enter_context(folder.locked())
        if job.metrics:
            from streamborn.runtime.monitor import monitored

            opened.enter_context(monitored(job.metrics, status, job.learning.enabled))
        if job.state.replicas:
            Replica(job, status, opened).until_stopped(watch, stop)
        else:
            _Run(job, folder, status, opened).until_done(watch, stop)


class _Run:
    def __init__(self, job: Job, folder: StateFolder, status: Status, opened: ExitStack) -> None:
        self._job, self._folder, self._status, last = job, folder, status, folder.last()
        self._learner, model_is_new = resume_model(job, folder, last)
        judge = resume_judge(job, last)
        status.tally, status.threshold = judge.tally, judge.threshold
        self._following = Following(job, self._learner, judge, opened)
        model_is_new |= self._following.take_up()
        step = predicting(self._learner, job.learning.enabled, job.answers.explain)
        warm_up(self._learner)

        self._outputs = outputs = Outputs(job, last.positions, status, opened)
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
        route = self._joiner.documents if self._joiner else None
        self._pipeline = outputs.pipeline(
            job,
            step,
            judge,
            route=route,
            fields_are_proven=last.accepted > 0,
            known_labels=self._learner.labels(),
        )
        # A joiner decides what a batch teaches from the last one, a follower swaps its model, and
        # explanations are mostly Python.
        is_serial = self._joiner or job.learning.follow or job.answers.explain
        submit = None if is_serial else on_helper_thread(self._learner, step, opened)
        self._turns = Turns(job, self._feeds, self._pipeline, self._joiner, status, submit)
        status.connectors = {**self._feeds.readers, **outputs.writers}

    def until_done(self, watch: Watcher, stop: threading.Event) -> None:
        try:
            while not stop.is_set() and self._step():
                watch(self._pipeline.tally, self._feeds.progress())
        except SourceError:
            self._turns.finish()
            self._last_checkpoint()
            raise
        self._turns.finish()
        watch(self._pipeline.tally, self._feeds.progress())
        while not (stop.is_set() or self._outputs.ready(to_flush=True)):
            pass  # with the source at its end, only a request to stop is a reason to hurry
        self._last_checkpoint()
        if not stop.is_set():
            if self._checkpoints.has_only_rejected_labels():
                raise StreambornError("every record of [labels] was rejected; see the rejects")
            self._pipeline.check_something_was_accepted()
        self._pipeline.give_warnings(with_label=self._job.expects_inline_labels())

    def _step(self) -> bool:
        """Give each source a turn, or wait a moment for a sink. Return False at the end."""
        status, learner = self._status, self._learner
        is_asked, status.lag = self._is_asked_to_forget(), self._feeds.lag()
        is_due = is_asked or status.is_checkpoint_due(self._job.state)
        if not self._outputs.ready(to_flush=is_due and not status.under_way):
            return True
        if is_due and status.under_way:
            self._turns.finish()
            return True
        if is_asked:
            self._forget()
        elif is_due:
            self._checkpoints.take_if_anything_new()
            self._pipeline.spellings.warn()

        if self._following.take_up() or (
            self._job.learning.enabled and learner.model.tick(learner.estimator)
        ):
            self._checkpoints.model_has_changed = True
        self._turns.take()
        return bool(self._feeds.live)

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

    def _last_checkpoint(self) -> None:
        if self._outputs.ready_for_last_checkpoint():
            self._checkpoints.take_if_anything_new()
