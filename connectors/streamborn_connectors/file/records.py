"""Cuts lines into records: one a line, or the rows of a table."""

import codecs
import csv
import logging
import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from streamborn.plugins import Codec, Message, StreambornError
from streamborn_connectors.codecs import CsvCodec, decode_text, name_cells
from streamborn_connectors.file.lines import Consumed, Lines, Unfinished, reading
from streamborn_connectors.oversize import too_long

LINE_SUFFIXES = (".jsonl", ".ndjson")
TABLE_SUFFIXES = (".csv", ".tsv")

_DELIMITERS = ",;\t|"
_SUSPICIOUS_LINES = 5
_UNREADABLE = {
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "UTF-16 text",
    (b"PK\x03\x04",): "a zip archive or a workbook",
    (b"PAR1\x15",): "a Parquet file",
}
_log = logging.getLogger(__name__)


def suffix_of(name: str) -> str:
    return PurePath(name.lower().removesuffix(".gz")).suffix


def read_records(
    lines: Lines, codec: Codec | None, resume: Consumed | None = None
) -> Iterator[Message]:
    """Yield each record just after consuming it. With no codec, go by the name and content."""
    with reading(lines.name):
        first = _first_line(lines)
        is_a_guess = codec is None and suffix_of(lines.name) not in TABLE_SUFFIXES
        codec = codec or _guess_codec(lines.name, first)
        if isinstance(codec, CsvCodec) and first:
            delimiter, origin = codec.delimiter or _guess_delimiter(first), lines.origin()
            records = _table(lines, delimiter, codec.columns or _header(lines, delimiter))
            if is_a_guess and not lines.peek():  # more likely a plain text with a comma in it
                reason = 'neither JSON, such as {"text": "hello"}, nor a CSV header with rows below'
                yield Message(first.rstrip(b"\r\n"), origin, error=reason)
        else:
            records = _one_a_line(lines)
        if resume and resume.length >= lines.consumed.length:
            lines.jump(resume)
        yield from records


def has_a_record_a_line(stream: Any, name: str, codec: Codec | None) -> bool:
    first = _first_line(Lines(stream, name, 1 << 20))
    return not isinstance(codec or _guess_codec(name, first), CsvCodec)


def _first_line(lines: Lines) -> bytes:
    """Consume a byte-order mark and blank lines, and peek at the line after them."""
    line = lines.take()
    while line.startswith(bytes(4)):  # the hole left by a writer whose file was truncated under it
        lines.consume(line[: len(line) - len(rest := line.lstrip(b"\0"))])
        line = rest if rest.endswith(b"\n") else rest + lines.take()
    for magic, kind in _UNREADABLE.items():
        if line.startswith(magic):
            raise StreambornError(f"{lines.name} is {kind}; save it as UTF-8 CSV or JSON Lines")
    if line.startswith(codecs.BOM_UTF8):
        lines.consume(codecs.BOM_UTF8)
        line = line.removeprefix(codecs.BOM_UTF8)
    while line.isspace():
        lines.consume(line)
        line = lines.take()
    if re.search(rb"\r[^\r\n]", line) and not line.endswith(b"\n"):
        raise StreambornError(f"{lines.name} ends its lines with CR alone; save it with LF or CRLF")
    lines.give_back([line])
    return line


def _guess_codec(name: str, first_line: bytes) -> CsvCodec | None:
    suffix = suffix_of(name)
    if suffix in LINE_SUFFIXES and first_line.strip() != b"[":
        return None
    if suffix in TABLE_SUFFIXES:
        return CsvCodec()
    if re.match(rb"\s*\[\s*(\{|$)", first_line):
        raise StreambornError(f"{name} is a JSON array; save it as JSON Lines, one object a line")
    if suffix == ".json" or first_line.lstrip().startswith((b"{", b"[")):
        return None
    return CsvCodec() if any(ord(each) in first_line for each in _DELIMITERS) else None


def _guess_delimiter(header: bytes) -> str:
    unquoted = re.sub(rb'"[^"]*"', b"", header)
    return max(_DELIMITERS, key=lambda delimiter: unquoted.count(ord(delimiter)))


def _one_a_line(lines: Lines) -> Iterator[Message]:
    while line := lines.take():
        origin, record = lines.origin(), line.rstrip(b"\r\n")
        if len(record) > lines.max_record_bytes:
            yield _skip_long_record(lines, [line], quoted=False)
            continue
        lines.consume(line)
        if record and not record.isspace():
            yield Message(record.removeprefix(codecs.BOM_UTF8), origin)


def _header(lines: Lines, delimiter: str) -> tuple[str, ...]:
    for row in _rows(lines, delimiter):
        if isinstance(row, Message):
            raise StreambornError(f"cannot read the header at {row.origin}: {row.error}")
        names = row[0]
        while not names[-1].strip():  # a spreadsheet's unused columns
            names.pop()
        return tuple(names)
    return ()


def _table(lines: Lines, delimiter: str, columns: tuple[str, ...]) -> Iterator[Message]:
    for row in _rows(lines, delimiter, len(columns)):
        if isinstance(row, Message):
            yield row
            continue
        cells, raw, origin = row
        try:
            yield Message(name_cells(columns, cells), origin)
        except ValueError as error:
            yield Message(raw, origin, error=str(error))


class _TooLong(Exception):
    pass


def _rows(
    lines: Lines, delimiter: str, n_columns: int = 0
) -> Iterator[tuple[list[str], bytes, str] | Message]:
    """Yield each row's cells, content and origin, or else the reason why it cannot be read."""
    csv.field_size_limit(max(csv.field_size_limit(), min(lines.max_record_bytes, 2**31 - 1)))
    taken: list[bytes] = []
    size = 0

    def next_line() -> str:
        nonlocal size
        if line := lines.take():
            taken.append(line)
        if size + len(line.rstrip(b"\r\n")) > lines.max_record_bytes:
            raise _TooLong("a quoted cell does not end")
        size += len(line)
        return line.decode(errors="replace")

    while True:
        origin, taken, size = lines.origin(), [], 0
        try:
            cells = next(csv.reader(iter(next_line, ""), delimiter=delimiter, strict=True), None)
        except (_TooLong, Unfinished, csv.Error) as error:
            if isinstance(error, Unfinished) and not _is_astray(taken, delimiter, n_columns):
                raise
            if isinstance(error, _TooLong) and not _look_like_rows(taken[1:], delimiter, n_columns):
                yield _skip_long_record(lines, taken, quoted=True)
                continue
            # A stray quote has swallowed the lines after its own. They get another chance.
            lines.consume(taken[0])
            lines.give_back(taken[1:])
            reason = f"not valid CSV, perhaps from a stray quote: {error}"
            yield Message(taken[0].rstrip(b"\r\n"), origin, error=reason)
            continue
        if cells is None:
            return
        for line in taken:
            lines.consume(line)
        raw = b"".join(taken).rstrip(b"\r\n")
        try:
            decode_text(raw)
        except ValueError as error:
            yield Message(raw, origin, error=str(error))
            continue
        if _is_astray(taken, delimiter, n_columns):
            _log.warning(
                "%s has %d lines that look like rows. Is a quote astray?", origin, len(taken)
            )
        if any(map(str.strip, cells)):
            yield cells, raw, origin


def _is_astray(taken: list[bytes], delimiter: str, n_columns: int) -> bool:
    return len(taken) > _SUSPICIOUS_LINES and _look_like_rows(taken[1:], delimiter, n_columns)


def _look_like_rows(lines: list[bytes], delimiter: str, n_columns: int) -> bool:
    """Tell the rows that a stray quote has swallowed from the lines of one long cell."""
    rows = sum(line.count(delimiter.encode()) + 1 == n_columns for line in lines)
    return n_columns > 1 and rows > 0.8 * len(lines)


def _skip_long_record(lines: Lines, taken: list[bytes], quoted: bool) -> Message:
    """Consume the rest of a record piece by piece, so that it never sits in memory."""
    origin, first_line, quotes = lines.origin(), lines.consumed.lines, 0
    lines.give_back(taken)
    while piece := lines.take():
        lines.consume(piece)
        quotes += quoted and piece.count(b'"')
        if piece.endswith(b"\n") and quotes % 2 == 0:
            break
    spanned = lines.consumed.lines - first_line
    hint = f". It spans {spanned:,} lines: is a quote left open?" if spanned > 1 else ""
    return too_long(taken[0], origin, lines.max_record_bytes, hint)
