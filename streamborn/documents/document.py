"""What goes in, and what comes out.

These are structs, because a job makes several for each record, and named tuples cost far more.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct

from streamborn.plugins import Message, Prediction


class Document(Struct, frozen=True, gc=False):
    """A parsed record. Every stage passes it on whole, and only the classifier takes it apart."""

    id: str | int
    text: str
    label: str | None = None
    has_id: bool = True  # else `id` is its origin
    message: Message = Message(None, "")  # as the source gave it, with its origin
    vector: bytes | None = None  # its own: float32, of unit length
    columns: tuple[str, ...] = ()  # its categories and numbers, as features
    kept: dict[str, Any] | None = None  # the fields that pass through to the output
    learned_as: str | None = None  # in place of `label`, if the job's first model has learned it


class Result(Struct, frozen=True, gc=False):
    """An accepted document. It has no prediction if nobody wanted one."""

    document: Document
    prediction: Prediction | None = None
    details: dict[str, Any] | None = None  # further fields of its line, such as an explanation


class Reject(Struct, frozen=True, gc=False):
    """A record that cannot be used, and that has changed nothing. Later stages pass it on."""

    message: Message
    reason: str
    lacks_text: bool = False
    label: str | None = None  # if that could be read


Parsed = Document | Reject
Outcome = Result | Reject


def accepted(outcomes: Iterable[Outcome]) -> list[Result]:
    return [each for each in outcomes if type(each) is Result]


def around_rejects(records: Sequence[Parsed | Result], outcomes: list[Outcome]) -> list[Outcome]:
    """Keep each reject in its place, and put the outcomes in the places of the other records."""
    if len(records) == len(outcomes):
        return outcomes
    following = iter(outcomes)
    return [each if isinstance(each, Reject) else next(following) for each in records]
