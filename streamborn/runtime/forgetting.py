"""Serves the requests to forget that wait in a state folder. The caller holds its lock."""

from collections.abc import Callable
from contextlib import ExitStack

from streamborn._errors import StreambornError
from streamborn.learning.forgetting import Eraser
from streamborn.learning.loading import read_classifier
from streamborn.storage.requests import pending_requests
from streamborn.storage.state_folder import StateFolder
from streamborn.storage.versions import Versions


def serve_requests(folder: StateFolder, eraser: Eraser, checkpoint: Callable[[], None]) -> None:
    """Answer only once it is on disk. After a crash before that, a request is served again."""
    for request in pending_requests(folder.path):
        answer = eraser.ids(request.ids)
        if answer.not_kept != request.ids or folder.has_changes():
            checkpoint()
            try:
                answer.notes.append(erase_leftovers(folder, request.drop_checkpoints))
            except StreambornError as error:  # the one who asked must hear it; the job can go on
                answer = answer._replace(failure=str(error))
        request.give(answer)


def serve_requests_of_stopped_job(folder: StateFolder) -> None:
    with ExitStack() as opened:
        ledger = opened.enter_context(folder.ledger()) if folder.has_ledger() else None
        classifier = read_classifier(folder.path)
        eraser = Eraser(classifier, ledger, folder.last().learned)
        serve_requests(folder, eraser, lambda: folder.replace_model(classifier.to_file()))


def erase_leftovers(folder: StateFolder, drop_checkpoints: bool) -> str:
    StateFolder(folder.candidate_path).delete()
    kept = Versions(folder).erase_forgotten(drop=drop_checkpoints)
    folder.erase_deleted_rows()
    if drop_checkpoints:
        folder.prune(folder.last().model_number, keep=1)
        return "No older checkpoint is left."
    if kept:
        return (
            "The checkpoint before this one, and the versions for rollback, keep what they had. "
            "--drop-checkpoints deletes them."
        )
    return (
        "The checkpoint before this one keeps what it had, until the job next saves a model. "
        "--drop-checkpoints deletes it now."
    )
