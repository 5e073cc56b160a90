"""The one loop and the one checkpoint order, for a single job, a replica and a retraining."""

import logging
import math
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from typing import Any

from streamborn._errors import SourceError
from streamborn.documents.document import Document, Outcome
from streamborn.documents.parser import LabelParser, Parser
from streamborn.learning.classifier import Classifier
from streamborn.learning.joining import JoiningProcessor
from streamborn.learning.overview import note_history
from streamborn.learning.stats import Watcher
from streamborn.plugins import Message
from streamborn.runtime.checkpoints import Checkpointer
from streamborn.runtime.feeds import BATCH_RECORDS, READ_TIMEOUT, Feed
from streamborn.runtime.inbox import Inbox
from streamborn.runtime.outputs import JobSinks
from streamborn.runtime.overlap import Overlap
from streamborn.runtime.pipeline import Pipeline
from streamborn.runtime.scheduler import JoinBackpressure, SourceScheduler
from streamborn.runtime.status import Status
from streamborn.runtime.stores.base import Store
from streamborn.settings.job import position_key
from streamborn.storage.journal import Journal

_FLUSH_SECONDS = 4.0  # how long a job that must stop waits for its sinks
_READ_AHEAD_SECONDS = 2.0  # and how long it goes on with what a pipe has given it
_SHORT_BATCH, _ATTENTIVE_SECONDS = 256, 5.0  # while requests come, so that none waits long
_log = logging.getLogger(__name__)


class Loop:
    """Moves batches from a job's sources to its sinks, and has its store save the state."""

    def __init__(
        self, store: Store, status: Status, opened: ExitStack, journal: Journal | None = None
    ) -> None:
        job, processor = store.job, store.processor
        self._store, self._status, self.journal = store, status, journal
        self._asked_at = -math.inf  # when the last request came over HTTP
        self._stuck: str | None = None
        status.journal = journal
        status.stats, status.threshold = processor.stats, processor.scorer.policy.overall
        processor.details.blanks(job.fields)  # refuses a kept field before any sink is opened
        multi_label = processor.classifier.multi_label
        self.sinks = sinks = JobSinks(job, store.predicts, store.positions, opened)
        self._feeds = {
            role: Feed(opened.enter_context(closing(store.open(role))), each.codec, self._note_read)
            for role, each in job.sources().items()
        }
        self._keys = {role: position_key(role, each) for role, each in job.sources().items()}
        self.inbox = Inbox([each.reader for each in self._feeds.values()], opened)

        self._overlap = Overlap(processor, store.may_overlap, opened)
        self.pipeline = Pipeline(
            Parser(job.fields, processor.learns, multi_label),
            processor,
            self._writer_for("source"),
            process=self._overlap.process,
            undo_half_written=self._undo_half_written,
            recognizer=store.recognizer,
            holds_rejects=not (job.rejects or store.has_accepted),
        )
        self._pipelines, backpressure = {"source": self.pipeline}, None
        if isinstance(processor, JoiningProcessor) and job.labels:
            parser = LabelParser(job.fields, True, multi_label)
            self._pipelines["labels"] = Pipeline(
                parser,
                processor,
                self._writer_for("labels"),
                process=processor.process_labels,
                undo_half_written=processor.undo_half_written_labels,
            )
            backpressure = JoinBackpressure(processor.ledger, job.learning.keep_documents)
        self._scheduler = SourceScheduler(self._feeds, backpressure)

        self._checkpointer = Checkpointer(
            store, sinks, journal, self.commit_sources, status, opened
        )
        if store.is_new_run and not (journal and journal.position()):  # else once that is replayed
            self.checkpoint()  # so that a crash never cuts what the sinks held before
        status.connectors = {role: each.reader for role, each in self._feeds.items()}
        status.connectors |= sinks.by_role

    def _writer_for(self, role: str) -> Callable[[Sequence[Outcome]], None]:
        can_be_read_again = self._feeds[role].reader.position() is not None
        return self.sinks.write if can_be_read_again else self.sinks.write_and_keep_rejects

    def run(self, watch: Watcher, stop: threading.Event) -> None:
        """Go on until every source has ended, or until asked to stop."""
        try:
            while self._has_sources() and not stop.is_set():
                self._turn()
                watch(self.pipeline.stats, self._progress())
            self._take_what_was_read_ahead()
        except SourceError:  # its position holds
            self._finish_batch()
            raise
        self._finish_batch()

    def _take_what_was_read_ahead(self) -> None:
        feeds = [each for each in self._feeds.values() if each.reader.stop_reading_ahead()]
        deadline = time.monotonic() + _READ_AHEAD_SECONDS
        while any(each.is_live for each in feeds):
            if time.monotonic() >= deadline:
                _log.warning("Stopping took too long, so what was read ahead from a pipe is lost.")
                return
            self._turn()

    def serve(self, watch: Watcher, stop: threading.Event) -> None:
        """Go on with no source, for the requests that come over HTTP."""
        while not stop.is_set():
            self._turn()
            watch(self.pipeline.stats, None)
            end = time.monotonic() + READ_TIMEOUT  # a whole turn costs as much as a request
            while (left := end - time.monotonic()) > 0:
                self.inbox.wait(left)
                self._answer_requests()

    def _has_sources(self) -> bool:
        return any(each.is_live for each in self._feeds.values())

    def _answer_requests(self) -> None:
        """No sink can hold these up, but the one that gets their unsure lines."""
        if self.inbox.has_commands(needs_flush=False):
            self._finish_batch()
            unsure = self.sinks.by_role.get("unsure")
            if not unsure or unsure.ready(READ_TIMEOUT, to_flush=False):
                self.inbox.run_commands(needs_flush=False)
            self._asked_at = time.monotonic()

    def _turn(self) -> None:
        self._answer_requests()
        self._checkpointer.finish(wait=False)
        if self.journal:
            self.journal.try_again()
        status, settings, processor = self._status, self._store.job.state, self._store.processor
        lags = [lag for each in self._feeds.values() if (lag := each.reader.lag()) is not None]
        status.lag = sum(lags) if lags else None
        is_due = status.is_checkpoint_due(settings)
        must_pause = (is_due or self.inbox.has_commands()) and self._has_handled_all()
        if must_pause or not self._has_handled_all():
            self._finish_batch()
        if not self._sinks_are_ready(to_flush=must_pause):
            return
        if must_pause:
            self._checkpointer.finish(wait=True)
            self.inbox.run_commands()
            if is_due:
                self._checkpoint_if_needed(may_go_on=True)
        if processor.learns and processor.classifier.tick():
            self._store.model_has_changed = True

        is_asked = time.monotonic() - self._asked_at < _ATTENTIVE_SECONDS
        limit = min(status.batch_limit(settings), _SHORT_BATCH if is_asked else BATCH_RECORDS)
        if self._store.job.http:
            note_history(processor.scorer)
        for role, timeout in self._scheduler.turns() if self._has_sources() else ():
            timeout = 0 if self._overlap.under_way else timeout
            self._pipelines[role].move(self._feeds[role], limit, timeout)
            status.note_written(but_for_last_read=bool(self._overlap.under_way))
        self._expire()

    def _expire(self) -> None:
        if isinstance(processor := self._store.processor, JoiningProcessor):
            # After a pause, a backlog may hold what came in good time.
            processor.expire(by_age=not self._scheduler.is_behind())

    def checkpoint(self, may_go_on: bool = False) -> None:
        self._checkpointer.take(self.source_positions(), may_go_on)

    def commit_sources(self, positions: dict[str, Any]) -> None:
        for role, feed in self._feeds.items():
            feed.reader.commit(positions[self._keys[role]])

    def source_positions(self) -> dict[str, Any]:
        return {self._keys[role]: feed.reader.position() for role, feed in self._feeds.items()}

    def take_last_checkpoint(self, stop: threading.Event | None) -> None:
        """Wait for the sinks until asked to stop, and then only a moment longer."""
        self._checkpointer.finish(wait=True)
        while stop and not (stop.is_set() or self._sinks_are_ready(to_flush=True)):
            pass
        # A sink that has long been holding the job back gets no second wait.
        deadline = (self._status.waiting_for_sinks_since or time.monotonic()) + _FLUSH_SECONDS
        while not self._sinks_are_ready(to_flush=True):
            if time.monotonic() >= deadline:
                _log.warning("A sink could not deliver its output in time for a checkpoint.")
                return
        if self._has_handled_all():
            self._checkpoint_if_needed()

    def swap(self, classifier: Classifier) -> None:
        """A command: answer with another model from now on."""
        self._store.swap(classifier)
        for each in self._pipelines.values():
            old, fields, multi_label = each.parser, self._store.job.fields, classifier.multi_label
            if (old.fields, old.multi_label) != (fields, multi_label):
                each.parser = type(old)(fields, old.learns, multi_label)
        self._status.threshold = self._store.processor.scorer.policy.overall

    def _checkpoint_if_needed(self, may_go_on: bool = False) -> None:
        self._expire()  # requests may have brought documents since the last turn
        self.sinks.expire_kept_rejects()
        if self._store.needs_saving(self.source_positions(), self._status):
            self.checkpoint(may_go_on)
            self.pipeline.processor.warn()
        elif not self._status.unsaved:
            self._status.checkpoint_time = time.monotonic()

    def _has_handled_all(self) -> bool:
        """No position may be saved that is past a message which waits to be decoded."""
        return not any(each.held for each in self._feeds.values())

    def _finish_batch(self) -> None:
        if self._overlap.under_way:
            self.pipeline.write(self._overlap.finish())
            self._status.note_written(but_for_last_read=False)

    def _undo_half_written(self, documents: Sequence[Document]) -> None:
        self._finish_batch()  # the helper thread may still have the model
        self._store.processor.undo_half_written(documents)
        self._store.model_has_changed = True

    def _sinks_are_ready(self, to_flush: bool) -> bool:
        status = self._status
        status.heartbeat, was_stuck = time.monotonic(), self._stuck
        self._stuck = status.trouble(is_stuck=True)
        if self._stuck and not was_stuck:
            _log.error("The job is stuck, and needs a restart. %s.", self._stuck)
        is_ready, since = self.sinks.ready(to_flush), status.waiting_for_sinks_since
        status.waiting_for_sinks_since = None if is_ready else since or status.heartbeat
        return is_ready

    def _note_read(self, messages: Sequence[Message]) -> None:
        self._status.note_read(len(messages))
        self._store.note_read(messages)

    def _progress(self) -> float | None:
        parts = [each.reader.progress() for each in self._feeds.values()]
        return None if None in parts else sum(filter(None, parts)) / len(parts)
