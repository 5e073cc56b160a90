"""Moves records from a job's sources into its pipeline."""

import time

from streamborn.runtime.feeds import Feeds
from streamborn.runtime.job import Job
from streamborn.runtime.joining import Joiner
from streamborn.runtime.pipeline import Pipeline
from streamborn.runtime.status import Status


class Turns:
    def __init__(
        self, job: Job, feeds: Feeds, pipeline: Pipeline, joiner: Joiner | None, status: Status
    ) -> None:
        self._job, self._feeds, self._pipeline = job, feeds, pipeline
        self._joiner, self._status = joiner, status

    def take(self) -> None:
        """Handle a batch from each source that need not wait for the other."""
        feeds, labels, limit = (
            self._feeds,
            self._job.labels,
            self._status.batch_limit(self._job.state),
        )
        if not (joiner := self._joiner):
            self._handle_documents(limit)
            return
        pacing = joiner.pacing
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
        started = time.monotonic()
        self._pipeline.handle(messages, self._job.source.codec)
        self._status.note_latency(time.monotonic() - started, len(messages))
        return len(messages)
