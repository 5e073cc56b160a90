"""What a Dask worker does with one piece of the source. It may be asked to do so twice."""

import logging
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from streamborn.documents.document import Outcome, Reject
from streamborn.documents.fields import Fields
from streamborn.documents.parser import Parser
from streamborn.learning.classifier import Classifier
from streamborn.learning.processor import ModelProcessor, Processor
from streamborn.learning.stats import RunStats
from streamborn.plugins import Message, Model, Source, State
from streamborn.runtime.feeds import Feed
from streamborn.runtime.pipeline import Pipeline
from streamborn.runtime.stores.origins import NewInputs

_MOST_NOTICES = 100
_MOST_REJECT_BYTES = 8 << 20


class Assignment(NamedTuple):
    """What every worker is told."""

    source: Source
    fields: Fields
    model: Model
    forgotten: Collection[str]
    holds_rejects: bool


class Report(NamedTuple):
    """What a worker says of its piece."""

    stats: RunStats
    inputs: NewInputs
    rejects: list[Outcome] | None  # None if they were too many
    notices: list[tuple[int, str]]  # what the source has logged, with its level


def learn_piece(assignment: Assignment, piece: Any) -> tuple[State, Report]:
    classifier = Classifier(assignment.model, assignment.model.build())
    processor = ModelProcessor(classifier, predicts=False, forgotten=assignment.forgotten)
    inputs, outputs = NewInputs(), _RejectsInMemory()
    with _noting(assignment.source) as notices:
        for messages in read_piece(assignment, piece, processor, outputs.write):
            inputs.note(messages)
    return classifier.to_file().state, Report(processor.stats, inputs, outputs.rejects, notices)


def read_piece(
    assignment: Assignment, piece: Any, processor: Processor, write: Callable[..., None]
) -> Iterator[Sequence[Message]]:
    """Send a piece down a pipeline, and yield each batch afterwards."""
    source, fields, _, _, holds_rejects = assignment
    pipeline = Pipeline(Parser(fields), processor, write, holds_rejects=holds_rejects)
    for _ in pipeline.drain(feed := Feed(source.open_piece(piece), source.codec)):
        yield feed.last_batch
    pipeline.release_rejects()


@contextmanager
def _noting(source: Source) -> Iterator[list[tuple[int, str]]]:
    notices, thread = list[tuple[int, str]](), threading.get_ident()

    class Noter(logging.Handler):
        """Keeps what this thread logs."""

        def emit(self, record: logging.LogRecord) -> None:
            if record.thread == thread and len(notices) < _MOST_NOTICES:
                notices.append((record.levelno, record.getMessage()))

    logger = logging.getLogger(type(source).__module__.partition(".")[0])
    logger.setLevel(logging.INFO)
    logger.addHandler(noter := Noter())
    try:
        yield notices
    finally:
        logger.removeHandler(noter)


class _RejectsInMemory:
    """Keeps the rejects for the client to write, unless they grow too large."""

    def __init__(self) -> None:
        self.rejects: list[Outcome] | None = []
        self._bytes = 0

    def write(self, outcomes: Sequence[Outcome]) -> None:
        rejects = [each for each in outcomes if isinstance(each, Reject)]
        self._bytes += sum(500 + len(str(each.message.payload)) for each in rejects)
        if self.rejects is None or self._bytes > _MOST_REJECT_BYTES:
            self.rejects = None
        else:
            self.rejects += rejects
