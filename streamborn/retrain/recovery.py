"""Going on from the model file before one that is damaged."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from msgspec.structs import replace

from streamborn._errors import RecordError, SettingsError
from streamborn.answers.classifier import Classifier
from streamborn.documents.document import Kind, batch_of
from streamborn.documents.fields import Fields
from streamborn.models.trained import TrainedModel
from streamborn.runtime.pipeline import Pipeline
from streamborn.state.checkpoint import Checkpoint
from streamborn.state.folder import StateFolder
from streamborn.state.ledger import Ledger
from streamborn.state.ledger_rows import Entry
from streamborn.state.model_file import ModelFileError, read_model


class Recovery(NamedTuple):
    """How many labels the damaged model had beyond the older one, and how many were kept."""

    labels: int
    relearned: int | None  # None if the sources are to be read again


class _Step(NamedTuple):
    """A label that was learned, or else taken back."""

    learned: int  # how many had been learned before
    is_lesson: bool
    entry: Entry


def recover(folder: StateFolder, settings: Mapping[str, Any]) -> Recovery:
    """A ledger cannot go back, but has the documents. If it has none, the positions go back."""
    if not folder.last().model_number:
        raise SettingsError(f"the job has no model yet in {folder.path}")
    with folder.locked(for_the_job=True):
        last = folder.last()
        try:
            read_model(folder.model_path(last.model_number))
        except (ModelFileError, FileNotFoundError):
            pass
        else:
            raise SettingsError("the current model is whole, so there is nothing to recover")
        previous = last.previous
        if not previous or previous.model_number != last.model_number - 1:
            raise SettingsError(
                "no older checkpoint leads to the current one, as after forget, classes or "
                "retrain. Use `retrain --from-scratch`, or rollback."
            )
        path = folder.model_path(previous.model_number)
        model = TrainedModel.from_file(read_model(path), path).with_unsaved(settings)
        labels = last.learned - previous.learned
        steps = []
        if folder.has_ledger():
            with folder.ledger() as ledger:
                steps = _steps_since(previous, ledger)
        if not steps:
            checkpoint = replace(previous if labels else last, generation=last.generation)
            folder.replace_model(model.to_file(), checkpoint.in_next_generation())
            return Recovery(labels, None)
        relearned = _repeat(steps, model)
        folder.replace_model(model.to_file(), last.in_next_generation())
        return Recovery(labels, relearned)


def _steps_since(checkpoint: Checkpoint, ledger: Ledger) -> list[_Step]:
    """List all that the model has learned and lost since, in the order in which it did."""
    taken_back = ledger.taken_back_since(checkpoint.taken_back)
    entries = [each for page in ledger.labelled(checkpoint.learned) for each in page]
    entries += [entry for _, entry in taken_back]
    steps = [_Step(at, False, entry) for at, entry in taken_back]
    for entry in entries:
        if entry.learned_at is not None and entry.learned_at >= checkpoint.learned:
            steps.append(_Step(entry.learned_at, True, entry))
    return sorted(steps, key=attrgetter("learned", "is_lesson"))


def _repeat(steps: list[_Step], model: TrainedModel) -> int:
    """Return how many labels were learned."""
    pipeline = Pipeline(Fields(), Classifier(model, predicts=False))
    for are_lessons, run in groupby(steps, attrgetter("is_lesson")):
        if are_lessons:
            pipeline.process_parsed([each.entry.document() for each in run], Kind.POSTED_LABEL)
            continue
        for learned, _, entry in run:
            age = learned - (entry.learned_at or 0)
            with suppress(RecordError):  # it may have expired before it could be learned again
                model.learner.take_back(batch_of([entry.document()]), age)
    return pipeline.stats.labelled
