"""The stage that keeps documents in the ledger, and brings them together with their labels.

It looks up each record's id, has `join.action_for` choose an action, and carries that out.
"""

import logging
import re
import time
from collections.abc import Iterator, Sequence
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
    has_mark,
)
from streamborn.documents.labels import classes_of
from streamborn.documents.stage import Stage
from streamborn.labels.half_written import HalfWritten
from streamborn.labels.intake import Group, Intake, refused_label
from streamborn.labels.join import (
    UNKNOWN,
    Action,
    Keep,
    Known,
    Predict,
    Relabel,
    Unlabel,
    Wait,
    action_for,
)
from streamborn.labels.keeper import Keeper, confirms
from streamborn.labels.lookup import copies_of, look_up, note_forgotten_contents, note_outdated
from streamborn.labels.relabeller import Relabeller
from streamborn.labels.retention import Expiry, Retention
from streamborn.plugins import Recognizer
from streamborn.state.ledger import Ledger
from streamborn.state.ledger_rows import Entry

_LABELS_BEFORE_A_WARNING = 100
_ESCAPED = re.compile(r"'\s*[-+=@－＋＝＠]")

_log = logging.getLogger(__name__)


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
        self._intake = Intake(classifier, ledger, retention, self._relabeller, self.keeper)
        self._half_written = HalfWritten(classifier, ledger, self._relabeller)
        self.read_before: dict[Kind, Recognizer] = {}  # what the sources gave before a rollback
        self._has_warned_of_labels = False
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

    def undo_half_written(self, halves: Sequence[Document], kind: Kind) -> None:
        self._half_written.undo(halves, kind)

    def _join(self, ids: list[str], records: Sequence[Document], kind: Kind) -> list[Outcome]:
        known_by_id = look_up(self.ledger, ids, kind)
        if kind is Kind.DOCUMENT and self.ledger.lists_contents():
            note_forgotten_contents(self.ledger, self.classifier.learner, records, known_by_id)
        if kind in self.read_before:
            note_outdated(records, known_by_id, self.read_before[kind])
        if kind in (Kind.DOCUMENT, Kind.QUESTION):
            return self._join_documents(ids, records, kind, known_by_id)
        known = list(map(known_by_id.get, ids, repeat(UNKNOWN)))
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
            return self._intake.classify_and_keep(Group(kind, list(documents)))
        outcomes = []
        group = Group(kind)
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
            dedupe = self.retention.dedupe or id_ in self._half_written.read_again
            self._half_written.read_again.discard(id_)
            action: Any = action_for(kind, document, own, dedupe)
            group.add(document, action, own)
            if _ends_a_group(action, classes):
                outcomes += self._intake.classify_and_keep(group)
                if action.correction and type(outcomes[-1]) is Result:
                    outcomes[-1] = self._correct_after(outcomes[-1], document, action, own, kind)
                group = Group(kind)
                classes = set(self.classifier.learner.labels())
        return outcomes + self._intake.classify_and_keep(group)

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
            group = Group(kind)
            for label, keep, own in run:
                group.add(label, keep, own)
                if keep.replaces:
                    outcomes += self._intake.classify_and_keep(group)
                    group = Group(kind)
            outcomes += self._intake.classify_and_keep(group)
        return outcomes

    def _without_expired(self, known: Known, new_entries: int) -> Known:
        """Rows are deleted a batch at a time, but what counts as kept must not depend on that."""
        last_expired = self.ledger.last_number + new_entries - self.retention.documents
        copies = [each for each in known.copies if each.number > last_expired or each.is_kept]
        return replace(known, copies=copies)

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
            copies = copies_of(self.ledger, document)
        reject = self._relabel(kind, [label], [copies], [Known(copies)]).get(0)
        if not reject:
            return result
        if action.correction == document.label:  # it is the record's own
            return reject
        return replace(result, refused_label=refused_label(label, reject.reason))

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
        if _ESCAPED.match(id_) and not copies_of(self.ledger, label):
            label = replace(label, id=id_[1:])
        name = str(label.label)
        if _ESCAPED.match(name) and name not in self.classifier.learner.labels():
            label = replace(label, label=name[1:])
        return label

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
