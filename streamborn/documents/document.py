"""What goes in, and what comes out."""

from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any, NamedTuple, TypeVar

from streamborn.plugins import Message, Prediction

_Tuple = TypeVar("_Tuple", bound=tuple[Any, ...])


class Document(NamedTuple):
    """A parsed record. Every stage passes it on whole, and only the classifier takes it apart."""

    id: str | int
    text: str
    label: str | None = None
    has_id: bool = True  # else `id` is its origin
    message: Message = Message(None, "")  # as the source gave it, with its origin


class Result(NamedTuple):
    """An accepted document. It has no prediction if nobody wanted one."""

    document: Document
    prediction: Prediction | None = None
    explanation: list[tuple[object, float]] | None = None


class Reject(NamedTuple):
    """A record that cannot be used, and that has changed nothing. Later stages pass it on."""

    message: Message
    reason: str
    lacks_text: bool = False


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


def many(kind: type[_Tuple], *columns: Sequence[Any]) -> list[_Tuple]:
    """Make named tuples from a column for each field, at half the cost of calling their class."""
    return list(map(tuple.__new__, repeat(kind), zip(*columns, strict=True)))
