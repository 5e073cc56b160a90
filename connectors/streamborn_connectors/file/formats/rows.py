"""The rows of Parquet, Avro and workbooks, as JSON Lines in which each has the line of its number.

A row is an object, or else a pair of that and the columns in which a formula has no value.
Saved positions hash these lines, so a change to their bytes makes known files look rewritten.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import orjson

from streamborn.plugins import Message, StreambornError, field_key, read_json
from streamborn_connectors.file.failures import Unreadable

RowFixer = Callable[[dict[str, Any]], dict[str, Any] | None]
"""Corrects each row after it has been hashed, or drops it. It must see all rows, in order."""

_MOST_EXPANSION = 200  # far more than real text has


def line_of(record: dict[str, Any], valueless: Sequence[str] = ()) -> bytes:
    row = (record, valueless) if valueless else record
    return orjson.dumps(row, _as_text, orjson.OPT_APPEND_NEWLINE | orjson.OPT_NON_STR_KEYS)


def checked_row(
    message: Message, fields: Collection[str], fix_row: RowFixer | None
) -> Message | None:
    """Reject a row that lacks the value of a wanted field. Other columns do not matter."""
    line = message.payload
    if message.error or not isinstance(line, bytes) or not (fix_row or line.startswith(b"[")):
        return message
    row = read_json(line)
    record, valueless = row if isinstance(row, list) else (row, [])
    error = None
    wanted = [column for column in valueless if field_key(column) in fields]
    if wanted:
        error = (
            f"the field {wanted[0]!r} holds a formula that failed or has no saved value; in a "
            "spreadsheet, correct it or make it text, and save again"
        )
    record = fix_row(record) if fix_row else record
    return None if record is None else message._replace(payload=record, error=error)


def expands_hugely(packed: int, unpacked: int) -> bool:
    return unpacked > _MOST_EXPANSION * packed


def too_large(unpacked: int) -> Unreadable:
    return Unreadable(
        f"has a part that unpacks to {unpacked:,} bytes; save it as CSV, or raise max_record_bytes"
    )


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    try:
        yield
    except (Unreadable, StreambornError, MemoryError):
        raise
    except Exception as error:  # these parsers raise whatever the damage leads them to
        raise Unreadable(
            f"is a damaged or unfinished {kind}: {error}", may_be_unfinished=True
        ) from None


def _as_text(value: object) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
