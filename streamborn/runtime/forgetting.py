"""Forgetting documents. Where it touches a state folder, the caller holds the lock."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack

from streamborn._errors import RecordError, StreambornError
from streamborn.runtime.joining import Classify
from streamborn.runtime.records import Document, Reject
from streamborn.runtime.steps import Outcome
from streamborn.storage.learner import Learner
from streamborn.storage.ledger import Ledger
from streamborn.storage.requests import Answer, pending_requests
from streamborn.storage.state_folder import StateFolder
from streamborn.storage.versions import Versions


def serve_requests(
    folder: StateFolder,
    learner: Learner,
    ledger: Ledger | None,
    clock: int,
    checkpoint: Callable[[], None],
) -> None:
    """Answer only once it is on disk. After a crash before that, a request is served again."""
    for request in pending_requests(folder.path):
        answer = Eraser(learner, ledger, clock).ids(request.ids)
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
        learner = folder.current_model().learner
        serve_requests(
            folder, learner, ledger, folder.last().learned, lambda: folder.replace_model(learner)
        )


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


class Eraser:
    """Takes documents out of a model and, if there is one, out of a job's ledger."""

    def __init__(self, learner: Learner, ledger: Ledger | None, clock: int) -> None:
        self._learner, self._ledger, self._clock = learner, ledger, clock
        self._listed: set[str] = set()  # these may come again, once for each time they were learned
        self.count = self.already = 0

    def ids(self, ids: list[str]) -> Answer:
        if not (ledger := self._ledger):
            return Answer(ids, [])
        entries = ledger.entries(ids)
        known = entries.keys() | {id_ for id_, is_done in ledger.forgotten(ids).items() if is_done}
        # Its document may be yet to come, or may have been learned and have expired since.
        for id_ in ledger.early_labels(ids):
            ledger.forget(id_, is_unlearned=False)
        notes: dict[str, None] = {}
        for id_ in filter(known.__contains__, ids):
            for entry in entries.get(id_, []):
                if entry.label is not None and entry.learned_at is not None:
                    reject = self._unlearn(entry.text, entry.label, self._clock - entry.learned_at)
                    note = self._learner.model.forgets(self._learner.estimator)
                    notes[
                        f"The model is unchanged for {id_!r}: {reject.reason}." if reject else note
                    ] = None
            ledger.forget(id_, is_unlearned=True)
        return Answer([id_ for id_ in ids if id_ not in known], list(notes))

    def documents(self, documents: Sequence[Document], classify: Classify) -> list[Outcome]:
        """Take the place of classifying, which then only counts the records that were accepted."""
        rejects = list(map(self._document, documents))
        classify([each for each, reject in zip(documents, rejects, strict=True) if not reject])
        return list(rejects)

    def _document(self, document: Document) -> Reject | None:
        found = self._ledger.id_of(document.text) if self._ledger and not document.has_id else None
        id_, ledger = found or str(document.id), self._ledger if document.has_id or found else None
        if ledger and ledger.entries([id_]):  # it knows better how the document was learned
            self.ids([id_])
        elif ledger and id_ not in self._listed and ledger.forgotten([id_]).get(id_):
            self.already += 1
            return None
        elif document.label is None:
            return Reject("it has no label, so it cannot have been learned")
        elif reject := self._unlearn(document.text, document.label, age=0):
            return reject
        elif ledger:
            ledger.forget(id_, is_unlearned=True)
            self._listed.add(id_)
        elif self._ledger:
            self._ledger.note_unlearning(None)
        self.count += 1
        return None

    def _unlearn(self, text: str, label: str, age: int) -> Reject | None:
        try:
            self._learner.model.forget(self._learner.estimator, text, label, age)
        except RecordError as error:
            return Reject(str(error))
        return None
