"""Moves records from a job's sources into its pipeline."""

import time
from collections.abc import Sequence

from streamborn.plugins import Message
from streamborn.runtime.compiled import SubmitStep
from streamborn.runtime.feeds import Feeds
from streamborn.runtime.job import Job
from streamborn.runtime.joining import Joiner
from streamborn.runtime.pipeline import PendingBatch, Pipeline
from streamborn.runtime.status import Status

_LEAST_FOR_HELPER = 64  # records in a batch; fewer are answered at once


class Turns:
    """Gives each source its turn.

    With `submit`, the model works on one batch of a backlog while this thread writes the
    last and reads the next. Call `finish` before anything that relies on the sources' positions.
    """

    def __init__(
        self,
        job: Job,
        feeds: Feeds,
        pipeline: Pipeline,
        joiner: Joiner | None,
        status: Status,
        submit: SubmitStep | None = None,
    ) -> None:
        self._job, self._feeds, self._pipeline = job, feeds, pipeline
        self._joiner, self._status, self._submit = joiner, status, submit
        self._under_way: tuple[Sequence[Message], PendingBatch, float] | None = None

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

    def finish(self) -> None:
        """Write the lines of the batch that is under way, if one is."""
        if self._under_way:
            (messages, pending, read_at), self._under_way = self._under_way, None
            self._pipeline.handle(messages, self._job.source.codec, pending)
            self._status.note_latency(time.monotonic() - read_at, len(messages))
            self._status.under_way = 0

    def _handle_documents(self, limit: int) -> int:
        messages = self._feeds.read("source", limit, may_wait=not self._under_way)
        # With a batch under way the read did not wait, so getting nothing is no sign of idleness.
        if "source" not in self._feeds.live or (self._under_way and not messages):
            self.finish()
            return 0
        read_at = time.monotonic()
        submit = self._submit if len(messages) >= _LEAST_FOR_HELPER else None
        pending = self._pipeline.begin(messages, self._job.source.codec, submit)
        self.finish()
        self._under_way, self._status.under_way = (messages, pending, read_at), len(messages)
        if not submit:
            self.finish()
        return len(messages)
