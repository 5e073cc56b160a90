"""Gives each record of a request its line. It runs on the loop's thread."""

from collections.abc import Sequence
from itertools import groupby, islice
from typing import NamedTuple

from streamborn.documents.document import Document, Effect, Kind, Outcome, Reject, Result
from streamborn.documents.output import Line, LineFormat, reject_fields
from streamborn.plugins import Message
from streamborn.runtime.loop import Loop
from streamborn.serve.review.queue import ReviewQueue

_SLICES_IN_A_BATCH = 4


class Slice(NamedTuple):
    """The records of one call, or some of them. Each has its place in the call as its number."""

    kind: Kind
    messages: Sequence[Message]


class RequestHandler:
    """The server's way into a running job."""

    def __init__(self, loop: Loop) -> None:
        self.loop = loop
        self.store = loop.store
        self.slice_size = self._slice_size()
        self.queue = None
        if self.store.joiner and self.store.takes_labels:
            self.queue = ReviewQueue(self.store.joiner, self._suggest)

    def handle(self, slices: Sequence[Slice]) -> tuple[list[list[Line]], str | None]:
        """Also say why the labels among them may not outlive a kill, if they may not."""
        line_format = self.store.classifier.line_format()
        answers = []
        for kind, group in groupby(slices, lambda each: each.kind):
            run = list(group)
            messages = [message for each in run for message in each.messages]
            parsed = self.loop.requests.parse(messages, kind)
            if self.queue and kind is Kind.POSTED_LABEL:
                parsed = self.queue.marked(parsed)
            outcomes = self.loop.requests.process(parsed, kind)
            lines = (self._line(each, line_format) for each in outcomes)
            answers += [list(islice(lines, len(each.messages))) for each in run]
        self.slice_size = self._slice_size()  # a followed model may have another
        return answers, self.loop.requests.save()

    def _line(self, outcome: Outcome, line_format: LineFormat) -> Line:
        if isinstance(outcome, Result):
            return line_format.line(outcome)
        if isinstance(outcome, Reject):
            index = outcome.message.number
            return {"error": outcome.reason, "index": index, **reject_fields(outcome)}
        label = outcome.document
        if outcome.effect in (Effect.UNDONE, Effect.NOTHING_TO_UNDO):
            return {"id": str(label.id), "was_labelled": outcome.effect is Effect.UNDONE}
        named = line_format.label_field(label.label)
        return {"id": label.id, **named, "status": outcome.effect.value}

    def _slice_size(self) -> int:
        """Say how many records it takes at a time. Other callers wait for one slice at most."""
        teacher = self.store.job.teacher
        least = teacher.calls_at_once if teacher else 1
        return max(self.loop.pipeline.batch_limit() // _SLICES_IN_A_BATCH, least)

    def _suggest(self, documents: Sequence[Document]) -> list[Outcome]:
        return self.loop.requests.process(list(documents), Kind.TRIAL)
