"""What a Dask worker does with one piece of the source. It may be asked to do so twice."""

import logging
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from streamborn.plugins import Message, Model, Source, State, Writer
from streamborn.retrain.inputs import NewInputs
from streamborn.retrain.lessons import without
from streamborn.runtime.pipeline import Pipeline, batches_of
from streamborn.runtime.records import Fields
from streamborn.runtime.steps import learning
from streamborn.runtime.tally import Tally
from streamborn.storage.learner import Learner

_MOST_NOTICES = 100
_MOST_REJECT_BYTES = 8 << 20


class Assignment(NamedTuple):
    source: Source
    fields: Fields
    model: Model
    forgotten: Collection[str]
    fields_are_proven: bool


class Report(NamedTuple):
    tally: Tally
    inputs: NewInputs
    rejects: list[Message] | None  # None if they were too many
    notices: list[tuple[int, str]]  # what the source has logged, with its level


def learn_piece(assignment: Assignment, piece: Any) -> tuple[State, Report]:
    source, fields, model, forgotten, are_proven = assignment
    learner, inputs, rejects = Learner(model, model.build()), NewInputs(), _Collector()
    pipeline = Pipeline(
        fields,
        learning(learner),
        screen=rejects,
        route=without(forgotten),
        fields_are_proven=are_proven,
    )
    with _noting(source) as notices, closing(source.open_piece(piece)) as reader:
        for messages in batches_of(reader):
            inputs.note(messages)
            pipeline.handle(messages, source.codec)
    pipeline.handle([], source.codec)  # lets go of the rejects that it held back
    return model.dump(learner.estimator), Report(pipeline.tally, inputs, rejects.messages, notices)


@contextmanager
def _noting(source: Source) -> Iterator[list[tuple[int, str]]]:
    notices, thread = list[tuple[int, str]](), threading.get_ident()

    class Noter(logging.Handler):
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


class _Collector(Writer):
    def __init__(self) -> None:
        self.messages: list[Message] | None = []
        self._bytes = 0

    def write(self, messages: Sequence[Message]) -> None:
        if self.messages is not None:
            self._bytes += sum(500 + len(str(each.payload)) for each in messages)
            self.messages += messages
        if self._bytes > _MOST_REJECT_BYTES:
            self.messages = None

    def flush(self) -> None:
        return None
