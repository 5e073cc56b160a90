"""Has the model classify a group of documents, and gives each its entry in the ledger."""

import time
from dataclasses import dataclass, field

from msgspec.structs import replace

from streamborn.answers.classifier import Classifier
from streamborn.documents.document import (
    Document,
    Kind,
    Outcome,
    Receipt,
    Reject,
    Result,
    is_by_teacher,
)
from streamborn.labels.join import UNKNOWN, Keep, Known, Predict
from streamborn.labels.keeper import Keeper
from streamborn.labels.relabeller import Relabeller, late_label
from streamborn.labels.retention import Retention
from streamborn.plugins import Label, Message
from streamborn.state.ledger import Ledger
from streamborn.state.ledger_rows import Entry

_BEFORE_THE_JOB = -1  # as the count of labels that were learned before a document


@dataclass
class Group:
    """Consecutive documents that can go to the model in one call."""

    kind: Kind
    records: list[Document] = field(default_factory=list)
    # By place. A document with a new id has none, since it is simply classified and kept.
    actions: dict[int, Keep | Predict] = field(default_factory=dict)
    known: dict[int, Known] = field(default_factory=dict)  # for the same places
    new_entries: int = 0

    def add(
        self, record: Document, action: Keep | Predict | None = None, known: Known = UNKNOWN
    ) -> None:
        if action:
            self.actions[len(self.records)] = action
            self.known[len(self.records)] = known
        self.records.append(record)
        if type(action) is not Predict:
            self.new_entries += 1


class Intake:
    """Carries out the join's actions `Keep` and `Predict`."""

    def __init__(
        self,
        classifier: Classifier,
        ledger: Ledger,
        retention: Retention,
        relabeller: Relabeller,
        keeper: Keeper,
    ) -> None:
        self._classifier = classifier
        self._ledger = ledger
        self._retention = retention
        self._relabeller = relabeller
        self._keeper = keeper
        self._stats = classifier.stats

    def classify_and_keep(self, group: Group) -> list[Outcome]:
        if not group.records:
            return []
        classifier = self._classifier
        actions = group.actions
        documents = list(group.records)
        for n, action in actions.items():
            label = action.label if isinstance(action, Keep) else None
            if label != documents[n].label:
                documents[n] = replace(documents[n], label=label)

        outcomes = classifier.classify(documents, classifier.learns)
        keeps = {n: action for n, action in actions.items() if isinstance(action, Keep)}
        for n, keep in keeps.items():
            outcome = outcomes[n]
            if isinstance(outcome, Reject) and keep.label != keep.inline_label and not keep.receipt:
                outcomes[n] = self._without_early_label(documents[n], keep.inline_label, outcome)
        keeps = {n: keep for n, keep in keeps.items() if type(outcomes[n]) is Result}
        late = {n for n, keep in keeps.items() if _has_late_label(outcomes[n], keep)}
        outcomes = classifier.decide(outcomes, late)

        entries = self._new_entries(outcomes, actions, group.kind)
        for keep in keeps.values():
            for older in keep.replaces:
                self._relabeller.replace(older)
        if self._retention.keeps_new:
            self._ledger.add(list(entries.values()))
        self._keep_labels(group, entries)
        self._ledger.drop_early_labels([entries[n].id for n in keeps])
        waited = [each for n, each in entries.items() if each.label is None or n in late]
        self._relabeller.feedback.note_documents(waited)
        scored = [n for n in sorted(late) if not _is_taught(group, n)]
        classifier.scorer.score_late([late_label(entries[n], entries[n].label) for n in scored])

        for n, action in actions.items():
            if isinstance(action, Predict):
                self._stats.repeated += action.is_repeated_label
            elif action.receipt and n in keeps:
                self._stats.accepted += 1
                self._stats.labelled += 1
                outcomes[n] = Receipt(group.records[n], action.receipt)
        return outcomes

    def _keep_labels(self, group: Group, entries: dict[int, Entry]) -> None:
        keeper = self._keeper
        is_unrepeatable = group.kind in keeper.unrepeatable and self._retention.keeps_new
        for n in entries if is_unrepeatable else sorted(group.actions.keys() & entries.keys()):
            action = group.actions.get(n)
            replaced = action.replaces if type(action) is Keep else ()
            known = group.known.get(n, UNKNOWN)
            keeper.note_new(group.records[n], entries[n], known, replaced, is_unrepeatable)

    def _new_entries(
        self, outcomes: list[Outcome], actions: dict[int, Keep | Predict], kind: Kind
    ) -> dict[int, Entry]:
        """Number the documents that are to be kept, and give their entries by their places."""
        entries = {}
        number = self._ledger.last_number
        count_label = self._relabeller.count_label
        now = time.time()
        is_repeatable = kind not in self._keeper.unrepeatable
        for n, outcome in enumerate(outcomes):
            action = actions.get(n)
            if type(action) is Predict:
                continue
            if type(outcome) is Reject and type(action) is Keep and action.receipt:
                continue  # no replay will see this label, so it must not even take a number
            number += 1
            if not (type(outcome) is Result and outcome.prediction):
                continue
            document = outcome.document
            label = document.label
            inline_label = action.inline_label if type(action) is Keep else label
            learned_at = None if label is None else count_label()
            if document.learned_as:
                label = inline_label = document.learned_as
                learned_at = _BEFORE_THE_JOB
            entries[n] = Entry(
                number,
                now,
                str(document.id),
                label,
                inline_label,
                learned_at,
                outcome.prediction,
                is_repeatable,
                document.has_id,
                document.text,
                document.vector,
                document.columns,
                document.values,
            )
        self._ledger.last_number = number
        return entries

    def _without_early_label(
        self, document: Document, inline_label: Label | None, refused: Reject
    ) -> Outcome:
        """Try a refused document again. If that works, the fault lay with its early label."""
        again = replace(document, label=inline_label)
        [outcome] = self._classifier.classify([again], self._classifier.learns)
        if not isinstance(outcome, Result):
            return outcome
        return replace(outcome, refused_label=refused_label(document, refused.reason))


def _is_taught(group: Group, n: int) -> bool:
    """Tell whether a record's late label is a teacher's, and so not the truth."""
    waiting = group.known[n].waiting
    return is_by_teacher(group.records[n].given or (waiting.given if waiting else None))


def _has_late_label(outcome: Outcome, keep: Keep) -> bool:
    """Tell whether its label may have been given in view of an earlier answer."""
    if not isinstance(outcome, Result) or outcome.document.label is None:
        return False
    return outcome.document.label != keep.inline_label or bool(keep.replaces)


def refused_label(document: Document, reason: str) -> Reject:
    record = {"id": document.id, "label": document.label}
    origin = f"the label of {document.message.origin}"
    return Reject(Message(record, origin), reason)
