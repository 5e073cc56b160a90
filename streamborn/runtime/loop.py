"""The one loop, for a single job, a replica and a retraining. Only its thread changes a model."""

import logging
import math
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing, nullcontext

from streamborn._errors import SourceError
from streamborn.answers.stats import Watcher
from streamborn.documents.stage import Stage
from streamborn.models.trained import TrainedModel
from streamborn.plugins import Message
from streamborn.runtime.checkpoints import Checkpointer
from streamborn.runtime.diagnosis import HeldRejects
from streamborn.runtime.inbox import Inbox, Needs
from streamborn.runtime.order import Rereader, read_step, whole_steps
from streamborn.runtime.overlap import Overlap
from streamborn.runtime.pipeline import Pipeline
from streamborn.runtime.requests import Requests
from streamborn.runtime.scheduler import JoinBackpressure, SourceScheduler
from streamborn.runtime.sinks import JobSinks
from streamborn.runtime.sources import KINDS, READ_TIMEOUT, Feed
from streamborn.runtime.status import Status
from streamborn.runtime.stores.base import Store
from streamborn.settings.job import position_key
from streamborn.state.checkpoint import Positions
from streamborn.state.journal import Journal
from streamborn.state.journal_steps import Expiry, Received

_FLUSH_SECONDS = 4.0  # how long a job that must stop waits for its sinks
_READ_AHEAD_SECONDS = 2.0  # and how long it goes on with what a pipe has given it
_SHORT_BATCH = 256  # while requests come, so that none waits long
_ATTENTIVE_SECONDS = 5.0  # after the last of them

_log = logging.getLogger(__name__)


class Loop:
    """Moves batches from a job's sources to its sinks, and has its store save the state."""

    def __init__(
        self, store: Store, status: Status, opened: ExitStack, journal: Journal | None = None
    ) -> None:
        job = store.job
        classifier = store.classifier
        self.store = store
        self._status = status
        self._journal = journal
        self._asked_at = -math.inf  # when the last request came over HTTP
        self._stuck: str | None = None
        status.journal = journal
        status.stats = classifier.stats
        status.threshold = classifier.scorer.policy.overall

        if store.teaching:
            store.teaching.on_round = self._beat
        stage: Stage = store.stage()
        if store.may_overlap and classifier.learner.wants_thread():
            stage = Overlap(classifier, opened)
        self.pipeline = Pipeline(job.fields, classifier, stage, recognizer=store.recognizer)

        classifier.details.blanks(job.fields)  # refuses a kept field before any sink is opened
        lines = classifier.line_format() if store.predicts else None
        self.sinks = JobSinks(job, lines, store.positions, opened)
        self._feeds: dict[str, Feed] = {}
        self._keys: dict[str, str] = {}
        self._writers: dict[str, HeldRejects] = {}
        self._journaled_roles: set[str] = set()
        for role in job.sources():
            self._open_source(role, opened)

        backpressure = None
        if store.joiner and job.labels:
            backpressure = JoinBackpressure(store.joiner.ledger, job.learning.keep_documents)
        self._scheduler = SourceScheduler(self._feeds, backpressure)
        self.inbox = Inbox([each.reader for each in self._feeds.values()], opened)
        self.requests = Requests(store, self.pipeline, self.sinks, journal, status)
        self._checkpointer = Checkpointer(
            store, self.sinks, journal, self.commit_sources, status, opened
        )
        # A first checkpoint keeps a crash from cutting what the sinks held before. If there is a
        # journal, `replay` takes it instead.
        if store.is_new_run and not (journal and journal.position()):
            self.checkpoint()
        status.connectors = {role: each.reader for role, each in self._feeds.items()}
        status.connectors |= self.sinks.by_role

    def _open_source(self, role: str, opened: ExitStack) -> None:
        store = self.store
        source = store.job.sources()[role]
        reader = opened.enter_context(closing(store.open(role)))
        self._feeds[role] = Feed(reader, source.codec, KINDS[role], self._note_read)
        self._keys[role] = position_key(role, source)
        can_be_read_again = reader.position() is not None
        write = self.sinks.write if can_be_read_again else self.sinks.write_and_keep_rejects
        may_be_misnamed = role == "source" and not (store.job.rejects or store.has_accepted)
        self._writers[role] = HeldRejects(self.pipeline, write, holds=may_be_misnamed)
        if store.joiner and not can_be_read_again:
            store.joiner.keeper.unrepeatable.add(KINDS[role])
        if can_be_read_again and store.takes_labels and store.job.http:
            self._journaled_roles.add(role)

    # Running

    def replay(self, stop: threading.Event) -> bool:
        """Take the journal's steps again. Return False if it is asked to stop before the end."""
        journal = self._journal
        if not (journal and journal.position()):
            return True
        roles = {KINDS[role]: role for role in self._feeds}
        rereaders = {role: Rereader(feed, stop.is_set) for role, feed in self._feeds.items()}
        teaching = self.store.teaching
        with teaching.without_calls() if teaching else nullcontext():
            for step in whole_steps(list(journal.steps_after(self.store.positions))):
                if isinstance(step, Received):
                    self.requests.repeat(step)
                elif isinstance(step, Expiry):
                    if self.store.joiner:
                        self.store.joiner.expiry.expire(step.before)
                elif step.kind in roles:
                    role = roles[step.kind]
                    self._send_patiently(role, rereaders[role].batch(step), stop)
                if stop.is_set():
                    return False
        for role, rereader in rereaders.items():
            self._send_patiently(role, rereader.rest(), stop)
        if not self._wait_for_sinks(stop, to_flush=True):
            return False
        self.checkpoint()
        for rereader in rereaders.values():
            if rereader.error:
                raise rereader.error
        return True

    def _send_patiently(
        self, role: str, messages: Sequence[Message], stop: threading.Event
    ) -> None:
        feed = self._feeds[role]
        while messages and self._wait_for_sinks(stop, to_flush=False):
            feed.send(messages, self.pipeline, self._writers[role].write)
            self._finish_batch()
            messages = feed.read(len(messages)) if feed.held else ()

    def run(self, watch: Watcher, stop: threading.Event) -> None:
        """Go on until every source has ended, or until asked to stop."""
        try:
            while self._has_sources() and not stop.is_set():
                self._turn()
                watch(self.pipeline.stats, self._progress())
            self._take_what_was_read_ahead()
        except SourceError:  # what was read before it is good, and may be saved
            self._finish_batch()
            raise
        self._finish_batch()

    def serve(self, watch: Watcher, stop: threading.Event) -> None:
        """Go on with no source, for the requests that come over HTTP."""
        while not stop.is_set():
            self._turn()
            watch(self.pipeline.stats, None)
            end = time.monotonic() + READ_TIMEOUT  # a whole turn costs as much as a request
            while time.monotonic() < end:
                self.inbox.wait(end - time.monotonic())
                self._answer_requests()

    def _take_what_was_read_ahead(self) -> None:
        feeds = [each for each in self._feeds.values() if each.reader.stop_reading_ahead()]
        deadline = time.monotonic() + _READ_AHEAD_SECONDS
        while any(each.is_live for each in feeds):
            if time.monotonic() >= deadline:
                _log.warning("Stopping took too long, so what was read ahead from a pipe is lost.")
                return
            self._turn()

    def _turn(self) -> None:
        """Answer the callers, run any command and checkpoint that is due, and read each source."""
        self._answer_requests()
        self._checkpointer.finish(wait=False)
        if self._journal:
            self._journal.try_again()
        lags = [each.reader.lag() for each in self._feeds.values()]
        known_lags = [lag for lag in lags if lag is not None]
        self._status.lag = sum(known_lags) if known_lags else None

        is_due = self._status.is_checkpoint_due(self.store.job.state)
        must_pause = is_due or self.inbox.has_tasks(Needs.DELIVERY)
        must_pause = must_pause and self._has_handled_all()
        if must_pause or not self._has_handled_all():
            self._finish_batch()
        if not self._sinks_are_ready(to_flush=must_pause):
            return
        if must_pause:
            self._checkpointer.finish(wait=True)
            self.inbox.run_tasks(Needs.DELIVERY)
            if is_due:
                self._checkpoint_if_needed(in_background=True)

        classifier = self.store.classifier
        if classifier.learns and classifier.learner.tick():
            classifier.model_has_changed = True
        if self._has_sources():
            limit = self._batch_limit()  # once, so that documents and labels keep in step
            for role, timeout in self._scheduler.turns():
                self._move_batch(role, limit, timeout)
        self._expire()

    def _batch_limit(self) -> int:
        until_checkpoint = self._status.until_checkpoint(self.store.job.state)
        limit = min(self.pipeline.batch_limit(), until_checkpoint)
        has_callers = time.monotonic() - self._asked_at < _ATTENTIVE_SECONDS
        return min(limit, _SHORT_BATCH) if has_callers else limit

    def _move_batch(self, role: str, limit: int, timeout: float) -> None:
        feed = self._feeds[role]
        messages = feed.read(limit, 0 if self.pipeline.is_busy else timeout)
        feed.send(messages, self.pipeline, self._writers[role].write)
        self._status.note_written(but_for_last_read=self.pipeline.is_busy)
        if self._journal and role in self._journaled_roles and messages and not feed.held:
            self._journal.note(read_step(feed.kind, messages))

    def _answer_requests(self) -> None:
        """Requests wait for no sink except `[unsure]`, which gets lines from them."""
        if not self.inbox.has_tasks(Needs.NOTHING):
            return
        self._finish_batch()
        unsure = self.sinks.by_role.get("unsure")
        if not unsure or unsure.ready(READ_TIMEOUT, to_flush=False):
            self.inbox.run_tasks(Needs.NOTHING)
        self._asked_at = time.monotonic()

    def _expire(self) -> None:
        joiner = self.store.joiner
        if not joiner:
            return
        # After a pause, a backlog may hold what came in good time.
        before = 0 if self._scheduler.is_behind() else joiner.retention.oldest_time()
        if joiner.expiry.expire(before) and self._journal and self.store.job.http:
            self._journal.note(Expiry(before))

    def _finish_batch(self) -> None:
        if self.pipeline.is_busy:
            self._writers["source"].write(self.pipeline.finish())
            self._status.note_written(but_for_last_read=False)

    def release_rejects(self) -> None:
        self._writers["source"].release()

    def swap(self, model: TrainedModel) -> None:
        """Answer with another model from now on, or with one that a command has changed."""
        store = self.store
        store.swap(model)
        self.pipeline.use_fields(store.job.fields)
        self.sinks.lines = store.classifier.line_format()
        self._status.threshold = store.classifier.scorer.policy.overall

    # Checkpoints

    def checkpoint(self, in_background: bool = False) -> None:
        self._checkpointer.take(self.source_positions(), in_background)

    def save_now(self) -> None:
        """For a command, which runs once all output has been delivered."""
        self._checkpointer.finish(wait=True)
        self._checkpoint_if_needed()

    def take_last_checkpoint(self, stop: threading.Event | None) -> None:
        """Wait for the sinks until asked to stop, and then only a moment longer."""
        self._checkpointer.finish(wait=True)
        if stop:
            self._wait_for_sinks(stop, to_flush=True)
        # A sink that has long been holding the job back gets no second wait.
        deadline = (self._status.waiting_for_sinks_since or time.monotonic()) + _FLUSH_SECONDS
        while not self._sinks_are_ready(to_flush=True):
            if time.monotonic() >= deadline:
                _log.warning("A sink could not deliver its output in time for a checkpoint.")
                return
        if self._has_handled_all():
            self._checkpoint_if_needed()

    def _checkpoint_if_needed(self, in_background: bool = False) -> None:
        self._expire()  # requests may have brought documents since the last turn
        self.sinks.expire_kept_rejects()
        if self.store.needs_saving(self.source_positions(), self._status):
            self.checkpoint(in_background)
            self.pipeline.warn()
        elif not self._status.unsaved:
            self._status.checkpoint_time = time.monotonic()

    def commit_sources(self, positions: Positions) -> None:
        for role, feed in self._feeds.items():
            feed.reader.commit(positions[self._keys[role]])

    def source_positions(self) -> Positions:
        return {self._keys[role]: feed.reader.position() for role, feed in self._feeds.items()}

    # Sources and sinks

    def _has_sources(self) -> bool:
        return any(each.is_live for each in self._feeds.values())

    def _has_handled_all(self) -> bool:
        """No position may be saved that is past a message which waits to be decoded."""
        return not any(each.held for each in self._feeds.values())

    def _wait_for_sinks(self, stop: threading.Event, to_flush: bool) -> bool:
        """Return False if it is asked to stop first."""
        while not stop.is_set():
            if self._sinks_are_ready(to_flush):
                return True
        return False

    def _sinks_are_ready(self, to_flush: bool) -> bool:
        status = self._status
        self._beat()
        stuck = status.trouble(is_stuck=True)
        if stuck and not self._stuck:
            _log.error("The job is stuck, and needs a restart. %s.", stuck)
        self._stuck = stuck
        is_ready = self.sinks.ready(to_flush)
        if is_ready:
            status.waiting_for_sinks_since = None
        elif status.waiting_for_sinks_since is None:
            status.waiting_for_sinks_since = status.heartbeat
        return is_ready

    def _beat(self) -> None:
        self._status.heartbeat = time.monotonic()

    def _note_read(self, messages: Sequence[Message]) -> None:
        self._status.note_read(len(messages))
        self.store.note_read(messages)

    def _progress(self) -> float | None:
        parts = [each.reader.progress() for each in self._feeds.values()]
        return None if None in parts else sum(filter(None, parts)) / len(parts)
