"""What goes into the pipeline, and what comes out.

These are structs, because a job makes several for each record, and named tuples cost far more.
"""

import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import Enum, IntFlag, StrEnum, auto
from typing import Any

from msgspec import Struct

from streamborn.plugins import Batch, Label, Message, Prediction

CONTENT_ID = "sha256:"  # how a `content_id` begins
TEACHER = "teacher"  # as who gave a label
NO_MESSAGE = Message(None, "")  # for a document that is held without its source's record


class Kind(StrEnum):
    """What the records of a batch are for. The journal holds these values."""

    DOCUMENT = auto()  # from a source: it is predicted, and learned if it has a label
    LATE_LABEL = auto()  # from `[labels]`: an id and a label
    QUESTION = auto()  # over HTTP: it is predicted, and any label is ignored
    POSTED_LABEL = auto()  # over HTTP: a label with an id, a text or both
    UNDO = auto()  # over HTTP: an id whose label is taken back
    TRIAL = auto()  # for the review page: it gets suggestions, and is neither kept nor counted


class Mark(IntFlag):
    """What the review page knows of an answer. The journal and the kept labels hold the values."""

    REVIEWED = 1  # it was given there
    ASKED = 2  # the queue chose its document, so its outcome cannot have
    NONE_OF_THESE = 4  # in place of a label: the document is of no class
    CHECKED = 8  # a person has looked at the label again, and kept it
    RESTORED = 16  # by an undo, which withdraws the answer in between


class Given(Struct, frozen=True, array_like=True, gc=False):
    """Who gave a label, or took one back, and when. Either may be unknown."""

    by: str | None = None
    time: float | None = None
    marks: int = 0


def has_mark(given: Given | None, mark: Mark) -> bool:
    return given is not None and bool(given.marks & mark.value)


def is_by_teacher(given: Given | None) -> bool:
    return given is not None and given.by == TEACHER


class Document(Struct, frozen=True, gc=False):
    """A parsed record. A label or an undo that names only an id has an empty text."""

    id: str | int
    text: str
    label: Label | None = None
    has_id: bool = True  # else `id` is its origin
    message: Message = NO_MESSAGE  # as the source gave it, with its origin
    vector: bytes | None = None  # its own: float32, of unit length
    columns: tuple[str, ...] = ()  # its categories and numbers, as features
    kept: dict[str, Any] | None = None  # the fields that pass through to the output
    values: dict[str, Any] | None = None  # its categories and numbers, as the record had them
    given: Given | None = None  # of a label or an undo that was posted
    learned_as: Label | None = None  # in place of `label`, if the job's first model has learned it

    def __str__(self) -> str:
        return self.text

    def has_content(self) -> bool:
        return bool(self.text.strip() or self.vector or self.columns)


class Reject(Struct, frozen=True, gc=False):
    """A record that cannot be used, and that has changed nothing."""

    message: Message
    reason: str
    lacks_text: bool = False
    label: Label | None = None  # if that could be read


class Result(Struct, frozen=True, gc=False):
    """An accepted document. It has no prediction if nobody wanted one."""

    document: Document
    prediction: Prediction | None = None
    details: dict[str, Any] | None = None  # further fields of its line, such as an explanation
    refused_label: Reject | None = None  # one that came apart from it, and was to be learned now


class Effect(Enum):
    """What a label or an undo has done. A label's receipt shows the value as its `status`."""

    LEARNED = "learned"
    CORRECTED = "corrected"
    REPEATED = "repeated"
    WAITING = "waiting"
    FORGOTTEN = "forgotten"
    UNDONE = "undone"
    NOTHING_TO_UNDO = "nothing to undo"


class Receipt(Struct, frozen=True, gc=False):
    """An accepted label or undo."""

    document: Document
    effect: Effect


Parsed = Document | Reject
Outcome = Result | Receipt | Reject
"""Each message gets exactly one."""


def coarse(columns: Sequence[str]) -> tuple[str, ...]:
    """Give one feature for each value, as people are shown them and as older models count them."""
    return tuple(each for each in columns if "=" in each)


def content_id(document: Document, label: Label | None) -> str:
    """Name a document that has no id of its own, for the list of forgotten ones.

    With no label, the name stands for its content under any label.
    """
    content = ascii([document.text, label, coarse(document.columns), document.vector])
    return CONTENT_ID + hashlib.sha256(content.encode()).hexdigest()


def content_ids(document: Document, aliases: Mapping[Any, Any]) -> list[str]:
    """List the names that it may have been forgotten under, also before an edit of the classes."""
    if document.has_id:
        return []
    label = document.label or document.learned_as
    old_names = [old for old, new in aliases.items() if new == label]
    return [content_id(document, each) for each in {None, label, *old_names}]


def is_among(document: Document, forgotten: Collection[str], aliases: Mapping[Any, Any]) -> bool:
    if str(document.id) in forgotten:
        return True
    return bool(forgotten) and any(each in forgotten for each in content_ids(document, aliases))


def results_in(outcomes: Iterable[Outcome]) -> list[Result]:
    return [each for each in outcomes if type(each) is Result]


def documents_in(parsed: Iterable[Parsed]) -> list[Document]:
    return [each for each in parsed if type(each) is Document]


def rejected(document: Document, reason: object) -> Reject:
    return Reject(document.message, str(reason), label=document.label)


def around_rejects(records: Sequence[Parsed | Outcome], outcomes: list[Outcome]) -> list[Outcome]:
    """Keep each reject in its place, and put the outcomes in the places of the other records."""
    if len(records) == len(outcomes):
        return outcomes
    following = iter(outcomes)
    return [each if isinstance(each, Reject) else next(following) for each in records]


def batch_of(documents: Sequence[Document], with_labels: bool = True) -> Batch:
    """Turn documents into the columns that a model takes."""
    columns = [each.columns for each in documents]
    vectors = [each.vector for each in documents]
    return Batch(
        texts=[each.text for each in documents],
        labels=[each.label for each in documents] if with_labels else [None] * len(documents),
        columns=columns if any(columns) else (),
        vectors=vectors if any(vectors) else (),
        ids=[each.id for each in documents],
    )
