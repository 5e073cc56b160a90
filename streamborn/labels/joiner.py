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
from streamborn.documents.document import (
    Document,
    Effect,
    Kind,
    Mark,
    Outcome,
    Receipt,
    Reject,
    Result,
    content_ids,
    has_mark,
    is_by_teacher,
)
from streamborn.documents.labels import classes_of
from streamborn.documents.stage import Stage
from streamborn.labels.join import Action, Keep, Known, Predict, Relabel, Unlabel, Wait, action_for
from streamborn.labels.keeper import Keeper, confirms
from streamborn.labels.relabeller import Relabeller, late_label
from streamborn.labels.retention import Expiry, Retention
from streamborn.plugins import Label, Message, Recognizer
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

    kind: Kind
    records: list[Document] = field(default_factory=list)
    # By place. A document with a new id has none, since it is simply classified and kept.
    actions: dict[int, Keep | Predict] = field(default_factory=dict)
    known: dict[int, Known] = field(default_factory=dict)  # for the same places
    new_entries: int = 0

    def add(
        self, record: Document, action: Keep | Predict | None = None, known: Known = _UNKNOWN
    ) -> None:
        if action:
            self.actions[len(self.records)] = action
            self.known[len(self.records)] = known
        self.records.append(record)
        if type(action) is not Predict:
            self.new_entries += 1


class Joiner(Stage):
    """Gives the same outcomes as one record at a time would, in as few model calls as it can."""

    def __init__(
        self,
        classifier: Classifier,
        ledger: Ledger,
        retention: Retention,
        learned: int,
        documents: int = 0,
    ) -> None:
        """`learned` and `documents` count the labels and the source's documents of earlier runs."""
        self.classifier = classifier
        self.ledger = ledger
        self.retention = retention
        self.expiry = Expiry(ledger, retention, classifier.stats)
        self._stats = classifier.stats
        self._relabeller = Relabeller(classifier, ledger, learned, retention.documents)
        self.keeper = Keeper(ledger.kept_labels, lambda: documents + self._stats.source_documents)
        self.read_before: dict[Kind, Recognizer] = {}  # what the sources gave before a rollback
        self._has_warned_of_labels = False
        self._read_again: set[str] = set()  # ids whose next document replaces the kept one
        self._outranked: list[str] = []  # ids, since the last warning

    @property
    def learned(self) -> int:
        return self._relabeller.learned

    def process(self, documents: Sequence[Document], kind: Kind) -> list[Outcome]:
        if kind is Kind.TRIAL:
            return self.classifier.process(documents, kind)
        if kind in (Kind.LATE_LABEL, Kind.POSTED_LABEL):
            documents = [self._unescaped(d) if "'" in f"{d.id}{d.label}" else d for d in documents]
        outcomes = []
        for ids, records in _runs_of_distinct_ids(documents):
            outcomes += self._join(ids, records, kind)
            self.keeper.save()
        return outcomes

    def _join(self, ids: list[str], records: Sequence[Document], kind: Kind) -> list[Outcome]:
        known_by_id = self._look_up(ids, kind)
        if kind is Kind.DOCUMENT and self.ledger.lists_contents():
            self._note_forgotten_contents(records, known_by_id)
        if kind in self.read_before:
            self._note_outdated(records, known_by_id, self.read_before[kind])
        if kind in (Kind.DOCUMENT, Kind.QUESTION):
            return self._join_documents(ids, records, kind, known_by_id)
        known = list(map(known_by_id.get, ids, repeat(_UNKNOWN)))
        actions: list[Any] = list(map(action_for, repeat(kind), records, known, repeat(False)))
        if kind is Kind.UNDO:
            return list(map(self._undo, records, actions, known))
        if kind is Kind.LATE_LABEL:
            return self._apply_labels(kind, records, actions, known)
        return self._join_posted_labels(records, actions, known)

    def _join_documents(
        self, ids: list[str], documents: Sequence[Document], kind: Kind, known: dict[str, Known]
    ) -> list[Outcome]:
        if not known:  # as in most batches
            return self._classify_and_keep(_Group(kind, list(documents)))
        outcomes = []
        group = _Group(kind)
        classes = set(self.classifier.learner.labels())
        for id_, document in zip(ids, documents, strict=True):
            if id_ not in known:
                group.add(document)
                continue
            own = known[id_]
            if own.copies:
                own = self._without_expired(own, group.new_entries)
            if self.retention.prefers_answers and own.copies and kind is Kind.DOCUMENT:
                document = self._unless_answered(document, own.copies[-1])
            dedupe = self.retention.dedupe or id_ in self._read_again
            self._read_again.discard(id_)
            action: Any = action_for(kind, document, own, dedupe)
            group.add(document, action, own)
            if _ends_a_group(action, classes):
                outcomes += self._classify_and_keep(group)
                if action.correction and type(outcomes[-1]) is Result:
                    outcomes[-1] = self._correct_after(outcomes[-1], document, action, own, kind)
                group = _Group(kind)
                classes = set(self.classifier.learner.labels())
        return outcomes + self._classify_and_keep(group)

    def _unless_answered(self, document: Document, kept: Entry) -> Document:
        """Pass over a new label of a document that a person has answered on the review page."""
        is_answered = kept.answer() is not None and has_mark(kept.given, Mark.REVIEWED)
        is_new = document.label not in (None, kept.label, kept.inline_label)
        if not (is_answered and is_new and document.has_id):
            return document
        self._outranked.append(kept.id)
        return replace(document, label=kept.inline_label)

    def _join_posted_labels(
        self, labels: Sequence[Document], actions: list[Any], known: list[Known]
    ) -> list[Outcome]:
        """Those that bring a new text are classified and kept, as documents are."""
        kind = Kind.POSTED_LABEL
        outcomes = []
        steps = zip(labels, actions, known, strict=True)
        for bring_texts, steps_in_run in groupby(steps, lambda step: type(step[1]) is Keep):
            run = list(steps_in_run)
            if not bring_texts:
                outcomes += self._apply_labels(kind, *zip(*run, strict=True))
                continue
            group = _Group(kind)
            for label, keep, own in run:
                group.add(label, keep, own)
                if keep.replaces:
                    outcomes += self._classify_and_keep(group)
                    group = _Group(kind)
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
        for each in ledger.kept_labels.waiting(ids):
            found[each.id] = Known(found.get(each.id, _UNKNOWN).copies, each.label, waiting=each)
        for id_ in ledger.forgotten(ids):
            found[id_] = Known(is_forgotten=True)
        return found

    def _note_forgotten_contents(
        self, records: Sequence[Document], known: dict[str, Known]
    ) -> None:
        aliases = self.classifier.learner.class_rules().aliases
        keys = [(key, str(each.id)) for each in records for key in content_ids(each, aliases)]
        forgotten = self.ledger.forgotten({key for key, _ in keys})
        known |= {id_: Known(is_forgotten=True) for key, id_ in keys if key in forgotten}

    def _note_outdated(
        self, records: Sequence[Document], known: dict[str, Known], read_before: Recognizer
    ) -> None:
        """The kept labels have taken in these records once, and whatever came after them."""
        for record in records:
            own = known.get(str(record.id), _UNKNOWN)
            is_kept = any(each.is_kept for each in own.copies)
            if is_kept and read_before.has_read(record.message):
                known[str(record.id)] = replace(own, is_outdated=True)

    def _without_expired(self, known: Known, new_entries: int) -> Known:
        """Rows are deleted a batch at a time, but what counts as kept must not depend on that."""
        last_expired = self.ledger.last_number + new_entries - self.retention.documents
        copies = [each for each in known.copies if each.number > last_expired or each.is_kept]
        return replace(known, copies=copies)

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

        entries = self._new_entries(outcomes, actions, group.kind)
        for keep in keeps.values():
            for older in keep.replaces:
                self._relabeller.replace(older)
        if self.retention.keeps_new:
            self.ledger.add(list(entries.values()))
        self._keep_labels(group, entries)
        self.ledger.drop_early_labels([entries[n].id for n in keeps])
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

    def _keep_labels(self, group: _Group, entries: dict[int, Entry]) -> None:
        keeper = self.keeper
        is_unrepeatable = group.kind in keeper.unrepeatable and self.retention.keeps_new
        for n in entries if is_unrepeatable else sorted(group.actions.keys() & entries.keys()):
            action = group.actions.get(n)
            replaced = action.replaces if type(action) is Keep else ()
            known = group.known.get(n, _UNKNOWN)
            keeper.note_new(group.records[n], entries[n], known, replaced, is_unrepeatable)

    def _new_entries(
        self, outcomes: list[Outcome], actions: dict[int, Keep | Predict], kind: Kind
    ) -> dict[int, Entry]:
        """Number the documents that are to be kept, and give their entries by their places."""
        entries = {}
        number = self.ledger.last_number
        count_label = self._relabeller.count_label
        now = time.time()
        is_repeatable = kind not in self.keeper.unrepeatable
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

    def _correct_after(
        self, result: Result, document: Document, action: Keep | Predict, known: Known, kind: Kind
    ) -> Outcome:
        label = replace(document, label=action.correction)
        if known.waiting:
            label = replace(label, given=known.waiting.given)
        self.keeper.save()
        if isinstance(action, Predict) and action.correction:
            copies = action.copies
            self.ledger.note_inline_label(copies[-1], action.correction)
        else:
            copies = self._copies_of(document)
        reject = self._relabel(kind, [label], [copies], [Known(copies)]).get(0)
        if not reject:
            return result
        if action.correction == document.label:  # it is the record's own
            return reject
        return replace(result, refused_label=_refused_label(label, reject.reason))

    # Labels

    def _apply_labels(
        self,
        kind: Kind,
        labels: Sequence[Document],
        actions: Sequence[Action],
        known: Sequence[Known],
    ) -> list[Outcome]:
        early = {}
        copies = []
        outcomes: list[Outcome] = []
        for label, action, own in zip(labels, actions, known, strict=True):
            if type(action) is Relabel:
                copies.append(action.copies)
                outcomes.append(Receipt(label, action.effect))
                self._stats.repeated += action.effect is Effect.REPEATED
                continue
            copies.append(())
            if type(action) is not Wait:
                outcomes.append(Receipt(label, Effect.FORGOTTEN))
                continue
            outcomes.append(Receipt(label, Effect.WAITING))
            if own.waiting or kind in self.keeper.unrepeatable:
                self._keep_waiting(label, own)
            else:
                early[str(label.id)] = label.label or ""
        self.ledger.add_early_labels(early, time.time())
        for place, reject in self._relabel(kind, labels, copies, known).items():
            outcomes[place] = reject
        return outcomes

    def _keep_waiting(self, record: Document, known: Known) -> None:
        self.ledger.drop_early_labels([str(record.id)])
        waiting = known.waiting
        if not waiting or waiting.label != record.label or confirms(record, waiting):
            self.keeper.note_waiting(record, known)

    def _relabel(
        self,
        kind: Kind,
        labels: Sequence[Document],
        copies: Sequence[Sequence[Entry]],
        known: Sequence[Known],
    ) -> dict[int, Reject]:
        """Return the labels that were refused, by their places."""
        refused, changes = self._relabeller.relabel(labels, copies)
        keeper = self.keeper
        places = [n for n, own in enumerate(copies) if own and keeper.must_keep(kind, own)]
        if not places:
            return refused
        learned_at = {entry.number: at for entry, _, at in changes}
        for n in places:
            if n not in refused:
                keeper.note_label(labels[n], copies[n], known[n], learned_at)
        return refused

    def withdraw(self, copy: Entry) -> None:
        """Take back the label of just one of an id's copies."""
        self._undo(copy.document(), Unlabel([copy]), Known([copy]))
        self.keeper.save()

    def restore(self, label: Document, copy: Entry) -> None:
        """Give a label to just one of an id's copies."""
        self._relabel(Kind.POSTED_LABEL, [label], [[copy]], [Known([copy])])
        self.keeper.save()

    def _undo(self, record: Document, action: Unlabel, known: Known) -> Outcome:
        for entry in action.copies:
            if entry.label:
                self._relabeller.unlabel(entry)
            self.keeper.note(replace(entry, label=None, learned_at=None), record.given, [entry])
        if known.early_label:
            self._keep_waiting(replace(record, label=None), known)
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
        """One that has had a late label stays, until its finished text or its new class comes."""
        entries = self._copies_of(half)
        copies = [each for each in entries if each.is_copy_of(half)]
        if any(each.is_kept for each in entries):
            self._read_again.add(str(half.id))
            return
        if copies and copies[-1].label == copies[-1].inline_label == half.label:
            self._relabeller.replace(copies[-1])
        elif not (entries or self.ledger.forgotten([str(half.id)])):
            self.classifier.undo_half_written([half], Kind.DOCUMENT)

    def _undo_half_a_label(self, half: Document) -> None:
        """Half a label may have named another document, or another class."""
        copies = self._copies_of(half)
        is_its_own = all(each.label == half.label != each.inline_label for each in copies)
        if not is_its_own or any(each.is_kept for each in copies):
            return
        if copies and copies[-1].inline_label:
            self._relabeller.relabel([replace(half, label=copies[-1].inline_label)], [copies])
            return
        for entry in copies:
            self._relabeller.unlabel(entry)
        self.ledger.drop_early_labels([str(half.id)])
        if copies:
            _log.info("That had given %.80r a label, so it waits for one again.", str(half.id))

    # Warnings

    def warn(self) -> None:
        self.classifier.warn()
        if self._outranked:
            _log.warning(
                "Some rows (%d), such as %.80r, have another label than a person gave them on the "
                "review page. The person's stands.",
                len(self._outranked),
                self._outranked[0],
            )
            self._outranked = []
        reason = self._stats.why_no_accuracy()
        is_due = self._stats.scored >= _LABELS_BEFORE_A_WARNING and not self._has_warned_of_labels
        if not (reason and is_due):
            return
        self._has_warned_of_labels = True
        consequence = ""
        if self.classifier.answers.may_abstain and self._relabeller.feedback.sample is None:
            consequence = ", and the thresholds stay as they are"
        elif self._stats.is_mostly_asked():
            return
        _log.warning("There is no accuracy to report%s: %s.", consequence, reason)


def _ends_a_group(action: Keep | Predict, classes: set[str]) -> bool:
    """The next document must see a label taken back, and one that is refused left out."""
    if isinstance(action, Keep):
        takes_back = any(each.label for each in action.replaces)
        is_early = action.label != action.inline_label
        if takes_back or (is_early and not classes.issuperset(classes_of(action.label))):
            return True
    return action.correction is not None


def _is_taught(group: _Group, n: int) -> bool:
    """Tell whether a record's late label is a teacher's, and so not the truth."""
    waiting = group.known[n].waiting
    return is_by_teacher(group.records[n].given or (waiting.given if waiting else None))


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
