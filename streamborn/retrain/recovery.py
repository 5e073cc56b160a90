"""Going on from the model file before one that is damaged."""

from typing import NamedTuple

from streamborn._errors import SettingsError
from streamborn.documents.document import accepted
from streamborn.learning.classifier import Classifier
from streamborn.storage.model_file import ModelFileError, loading, read_model
from streamborn.storage.state_folder import PREVIOUS, Checkpoint, StateFolder

_BATCH = 4096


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
        saved = last.settings.get(PREVIOUS)
        if not saved or (previous := Checkpoint(*saved)).model_number != last.model_number - 1:
            raise SettingsError(
                "no older checkpoint leads to the current one, as after forget, classes or "
                "retrain. Use rollback, or a new state folder with learning.start_from."
            )
        classifier, labels = _read(folder, previous.model_number), last.learned - previous.learned
        documents = []
        if folder.has_ledger():
            with folder.ledger() as ledger:
                documents = [each.document() for each in ledger.learned_since(previous.learned)]
        if not documents:
            folder.replace_model(classifier.to_file(), previous if labels else last)
            return Recovery(labels, None)
        batches = (documents[at : at + _BATCH] for at in range(0, len(documents), _BATCH))
        relearned = sum(len(accepted(classifier.learn(each))) for each in batches)
        folder.replace_model(classifier.to_file())
        return Recovery(labels, relearned)


def _read(folder: StateFolder, number: int) -> Classifier:
    file = read_model(path := folder.model_path(number))
    with loading(path):
        return Classifier.from_file(file)
