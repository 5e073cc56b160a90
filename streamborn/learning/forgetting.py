"""Taking documents out of a model, at their owners' request."""

from collections.abc import Sequence

from streamborn._errors import RecordError
from streamborn.documents.document import Document, Outcome, Reject, Result
from streamborn.learning.classifier import Classifier
from streamborn.learning.processor import Processor
from streamborn.plugins.learning import supports
from streamborn.storage.ledger import Ledger
from streamborn.storage.ledger_rows import Entry
from streamborn.storage.requests import Answer

_STILL_IN_MODEL = (
    "the kept document is erased, but this type of model cannot forget its words. "
    "Run `streamborn retrain --from-scratch`, and then this again with --drop-checkpoints"
)
_REBUILT = "The model cannot forget, so it was built anew from the other documents."
_UNKEPT_COPIES = (
    "The model has also learned what the job does not keep, such as expired documents or those of "
    "learning.start_from. If this document was among those too, its words stay until you give it "
    "to `streamborn forget INPUT -m FOLDER`."
)


class Eraser(Processor):
    """Takes documents out of a model and, if there is one, out of a job's ledger."""

    def __init__(self, classifier: Classifier, ledger: Ledger | None, clock: int) -> None:
        super().__init__()
        self._classifier, self._ledger, self._clock = classifier, ledger, clock
        self._listed: set[str] = set()  # these may come again, once for each time they were learned
        self.count = self.already = 0
        self.forgotten_ids: set[str] = set()  # of those that were given by their content

    def ids(self, ids: list[str]) -> Answer:
        if not (ledger := self._ledger):
            return Answer(ids, [])
        entries = ledger.entries(ids)
        known = entries.keys() | {id_ for id_, is_done in ledger.forgotten(ids).items() if is_done}
        # Its document may be yet to come, or may have been learned and have expired since.
        for id_ in ledger.early_labels(ids):
            ledger.forget(id_, is_unlearned=False)
        notes: dict[str, None] = {}
        failure = None
        learned = [each for copies in entries.values() for each in copies if _is_learned(each)]
        if self._classifier.can_forget():
            notes = dict.fromkeys(map(self._unlearn_kept, learned))
        elif learned and self._rebuild_without(ledger, set(ids)):
            notes = {_REBUILT: None}
        elif learned:
            failure = _STILL_IN_MODEL
        if entries:
            self._classifier.drop_unused_words()
        for id_ in entries:
            ledger.note_unlearning(id_)
            ledger.forget(id_, is_unlearned=failure is None)
        if entries and not failure and self._may_have_unkept_copies(ledger):
            notes[_UNKEPT_COPIES] = None
        return Answer([id_ for id_ in ids if id_ not in known], list(notes), failure)

    def _may_have_unkept_copies(self, ledger: Ledger) -> bool:
        if not supports(self._classifier.model, "describe"):
            return True
        return self._classifier.describe().documents > ledger.count_labelled()

    def _unlearn_kept(self, entry: Entry) -> str:
        """Also say what that has removed."""
        if reason := self._unlearn(entry.document(), self._clock - (entry.learned_at or 0)):
            return f"The model is unchanged for {entry.id!r}: {reason}."
        return self._classifier.what_forgetting_removes()

    def _rebuild_without(self, ledger: Ledger, ids: set[str]) -> bool:
        """Replace the model, unless it has learned anything that the ledger no longer has."""
        classifier = self._classifier
        if not supports(classifier.model, "describe"):
            return False
        learned = ledger.learned_since(0)
        if classifier.describe().documents != len(learned):
            return False
        rebuilt = Classifier(classifier.model, classifier.model.build())
        rebuilt.learn([each.document() for each in learned if each.id not in ids])
        classifier.estimator = rebuilt.estimator
        return True

    def classify(self, documents: Sequence[Document]) -> list[Outcome]:
        reasons = zip(documents, map(self._erase, documents), strict=True)
        return [Reject(each.message, why) if why else Result(each) for each, why in reasons]

    def _erase(self, document: Document) -> str | None:
        """Forget a document by its content, or say why it cannot have been learned."""
        found = self._ledger.id_of(document) if self._ledger and not document.has_id else None
        id_, ledger = found or str(document.id), self._ledger if document.has_id or found else None
        if ledger and ledger.entries([id_]):  # it knows better how the document was learned
            self.ids([id_])
        elif ledger and id_ not in self._listed and ledger.forgotten([id_]).get(id_):
            self.already += 1
            return None
        elif document.label is None:
            return "it has no label, so it cannot have been learned"
        elif reason := self._unlearn(document, age=0):
            return reason
        elif ledger:
            ledger.note_unlearning(id_)
            ledger.forget(id_, is_unlearned=True)
            self._listed.add(id_)
        elif self._ledger:
            self._ledger.note_unlearning(None)
        self.count += 1
        self.forgotten_ids.add(id_)
        return None

    def _unlearn(self, document: Document, age: int) -> str | None:
        try:
            self._classifier.forget(document, age)
        except RecordError as error:
            return str(error)
        return None


def _is_learned(entry: Entry) -> bool:
    return entry.label is not None and entry.learned_at is not None
