"""Taking documents out of a model, at their owners' request."""

from collections.abc import Sequence

from streamborn._errors import RecordError
from streamborn.documents.document import (
    Document,
    Kind,
    Outcome,
    Result,
    batch_of,
    content_id,
    rejected,
)
from streamborn.documents.labels import classes_of
from streamborn.documents.stage import Stage
from streamborn.models.trained import TrainedModel
from streamborn.plugins import Capability
from streamborn.state.commands import Reply
from streamborn.state.ledger import Ledger
from streamborn.state.ledger_rows import Entry

_UNKEPT_COPIES = (
    "The model has also learned what the job does not keep, such as expired documents or those of "
    "learning.start_from. If this document was among those too, its words stay until you give it "
    "to `streamborn forget INPUT -m FOLDER`."
)


class Eraser(Stage):
    """Takes documents out of a model and, if there is one, out of a job's ledger."""

    def __init__(self, model: TrainedModel, ledger: Ledger | None, learned: int) -> None:
        """`learned` counts the labels that the job has learned."""
        self._model = model
        self._ledger = ledger
        self._learned = learned
        self._listed: set[str] = set()  # these may come again, once for each time they were learned
        self.count = self.already = 0
        self.forgotten_ids: set[str] = set()  # of those that were given by their content

    def forget_ids(self, ids: list[str], lists_unknown: bool = False) -> Reply:
        ledger = self._ledger
        if not ledger:
            return Reply(not_kept=ids)
        entries = ledger.entries(ids)
        listed = ledger.forgotten(ids)
        can_forget = self._model.can(Capability.FORGET)
        reply = Reply(needs_rebuild=not (can_forget or all(listed.values())))
        known = entries.keys() | {id_ for id_ in listed if listed[id_] or not can_forget}
        reply.not_kept = [id_ for id_ in ids if id_ not in known]

        # Its document may be yet to come, or may have been learned and have expired since.
        waiting = {*ledger.early_labels(ids), *ledger.kept_labels.histories(reply.not_kept)}
        for id_ in reply.not_kept:
            if lists_unknown or id_ in waiting:
                ledger.forget(id_, is_unlearned=False)

        notes: dict[str, None] = {}
        for id_, copies in entries.items():
            learned = list(filter(_is_learned, copies))
            is_unlearned = not learned
            if learned and can_forget:
                is_unlearned = sum(map(self._unlearn_kept, learned)) == len(learned)
            if learned and is_unlearned:
                notes[self._model.learner.what_forgetting_removes()] = None
            reply.needs_rebuild |= not is_unlearned
            ledger.note_unlearning(id_)
            names = {id_ if c.has_id else content_id(c.document(), None) for c in copies}
            ledger.forget(id_, is_unlearned, names)
        if entries:
            self._model.learner.drop_unused_words()
        reply.has_unkept = self._may_have_unkept_copies(ledger)
        if entries and reply.has_unkept and not reply.needs_rebuild:
            notes[_UNKEPT_COPIES] = None
        reply.notes = list(notes)
        return reply

    def _may_have_unkept_copies(self, ledger: Ledger) -> bool:
        if not self._model.can(Capability.DESCRIBE):
            return True
        learner = self._model.learner
        kept = ledger.count_labelled()
        if learner.multi_label:  # it counts a document once for each of its classes
            kept = sum(len(classes_of(label)) * n for label, n in ledger.label_counts().items())
        names = set(getattr(self._model.plugin, "classes", None) or ()) & set(learner.labels())
        return learner.describe().documents > kept + len(names)  # each was learned as a document

    def _unlearn_kept(self, entry: Entry) -> bool:
        """Return whether the model could do it."""
        return self._unlearn(entry.document(), self._learned - (entry.learned_at or 0)) is None

    def process(self, documents: Sequence[Document], kind: Kind) -> list[Outcome]:
        reasons = zip(documents, map(self._erase, documents), strict=True)
        return [rejected(each, reason) if reason else Result(each) for each, reason in reasons]

    def _erase(self, document: Document) -> str | None:
        """Forget a document by its content, or say why it cannot have been learned."""
        id_ = str(document.id)
        ledger = self._ledger
        if ledger and not document.has_id:
            found = ledger.id_of(document)
            if found:
                id_ = found
            else:
                ledger = None  # its origin may come round again, so that must not be listed
        if ledger and ledger.entries([id_]):  # it knows better how the document was learned
            self.forget_ids([id_])
        elif ledger and id_ not in self._listed and ledger.forgotten([id_]).get(id_):
            self.already += 1
            return None
        elif document.label is None:
            return "it has no label, so it cannot have been learned"
        else:
            reason = self._unlearn(document, age=0)
            if reason:
                return reason
            if ledger:
                ledger.note_unlearning(id_)
                ledger.forget(id_, is_unlearned=True)
                self._listed.add(id_)
            elif self._ledger:
                self._ledger.note_unlearning(None)
                self._ledger.forget(content_id(document, document.label), is_unlearned=True)
        self.count += 1
        self.forgotten_ids.add(id_)
        return None

    def _unlearn(self, document: Document, age: int) -> str | None:
        try:
            self._model.learner.forget(batch_of([document]), age)
        except RecordError as error:
            return str(error)
        return None


def _is_learned(entry: Entry) -> bool:
    return entry.label is not None and entry.learned_at is not None
