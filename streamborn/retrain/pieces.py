"""What a Dask worker does with one piece of the source. It may be asked to do so twice."""

from collections.abc import Collection, Sequence
from contextlib import closing
from typing import Any, NamedTuple

from streamborn.plugins import Message, Model, Source, State, Writer
from streamborn.retrain.inputs import NewInputs
from streamborn.retrain.lessons import without
from streamborn.runtime.pipeline import BATCH_RECORDS, READ_TIMEOUT, Pipeline
from streamborn.runtime.records import Fields
from streamborn.runtime.steps import learning
from streamborn.runtime.tally import Tally
from streamborn.storage.learner import Learner


class Assignment(NamedTuple):
    source: Source
    fields: Fields
    model: Model
    forgotten: Collection[str]
    fields_are_proven: bool


class Report(NamedTuple):
    tally: Tally
    inputs: NewInputs
    rejects: list[Message]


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
    with closing(source.open_piece(piece)) as reader:
        while (messages := reader.read(BATCH_RECORDS, READ_TIMEOUT)) is not None:
            inputs.note(messages)
            pipeline.handle(messages, source.codec)
    pipeline.handle([], source.codec)  # lets go of the rejects that it held back
    return model.dump(learner.estimator), Report(pipeline.tally, inputs, rejects.messages)


class _Collector(Writer):
    def __init__(self) -> None:
        self.messages: list[Message] = []

    def write(self, messages: Sequence[Message]) -> None:
        self.messages += messages

    def flush(self) -> None:
        return None
