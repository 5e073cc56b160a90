"""Saves a person's answer, unless it would replace one that they have not seen."""

import time
from collections.abc import Sequence
from typing import Annotated, Any

from msgspec import Meta, Struct

from streamborn._errors import RecordError
from streamborn.documents.document import (
    TEACHER,
    Document,
    Given,
    Kind,
    Mark,
    Reject,
    is_by_teacher,
)
from streamborn.documents.labels import classes_of, several_labels
from streamborn.documents.parser import checked_name
from streamborn.plugins import Label
from streamborn.runtime.loop import Loop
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
    seen: dict[str, list[str] | None] = {}  # by id, the answer that the person was shown
    was_asked: bool = False
    is_undo: bool = False  # so the answer before comes back, under its own name


class Saved(Struct):
    """What has come of an answer."""

    saved: list[str] = []
    conflicts: list[dict[str, Any]] = []
    gone: list[str] = []


def save_answer(job: JobReader, answer: Answer, ids: Sequence[str], done: Saved) -> str | None:
    """Do so for some of its ids, on the loop's thread, and add to what is `done`.

    If they may not outlive a kill, say why.
    """
    loop = job.loop
    learner = loop.store.classifier.learner
    rules = learner.class_rules()
    name, label = _checked(answer, loop)
    wanted = None if answer.labels is None else set(map(rules.renamed, classes_of(label)))
    copies = job.ledger.entries(ids)
    documents = []
    for id_ in ids:
        if id_ not in copies:
            done.gone.append(id_)
            continue
        entry = copies[id_][-1]
        shown = answer.seen.get(id_)
        seen = None if shown is None else set(map(rules.renamed, shown))
        if _may_replace(entry, seen, wanted, name):
            by: str | None = name
            if answer.is_undo and wanted is not None:
                by = _name_before(job.ledger, entry, wanted, name)
            given = Given(by, time.time(), _marks(answer, is_checked=seen == wanted))
            documents.append(Document(id_, "", label, given=given))
        else:
            done.conflicts.append(views.answer_of(entry))
    of_teacher = [Document(d.id, "") for d in documents if is_by_teacher(d.given)]
    loop.requests.process(list(of_teacher), Kind.UNDO)  # a teacher's label replaces no person's
    outcomes = loop.requests.process(list(documents), Kind.POSTED_LABEL if label else Kind.UNDO)
    failure = loop.requests.save()
    for outcome in outcomes:
        if isinstance(outcome, Reject):
            raise RecordError(outcome.reason)
        done.saved.append(str(outcome.document.id))
    return failure


def _checked(answer: Answer, loop: Loop) -> tuple[str, Label | None]:
    try:
        name = checked_name(answer.by)
        label = several_labels(answer.labels or [], "labels", loop.store.job.fields)
    except ValueError as error:
        raise RecordError(str(error)) from None
    if not name or name == TEACHER:
        raise RecordError(f"`by` must be a person's name, and not {answer.by!r:.60}")
    if answer.labels and not label:
        raise RecordError("a class needs a name")
    if isinstance(label, tuple) and not loop.store.classifier.learner.multi_label:
        raise RecordError("this model takes one label for each document")
    return name, label


def _may_replace(entry: Entry, seen: set[str] | None, wanted: set[str] | None, name: str) -> bool:
    answer = entry.answer()
    present = None if answer is None else set(answer)
    if present is None or present == seen:
        return True
    if is_by_teacher(entry.given):
        return wanted is not None
    is_their_own = entry.given is not None and entry.given.by == name
    return is_their_own and present == wanted  # so it was sent again


def _name_before(ledger: Ledger, entry: Entry, wanted: set[str], otherwise: str) -> str | None:
    """Say who gave the answer that the entry's has replaced, if that is the wanted one."""
    for row in ledger.kept_labels.histories([entry.id]).get(entry.id, ()):
        if row.superseded_by == entry.sequence and set(row.entry.answer() or ()) == wanted:
            return row.entry.given.by if row.entry.given else None
    return otherwise


def _marks(answer: Answer, is_checked: bool) -> int:
    marks = Mark(0)
    if answer.was_asked:
        marks |= Mark.ASKED
    if answer.labels == []:
        marks |= Mark.NONE_OF_THESE
    if is_checked and answer.labels and not answer.is_undo:
        marks |= Mark.CHECKED
    return marks.value
