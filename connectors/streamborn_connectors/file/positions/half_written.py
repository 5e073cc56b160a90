"""Finds a record that an earlier run read while it was half written.

Nothing tells such a record from a finished one that lacks its line break, until the file grows.
"""

from collections.abc import Callable
from itertools import chain
from typing import Any, NamedTuple

from streamborn.plugins import Message
from streamborn_connectors.codecs import JsonCodec
from streamborn_connectors.file.dialect import Dialect
from streamborn_connectors.file.formats.content import BUFFER_BYTES
from streamborn_connectors.file.formats.layout import Mails, Table
from streamborn_connectors.file.formats.lines import Consumed, Lines
from streamborn_connectors.file.formats.mbox import begins_a_mail
from streamborn_connectors.file.formats.records import look_at, read_records


class Resume(NamedTuple):
    """Where to go on in a file, and what was read before of the record that begins there."""

    after: Consumed | None
    half_written: tuple[Message, ...] = ()


class _LinesAsTheyWere(Lines):
    """Guesses the encoding and the layout from what lies before its stop, as a run then did."""

    def sample(self) -> bytes:
        return super().sample()[: self._left]


def resume_in(file: Any, name: str, dialect: Dialect, known: Consumed | None) -> Resume:
    """Go on after the `known` part of a file, or before a record that reaches past its end."""

    def from_the_start(stop: int = 2**62) -> Lines:
        file.seek(0)
        return _LinesAsTheyWere(file, name, dialect, stop)

    resume = Resume(known)
    if known and _may_end_in_a_record(from_the_start, known.length):
        resume = _before_last_record(from_the_start, known.length, dialect) or resume
    file.seek(0)
    return resume


def _may_end_in_a_record(from_the_start: Callable[..., Lines], length: int) -> bool:
    """This spares nearly every file the search."""
    lines = from_the_start()
    if lines.holds_rows:
        return False
    layout, _ = look_at(lines)
    if layout is None:
        return True
    if isinstance(layout, Mails):
        lines.jump(Consumed(length))
        following = lines.take_piece(BUFFER_BYTES).lstrip()
        return bool(following) and not (layout.is_mbox and begins_a_mail(following))
    if isinstance(layout, Table) and _may_end_in_a_quoted_cell(from_the_start, length):
        return True
    lines = from_the_start()
    lines.jump(Consumed(length - 1))
    edge = lines.take_piece(1) + lines.take_piece(1)
    has_grown = len(edge) == 2
    return has_grown and b"\n" not in edge and b"\r" not in edge


def _may_end_in_a_quoted_cell(from_the_start: Callable[..., Lines], length: int) -> bool:
    """A stray quote can spoil the count, so also look whether the next quote seems to close one."""
    lines = from_the_start(length)
    quote = (getattr(lines.dialect.codec, "quote", None) or '"').encode()
    if sum(each.count(quote) for each in iter(lambda: lines.take_piece(BUFFER_BYTES), b"")) % 2:
        return True
    rest = from_the_start()
    rest.jump(Consumed(length))
    before, found, _ = rest.take_piece(BUFFER_BYTES).partition(quote)
    return bool(found) and before[-1:] not in b"\n,;|\t "


def _before_last_record(
    from_the_start: Callable[..., Lines], length: int, dialect: Dialect
) -> Resume | None:
    lines = from_the_start()
    start: Consumed | None = None
    for messages in read_records(lines):
        if lines.consumed.length > length:
            finished = messages[-1]
            break
        start = lines.consumed.copy()
    else:
        return None
    batches = read_records(from_the_start(length), start and start.copy())
    half = tuple(chain.from_iterable(batches))
    if half in ((), (finished,)):
        return None
    # Then it was whole, and another record was appended with no line break between them.
    if all(_is_readable(each, dialect) for each in half) and not _is_readable(finished, dialect):
        return None
    return Resume(start, half)


def _is_readable(message: Message, dialect: Dialect) -> bool:
    if message.error or dialect.is_binary or not isinstance(message.payload, bytes):
        return not message.error
    try:
        (dialect.codec or JsonCodec()).decode(message.payload)
    except ValueError:
        return False
    return True
