"""Decides what a record calls for, given what the ledger keeps of its id. It changes nothing.

The tables in docs/guides/late-labels.md and docs/reference/http.md say the same in words.
The `Joiner` does the work.
"""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from streamborn.documents.document import Document, Effect, Kind, Mark, has_mark, is_by_teacher
from streamborn.plugins import Label
from streamborn.state.ledger_rows import Entry


class Known(Struct, frozen=True, gc=False):
    """What the ledger has for one id."""

    copies: Sequence[Entry] = ()  # of its document, the newest last
    early_label: Label | None = None
    is_forgotten: bool = False
    waiting: Entry | None = None  # its row among the kept labels, while that has no document
    is_outdated: bool = False  # the record is read a second time, and a kept label came after it

    def has_persons_label(self) -> bool:
        """Any label that is not a teacher's counts as one, and outranks a teacher's."""
        if self.early_label:
            return not (self.waiting and is_by_teacher(self.waiting.given))
        return any(e.answer() is not None and not is_by_teacher(e.given) for e in self.copies[-1:])

    def of_newest(self) -> Sequence[Entry]:
        """Leave out other documents that once had the same origin, as before a rotation."""
        if len(self.copies) < 2 or self.copies[-1].has_id:
            return self.copies
        newest = self.copies[-1].document()
        return [each for each in self.copies if each.is_copy_of(newest)]


UNKNOWN = Known()


class Keep(Struct, frozen=True, gc=False):
    """Predict the document, learn it if there is a `label`, and keep it."""

    label: Label | None
    inline_label: Label | None  # the one that came inside it, from its source
    replaces: Sequence[Entry] = ()  # copies with an older text, which are then taken back
    correction: Label | None = None  # a label that it gets once it is kept
    receipt: Effect | None = None  # for a posted label, which gets that in place of an answer


class Predict(Struct, frozen=True, gc=False):
    """Only predict the document. A `correction` then goes to its kept `copies`."""

    is_repeated_label: bool = False
    correction: Label | None = None
    copies: Sequence[Entry] = ()


class Relabel(Struct, frozen=True, gc=False):
    """Give the label to these copies."""

    copies: Sequence[Entry]
    effect: Effect


class Wait(Struct, frozen=True, gc=False):
    """Keep the label until its document comes."""


class Drop(Struct, frozen=True, gc=False):
    """Drop the label, since its id was forgotten."""


class Unlabel(Struct, frozen=True, gc=False):
    """Take back the labels of these copies, and any label that waits."""

    copies: Sequence[Entry]


Action = Keep | Predict | Relabel | Wait | Drop | Unlabel


def action_for(kind: Kind, record: Document, known: Known, dedupe: bool) -> Action:
    if kind is Kind.LATE_LABEL:
        return _for_label(record, known)
    if kind is Kind.POSTED_LABEL:
        is_restored = has_mark(record.given, Mark.RESTORED)
        if is_by_teacher(record.given) and known.has_persons_label() and not is_restored:
            return Relabel((), Effect.REPEATED)
        return _for_posted_label(record, known)
    if kind is Kind.UNDO:
        return _for_undo(record, known)
    return _for_document(record, known, dedupe, is_question=kind is Kind.QUESTION)


def _for_document(document: Document, known: Known, dedupe: bool, is_question: bool) -> Action:
    if known.is_forgotten or known.is_outdated:
        return Predict()
    if document.learned_as:  # the job's first model has this very copy
        return Keep(None, None, correction=known.early_label)

    label = known.early_label or document.label
    copies = known.copies
    if not document.has_id:  # a line number comes round again after a rotation
        copies = [each for each in copies if each.is_copy_of(document)]
    if not copies:
        return Keep(label, document.label)

    newest = copies[-1]
    if is_by_teacher(newest.given):  # its answer was only for that text, and until a label came
        newest = replace(newest, label=None)
    is_revision = _revises(document, newest)
    was_placeholder = is_revision and not newest.inline_label
    if label and newest.label and not (dedupe or was_placeholder):
        return Keep(label, document.label)  # it is learned again, beside its copies

    is_new_label = label is not None and label != newest.inline_label
    # A question that reuses the id of a labelled document must not take over that label.
    if is_revision and not (is_question and newest.answer() is not None):
        return Keep(label if is_new_label else newest.label, document.label, replaces=copies)
    if is_new_label:
        return Predict(correction=label, copies=copies)
    return Predict(is_repeated_label=label is not None)


def _revises(document: Document, copy: Entry) -> bool:
    """A new text replaces the kept one, unless only the kept one came with a label."""
    has_new_text = document.has_content() and not copy.is_copy_of(document)
    return has_new_text and (document.label is not None or copy.inline_label is None)


def _for_label(label: Document, known: Known) -> Action:
    copies = known.of_newest()
    if known.is_outdated:
        return Relabel((), Effect.REPEATED)
    if not copies:
        return Drop() if known.is_forgotten else Wait()
    if copies[-1].label is None:  # the newest waits for it
        return Relabel(copies[-1:], Effect.LEARNED)
    if all(each.label == label.label for each in copies):
        return Relabel(copies, Effect.REPEATED)
    return Relabel(copies, Effect.CORRECTED)


def _for_undo(undo: Document, known: Known) -> Action:
    """The answer "none of these" is an undo with a mark, so no model ever learns from it."""
    copies = known.of_newest()
    answered = [each for each in copies if each.answer() is not None]
    if has_mark(undo.given, Mark.NONE_OF_THESE):
        return Unlabel(answered or copies[-1:])
    return Unlabel(answered)


def _for_posted_label(label: Document, known: Known) -> Action:
    """One that brings a new text, or an edited one, is a document with an early label."""
    if known.is_forgotten or not label.has_content():
        return _for_label(label, known)
    if not known.copies:
        return Keep(label.label, None, receipt=Effect.LEARNED)
    newest = known.copies[-1]
    if _is_part_of(label, newest):
        return _for_label(label, known)
    effect = Effect.CORRECTED if newest.label else Effect.LEARNED
    return Keep(label.label, newest.inline_label, replaces=known.of_newest(), receipt=effect)


def _is_part_of(label: Document, copy: Entry) -> bool:
    """A line of `[unsure]` comes back with its text, but without its columns."""
    filled = replace(
        label,
        text=label.text if label.text.strip() else copy.text,
        vector=label.vector or copy.vector,
        columns=label.columns or copy.columns,
    )
    return copy.is_copy_of(filled)
