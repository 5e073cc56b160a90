"""The stage that keeps documents in the ledger, and brings them together with their labels.

It looks up each record's id, has `join.action_for` choose an action, and carries that out.
"""

import logging
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, repeat
from typing import Any

from msgspec.structs import replace

from streamborn.answers.classifier import Classifier
from streamborn.documents.document import Document, Effect, Kind, Outcome, Receipt, Reject, Result
from streamborn.documents.labels import classes_of
from streamborn.documents.stage import Stage
from streamborn.labels.join import Action, Keep, Known, Predict, Relabel, Unlabel, Wait, action_for
from streamborn.labels.relabeller import Relabeller, late_label
from streamborn.labels.retention import Expiry, Retention
from streamborn.plugins import Label, Message
from streamborn.state.ledger import Ledger
from streamborn.state.ledger_rows import Entry

_BEFORE_THE_JOB = -1  # as the count of labels that were learned before a document
_LABELS_BEFORE_A_WARNING = 100
_ESCAPED = re.compile(r"'\s*[-+=@－＋＝＠]")
_UNKNOWN = Known()

_log = logging.getLogger(__name__)


@dataclass
class _Group:
    """Consecutive documents that can go to the model in one call."""

    records: list[Document] = field(default_factory=list)
    # By place. A document with a new id has none, since it is simply classified and kept.
    actions: dict[int, Keep | Predict] = field(default_factory=dict)
    new_entries: int = 0

    def add(self, record: Document, action: Keep | Predict | None = None) -> None:
        if action:
            self.actions[len(self.records)] = action
        self.records.append(record)
        if type(action) is not Predict:
            self.new_entries += 1


class Joiner(Stage):
    """Gives the same outcomes as one record at a time would, in as few model calls as it can."""

    def __init__(
        self, classifier: Classifier, ledger: Ledger, retention: Retention, learned: int
    ) -> None:
        """`learned` counts the labels of earlier runs."""
        self.classifier = classifier
        self.ledger = ledger
        self.retention = retention
        self.expiry = Expiry(ledger, retention, classifier.stats)
        self._stats = classifier.stats
        self._relabeller = Relabeller(classifier, ledger, learned, retention.documents)
        self._has_warned_of_labels = False

    def process(self, documents: Sequence[Document], kind: Kind) -> list[Outcome]:
        if kind is Kind.TRIAL:
            return self.classifier.process(documents, kind)
        if kind in (Kind.LATE_LABEL, Kind.POSTED_LABEL):
            documents = [self._unescaped(d) if "'" in f"{d.id}{d.label}" else d for d in documents]
        outcomes = []
        for ids, records in _runs_of_distinct_ids(documents):
            outcomes += self._join(ids, records, kind)
        return outcomes

    def _join(self, ids: list[str], records: Sequence[Document], kind: Kind) -> list[Outcome]:
        known_by_id = self._look_up(ids, kind)
        if kind in (Kind.DOCUMENT, Kind.QUESTION):
            return self._join_documents(ids, records, kind, known_by_id)
        known = map(known_by_id.get, ids, repeat(_UNKNOWN))
        actions: list[Any] = list(map(action_for, repeat(kind), records, known, repeat(False)))
        if kind is Kind.UNDO:
            return list(map(self._undo, records, actions))
        if kind is Kind.LATE_LABEL:
            return self._apply_labels(records, actions)
        return self._join_posted_labels(records, actions)

    def _join_documents(
        self, ids: list[str], documents: Sequence[Document], kind: Kind, known: dict[str, Known]
    ) -> list[Outcome]:
        if not known:  # as in most batches
            return self._classify_and_keep(_Group(list(documents)))
        outcomes = []
        group = _Group()
        classes = set(self.classifier.learner.labels())
        for id_, document in zip(ids, documents, strict=True):
            if id_ not in known:
                group.add(document)
                continue
            own = known[id_]
            if own.copies:
                own = self._without_expired(own, group.new_entries)
            action: Any = action_for(kind, document, own, self.retention.dedupe)
            group.add(document, action)
            if _ends_a_group(action, classes):
                outcomes += self._classify_and_keep(group)
                if action.correction and type(outcomes[-1]) is Result:
                    outcomes[-1] = self._correct_after(outcomes[-1], document, action)
                group = _Group()
                classes = set(self.classifier.learner.labels())
        return outcomes + self._classify_and_keep(group)

    def _join_posted_labels(self, labels: Sequence[Document], actions: list[Any]) -> list[Outcome]:
        """Those that bring a new text are classified and kept, as documents are."""
        outcomes = []
        pairs = zip(labels, actions, strict=True)
        for bring_texts, pairs_in_run in groupby(pairs, lambda pair: type(pair[1]) is Keep):
            run = list(pairs_in_run)
            if not bring_texts:
                outcomes += self._apply_labels(*zip(*run, strict=True))
                continue
            group = _Group()
            for label, keep in run:
                group.add(label, keep)
                if keep.replaces:
                    outcomes += self._classify_and_keep(group)
                    group = _Group()
            outcomes += self._classify_and_keep(group)
        return outcomes

    def _look_up(self, ids: list[str], kind: Kind) -> dict[str, Known]:
        """Leave out the ids that the ledger knows nothing of."""
        ledger = self.ledger
        if kind is Kind.LATE_LABEL:
            found = {id_: Known(copies) for id_, copies in ledger.entries_to_label(ids).items()}
        else:
            found = {id_: Known(copies) for id_, copies in ledger.entries(ids).items()}
            for id_, label in ledger.early_labels(ids).items():
                found[id_] = Known(found.get(id_, _UNKNOWN).copies, label)
        for id_ in ledger.forgotten(ids):
            found[id_] = Known(is_forgotten=True)
        return found

    def _without_expired(self, known: Known, new_entries: int) -> Known:
        """Rows are deleted a batch at a time, but what counts as kept must not depend on that."""
        last_expired = self.ledger.last_number + new_entries - self.retention.documents
        return replace(known, copies=[each for each in known.copies if each.number > last_expired])

    # Documents

    def _classify_and_keep(self, group: _Group) -> list[Outcome]:
        if not group.records:
            return []
        classifier = self.classifier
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

        entries = self._new_entries(outcomes, actions)
        for keep in keeps.values():
            for older in keep.replaces:
                self._relabeller.replace(older)
        if self.retention.keeps_new:
            self.ledger.add(list(entries.values()), time.time())
        self.ledger.drop_early_labels([entries[n].id for n in keeps])
        waited = [each for n, each in entries.items() if each.label is None or n in late]
        self._relabeller.feedback.note_documents(waited)
        classifier.scorer.score_late(
            [late_label(entries[n], entries[n].label) for n in sorted(late)]
        )

        for n, action in actions.items():
            if isinstance(action, Predict):
                self._stats.repeated += action.is_repeated_label
            elif action.receipt and n in keeps:
                self._stats.accepted += 1
                self._stats.labelled += 1
                outcomes[n] = Receipt(group.records[n], action.receipt)
        return outcomes

    def _new_entries(
        self, outcomes: list[Outcome], actions: dict[int, Keep | Predict]
    ) -> dict[int, Entry]:
        """Number the documents that are to be kept, and give their entries by their places."""
        entries = {}
        number = self.ledger.last_number
        count_label = self._relabeller.count_label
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
                str(document.id),
                label,
                inline_label,
                learned_at,
                outcome.prediction,
                document.text,
                document.vector,
                document.columns,
            )
        self.ledger.last_number = number
        return entries

    def _without_early_label(
        self, document: Document, inline_label: Label | None, refused: Reject
    ) -> Outcome:
        """Try a refused document again. If that works, the fault lay with its early label."""
        again = replace(document, label=inline_label)
        [outcome] = self.classifier.classify([again], self.classifier.learns)
        if not isinstance(outcome, Result):
            return outcome
        return replace(outcome, refused_label=_refused_label(document, refused.reason))

    def _correct_after(self, result: Result, document: Document, action: Keep | Predict) -> Outcome:
        label = replace(document, label=action.correction)
        if isinstance(action, Predict) and action.correction:
            copies = action.copies
            self.ledger.note_inline_label(copies[-1], action.correction)
        else:
            copies = self._copies_of(document)
        reject = self._relabeller.relabel([label], [copies]).get(0)
        if not reject:
            return result
        if action.correction == document.label:  # it is the record's own
            return reject
        return replace(result, refused_label=_refused_label(label, reject.reason))

    # Labels

    def _apply_labels(self, labels: Sequence[Document], actions: Sequence[Action]) -> list[Outcome]:
        waiting = {}
        copies = []
        outcomes: list[Outcome] = []
        for label, action in zip(labels, actions, strict=True):
            if type(action) is Relabel:
                copies.append(action.copies)
                outcomes.append(Receipt(label, action.effect))
                self._stats.repeated += action.effect is Effect.REPEATED
            elif type(action) is Wait:
                copies.append(())
                outcomes.append(Receipt(label, Effect.WAITING))
                waiting[str(label.id)] = label.label or ""
            else:
                copies.append(())
                outcomes.append(Receipt(label, Effect.FORGOTTEN))
        self.ledger.add_early_labels(waiting, time.time())
        for place, reject in self._relabeller.relabel(labels, copies).items():
            outcomes[place] = reject
        return outcomes

    def _undo(self, record: Document, action: Unlabel) -> Outcome:
        for entry in action.copies:
            self._relabeller.unlabel(entry)
        self.ledger.drop_early_labels([str(record.id)])
        return Receipt(record, Effect.UNDONE if action.copies else Effect.NOTHING_TO_UNDO)

    def _unescaped(self, label: Document) -> Document:
        """Drop the ' that a table sink puts before -Xy9, unless it is part of a known name."""
        id_ = str(label.id)
        if _ESCAPED.match(id_) and not self._copies_of(label):
            label = replace(label, id=id_[1:])
        name = str(label.label)
        if _ESCAPED.match(name) and name not in self.classifier.learner.labels():
            label = replace(label, label=name[1:])
        return label

    def _copies_of(self, record: Document) -> Sequence[Entry]:
        id_ = str(record.id)
        return self.ledger.entries([id_]).get(id_, ())

    # Records that were half written

    def undo_half_written(self, halves: Sequence[Document], kind: Kind) -> None:
        for half in halves:
            if kind is Kind.LATE_LABEL:
                self._undo_half_a_label(half)
            else:
                self._undo_half_a_document(half)

    def _undo_half_a_document(self, half: Document) -> None:
        """One that has had a late label stays, until its finished text replaces it."""
        entries = self._copies_of(half)
        copies = [each for each in entries if each.is_copy_of(half)]
        if copies and copies[-1].label == copies[-1].inline_label == half.label:
            self._relabeller.replace(copies[-1])
        elif not (entries or self.ledger.forgotten([str(half.id)])):
            self.classifier.undo_half_written([half], Kind.DOCUMENT)

    def _undo_half_a_label(self, half: Document) -> None:
        """Half a label may have named another document, or another class."""
        copies = self._copies_of(half)
        if not all(each.label == half.label != each.inline_label for each in copies):
            return
        if copies and copies[-1].inline_label:
            self._relabeller.relabel([replace(half, label=copies[-1].inline_label)], [copies])
            return
        self._undo(half, Unlabel(copies))
        if copies:
            _log.info("That had given %.80r a label, so it waits for one again.", str(half.id))

    # Warnings

    def warn(self) -> None:
        self.classifier.warn()
        reason = self._stats.why_no_accuracy()
        is_due = self._stats.scored >= _LABELS_BEFORE_A_WARNING and not self._has_warned_of_labels
        if not (reason and is_due):
            return
        self._has_warned_of_labels = True
        consequence = ""
        if self.classifier.answers.may_abstain and self._relabeller.feedback.sample is None:
            consequence = ", and the thresholds stay as they are"
        _log.warning("There is no accuracy to report%s: %s.", consequence, reason)


def _ends_a_group(action: Keep | Predict, classes: set[str]) -> bool:
    """The next document must see a label taken back, and one that is refused left out."""
    if isinstance(action, Keep):
        takes_back = any(each.label for each in action.replaces)
        is_early = action.label != action.inline_label
        if takes_back or (is_early and not classes.issuperset(classes_of(action.label))):
            return True
    return action.correction is not None


def _has_late_label(outcome: Outcome, keep: Keep) -> bool:
    """Tell whether its label may have been given in view of an earlier answer."""
    if not isinstance(outcome, Result) or outcome.document.label is None:
        return False
    return outcome.document.label != keep.inline_label or bool(keep.replaces)


def _refused_label(document: Document, reason: str) -> Reject:
    record = {"id": document.id, "label": document.label}
    origin = f"the label of {document.message.origin}"
    return Reject(Message(record, origin), reason)


def _runs_of_distinct_ids(
    records: Sequence[Document],
) -> Iterator[tuple[list[str], Sequence[Document]]]:
    """Cut where an id repeats. Within a run no record depends on another's row in the ledger."""
    ids = [str(each.id) for each in records]
    start = 0
    if len(set(ids)) < len(ids):
        seen: set[str] = set()
        for at, id_ in enumerate(ids):
            if id_ in seen:
                yield ids[start:at], records[start:at]
                start = at
                seen.clear()
            seen.add(id_)
    yield ids[start:], records[start:]
