"""Saves a person's answer, unless its document has changed in a way that they have not seen."""

import time
from collections.abc import Sequence
from itertools import groupby
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import replace

from streamborn._errors import RecordError
from streamborn.documents.document import (
    TEACHER,
    Document,
    Given,
    Kind,
    Mark,
    Reject,
    has_mark,
    is_by_teacher,
)
from streamborn.documents.labels import several_labels, tags_of
from streamborn.documents.parser import checked_name
from streamborn.runtime.stores.base import Store
from streamborn.serve.review import views
from streamborn.serve.review.job_reader import JobReader
from streamborn.state.ledger import Ledger
from streamborn.state.ledger_rows import Entry

_MOST_IDS = 10_000


class Answer(Struct, forbid_unknown_fields=True):
    """The body of `/v1/review/answer`. No classes mean "none of these", and null no answer."""

    ids: Annotated[list[str], Meta(min_length=1, max_length=_MOST_IDS)]
    labels: list[str] | None
    by: str
    seen: dict[str, str] = {}  # by id, the version that the person was shown
    was_asked: bool = False
    is_undo: bool = False  # then each document gets back its answer before the one that was seen


class Saved(Struct):
    """What has come of an answer."""

    saved: list[dict[str, Any]] = []
    conflicts: list[dict[str, Any]] = []
    revised: list[str] = []
    gone: list[str] = []


def save_answer(job: JobReader, answer: Answer, ids: Sequence[str], done: Saved) -> str | None:
    """Do so for some of its ids, on the loop's thread, and add to what is `done`.

    If they may not outlive a kill, say why.
    """
    wanted = _checked(answer, job.loop.store)
    copies = job.ledger.entries(ids)
    documents = []
    for id_ in ids:
        entry = copies[id_][-1] if id_ in copies else None
        seen = answer.seen.get(id_)
        if entry is None:
            done.gone.append(id_)
        elif seen is not None and not seen.startswith(views.text_version(entry)):
            done.revised.append(id_)
        elif answer.is_undo and seen == views.version_of(entry):
            documents.append(_answer_before(job.ledger, entry, wanted))
        elif not answer.is_undo and _may_replace(entry, seen, wanted):
            documents.append(_answer_for(entry, wanted))
        else:
            done.conflicts.append(views.answer_of(entry))

    outcomes = []
    for has_labels, group in groupby(documents, lambda each: each.label is not None):
        kind = Kind.POSTED_LABEL if has_labels else Kind.UNDO
        outcomes += job.loop.requests.process(list(group), kind)
    failure = job.loop.requests.save()
    for outcome in outcomes:
        if isinstance(outcome, Reject):
            raise RecordError(outcome.reason)
    saved = job.ledger.entries([str(each.id) for each in documents])
    done.saved += [views.answer_of(saved[id_][-1]) for id_ in ids if id_ in saved]
    return failure


def _checked(answer: Answer, store: Store) -> Document:
    """Give the answer as a label, or as an undo, that has no id yet."""
    try:
        name = checked_name(answer.by)
        label = several_labels(answer.labels, "labels", store.job.fields)
    except ValueError as error:
        raise RecordError(str(error)) from None
    if not name or name == TEACHER:
        raise RecordError(f"`by` must be a person's name, and not {answer.by!r:.60}")
    if answer.labels and not label:
        raise RecordError("a class needs a name")
    if isinstance(label, tuple) and not store.classifier.learner.multi_label:
        raise RecordError("this model takes one label for each document")
    marks = Mark.REVIEWED
    if answer.was_asked:
        marks |= Mark.ASKED
    if answer.labels == [] and not store.classifier.learner.multi_label:
        label = None
        marks |= Mark.NONE_OF_THESE
    return Document("", "", label, given=Given(name, time.time(), marks.value))


def _may_replace(entry: Entry, seen: str | None, wanted: Document) -> bool:
    assert wanted.given
    if entry.answer() is None or seen == views.version_of(entry):
        return True
    is_an_answer = wanted.label is not None or has_mark(wanted.given, Mark.NONE_OF_THESE)
    if is_by_teacher(entry.given):
        return is_an_answer
    is_their_own = entry.given is not None and entry.given.by == wanted.given.by
    is_the_same = is_an_answer and entry.answer() == tags_of(wanted.label)
    return is_their_own and is_the_same  # so it was sent again


def _answer_for(entry: Entry, wanted: Document) -> Document:
    given = wanted.given
    assert given
    if entry.label and entry.label == wanted.label and not has_mark(given, Mark.ASKED):
        given = replace(given, marks=given.marks | Mark.CHECKED.value)
    return replace(wanted, id=entry.id, given=given)


def _answer_before(ledger: Ledger, entry: Entry, undo: Document) -> Document:
    """It comes back under the name of whoever gave it."""
    given = undo.given
    assert given
    label = None
    for row in ledger.kept_labels.histories([entry.id]).get(entry.id, ()):
        before = row.entry
        if row.superseded_by == entry.sequence and before.given and before.answer() is not None:
            label = before.label
            given = replace(before.given, time=given.time)
    given = replace(given, marks=given.marks | Mark.RESTORED.value)
    return Document(entry.id, "", label, given=given)
