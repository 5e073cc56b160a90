"""Serves the requests that wait in a state folder. The caller holds its lock."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

from streamborn._errors import RecordError, StreambornError
from streamborn.documents.edits import ClassEdit
from streamborn.learning.classifier import Classifier
from streamborn.learning.editing import apply_edit
from streamborn.learning.forgetting import Eraser
from streamborn.learning.loading import read_classifier
from streamborn.storage.kept_rejects import KeptRejects
from streamborn.storage.ledger import Ledger
from streamborn.storage.requests import Answer, pending_requests
from streamborn.storage.state_folder import StateFolder
from streamborn.storage.versions import Versions


def serve_requests(
    folder: StateFolder,
    classifier: Classifier,
    ledger: Ledger | None,
    learned: int,
    checkpoint: Callable[[], None],
) -> None:
    """Answer only once it is on disk. After a crash before that, a request is served again."""
    for request in pending_requests(folder.path):
        if request.edit:
            try:
                warnings = apply_edit(ClassEdit(*request.edit), classifier, ledger)
            except RecordError as error:
                request.give(Answer([], [], str(error)))
            else:
                checkpoint()
                request.give(Answer([], warnings))
            continue
        answer = Eraser(classifier, ledger, learned).ids(request.ids)
        if rejected := KeptRejects(folder.path).forget(request.ids):
            answer.notes.append("The kept rejects with such an id were deleted.")
        if rejected and ledger:  # without one, the job may also have learned a document of that id
            answer = answer._replace(not_kept=[k for k in answer.not_kept if k not in rejected])
        if answer.not_kept != request.ids or folder.has_changes():
            checkpoint()
            try:
                answer.notes.append(erase_leftovers(folder, request.drop_checkpoints))
            except StreambornError as error:  # the one who asked must hear it; the job can go on
                answer = answer._replace(failure=f"{error}. Run this again")
        request.give(answer)


def serve_requests_of_stopped_job(folder: StateFolder, settings: Mapping[str, Any]) -> None:
    """Of the `settings` of the job's model, it takes those that a model file leaves out."""

    def checkpoint() -> None:
        last = folder.last()
        evidence = {"threshold": classifier.evidence} if classifier.evidence else {}
        folder.replace_model(classifier.to_file(), last._replace(scorer=last.scorer | evidence))

    with ExitStack() as opened:
        ledger = opened.enter_context(folder.ledger()) if folder.has_ledger() else None
        classifier = read_classifier(folder.path).with_unsaved(settings)
        serve_requests(folder, classifier, ledger, folder.last().learned, checkpoint)


def erase_leftovers(folder: StateFolder, drop_versions: bool) -> str:
    """Delete all that may still hold what the current model has forgotten, and say what went."""
    StateFolder(folder.candidate_path).delete()
    versions = Versions(folder).erase_forgotten(drop_all=drop_versions)
    folder.prune(folder.last().model_number, keep=1)
    folder.erase_deleted_rows()
    said = "The checkpoint before this one was deleted."
    if versions:
        said += f" So were these versions for rollback: {', '.join(map(str, versions))}."
    return said
