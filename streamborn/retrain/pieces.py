"""What a Dask worker does with one piece of the source. It may be asked to do so twice."""

import logging
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from streamborn.answers.classifier import Classifier
from streamborn.answers.stats import RunStats
from streamborn.documents.document import Outcome, Reject
from streamborn.documents.fields import Fields
from streamborn.models.trained import TrainedModel
from streamborn.plugins import ClassRules, Message, Model, Source, State
from streamborn.runtime.diagnosis import HeldRejects, Write
from streamborn.runtime.pipeline import Pipeline
from streamborn.runtime.sources import Feed
from streamborn.runtime.stores.origins import NewInputs

_MOST_NOTICES = 100
_MOST_REJECT_BYTES = 8 << 20


class Assignment(NamedTuple):
    """What every worker is told."""

    source: Source
    fields: Fields
    plugin: Model
    rules: ClassRules  # of the whole model, which a part does not have
    feature_version: int
    forgotten: Collection[str]
    holds_rejects: bool


class Report(NamedTuple):
    """What a worker says of its piece."""

    stats: RunStats
    inputs: NewInputs
    rejects: list[Outcome] | None  # None if they were too many
    notices: list[tuple[int, str]]  # what the source has logged, with its level


def learn_piece(assignment: Assignment, piece: Any) -> tuple[State, Report]:
    model = TrainedModel.new(assignment.plugin)
    model.learner.use_feature_version(assignment.feature_version)
    classifier = Classifier(model, predicts=False, forgotten=assignment.forgotten)
    pipeline = Pipeline(assignment.fields, classifier, rules=assignment.rules)
    inputs = NewInputs()
    outputs = _RejectsInMemory()
    with _noting(assignment.source) as notices:
        for messages in read_piece(assignment, piece, pipeline, outputs.write):
            inputs.note(messages)
    return model.learner.dump(), Report(pipeline.stats, inputs, outputs.rejects, notices)


def read_piece(
    assignment: Assignment, piece: Any, pipeline: Pipeline, write: Write
) -> Iterator[Sequence[Message]]:
    """Send a piece down a pipeline, and yield each batch afterwards."""
    writer = HeldRejects(pipeline, write, assignment.holds_rejects)
    feed = Feed(assignment.source.open_piece(piece), assignment.source.codec)
    for _ in feed.drain(pipeline, writer.write):
        yield feed.last_batch
    writer.release()


@contextmanager
def _noting(source: Source) -> Iterator[list[tuple[int, str]]]:
    notices: list[tuple[int, str]] = []
    thread = threading.get_ident()

    class Noter(logging.Handler):
        """Keeps what this thread logs."""

        def emit(self, record: logging.LogRecord) -> None:
            if record.thread == thread and len(notices) < _MOST_NOTICES:
                notices.append((record.levelno, record.getMessage()))

    logger = logging.getLogger(type(source).__module__.partition(".")[0])
    logger.setLevel(logging.INFO)
    noter = Noter()
    logger.addHandler(noter)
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
