"""Going on from the model file before one that is damaged."""

from typing import NamedTuple

from streamborn._errors import SettingsError
from streamborn.answers.classifier import Classifier
from streamborn.documents.document import Parsed, results_in
from streamborn.documents.fields import Fields
from streamborn.models.trained import TrainedModel
from streamborn.runtime.pipeline import Pipeline
from streamborn.state.folder import StateFolder
from streamborn.state.model_file import ModelFileError, read_model


class Recovery(NamedTuple):
    """How many labels the damaged model had beyond the older one, and how many were kept."""

    labels: int
    relearned: int | None  # None if the sources are to be read again


def recover(folder: StateFolder) -> Recovery:
    """A ledger cannot go back, but has the documents. If it has none, the positions go back."""
    if not folder.last().model_number:
        raise SettingsError(f"the job has no model yet in {folder.path}")
    with folder.locked(for_the_job=True):
        last = folder.last()
        try:
            _read(folder, last.model_number)
        except (ModelFileError, FileNotFoundError):
            pass
        else:
            raise SettingsError("the current model is whole, so there is nothing to recover")
        previous = last.previous
        if not previous or previous.model_number != last.model_number - 1:
            raise SettingsError(
                "no older checkpoint leads to the current one, as after forget, classes or "
                "retrain. Use rollback, or a new state folder with learning.start_from."
            )
        model = _read(folder, previous.model_number)
        labels = last.learned - previous.learned
        documents: list[Parsed] = []
        if folder.has_ledger():
            with folder.ledger() as ledger:
                documents = [each.document() for each in ledger.learned_since(previous.learned)]
        if not documents:
            folder.replace_model(model.to_file(), previous if labels else last)
            return Recovery(labels, None)
        pipeline = Pipeline(Fields(), Classifier(model, predicts=False))
        relearned = len(results_in(pipeline.process_parsed(documents)))
        folder.replace_model(model.to_file())
        return Recovery(labels, relearned)


def _read(folder: StateFolder, number: int) -> TrainedModel:
    path = folder.model_path(number)
    return TrainedModel.from_file(read_model(path), path)
