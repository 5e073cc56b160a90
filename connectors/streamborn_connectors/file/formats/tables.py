"""The rows of a CSV file, in which a stray quote costs one row."""

import csv
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple, cast

from streamborn.plugins import Message, StreambornError, field_key
from streamborn_connectors.codecs.csv import CsvCodec, name_cells
from streamborn_connectors.file.failures import Unfinished
from streamborn_connectors.file.formats.decoding import Decoder
from streamborn_connectors.file.formats.header import LaterHeaders, column_names
from streamborn_connectors.file.formats.layout import DELIMITERS, Table
from streamborn_connectors.file.formats.lines import Consumed, Lines
from streamborn_connectors.oversize import too_long

_SUSPICIOUS_LINES = 5
_LINE_OVERHEAD = 8  # so that a cell of a million empty lines is long, too
_LONGEST_HEADER = 10_000
_log = logging.getLogger(__name__)


class _Row(NamedTuple):
    """A row's cells, and the bytes that they came from."""

    cells: list[str]
    raw: bytes
    origin: str


class _TooLong(Exception):
    """A row has passed the limit on a record."""


class _Header(NamedTuple):
    """How the rows from some place on are read."""

    columns: tuple[str, ...]
    unnamed: int  # the blank cells after those
    delimiter: str


def table_records(
    lines: Lines, table: Table, decoder: Decoder, resume: Consumed | None
) -> Iterator[Message]:
    for _ in range(table.title_lines):
        lines.consume(lines.take())
    rows = _Rows(lines, table, decoder)
    if table.title_lines and not (resume or table.columns):
        _log.info("The header of %s is on line %d.", lines.name, lines.consumed.lines)
    if resume and resume.length >= lines.consumed.length:
        rows.go_to(resume)
    return filter(None, rows.records())


class _Rows:
    """Parses rows, follows later headers, and recovers from rows that are broken."""

    def __init__(self, lines: Lines, table: Table, decoder: Decoder) -> None:
        """This consumes the header."""
        csv.field_size_limit(max(csv.field_size_limit(), min(lines.max_record_bytes, 2**31 - 1)))
        self._lines, self._delimiter, self._decoder = lines, table.delimiter, decoder
        codec = lines.dialect.codec
        self._codec = codec if isinstance(codec, CsvCodec) else CsvCodec()
        self._dialect, self._said = self._codec.dialect(), set[str]()
        self._width = 0
        self._is_spaced = False  # as in: id, text, label
        self._taken: list[bytes] = []
        self._size = 0
        self._undecodable: str | None = None
        self._is_quiet = False
        self._follow(_header_of(table.columns or self._first_row(), table.delimiter))
        self._later = LaterHeaders(self._header.columns, lines.dialect.fields)

    def _first_row(self) -> list[str]:
        self._is_spaced = self._delimiter != " "
        for row in self._rows():
            if isinstance(row, Message):
                raise StreambornError(f"cannot read the header at {row.origin}: {row.error}")
            self._is_spaced &= f"{self._delimiter} ".encode() in row.raw
            return row.cells
        return []

    def _follow(self, header: _Header) -> None:
        self._header = self._lines.consumed.header = header
        self._width, self._delimiter = len(header.columns), header.delimiter

    def go_to(self, resume: Consumed) -> None:
        """A position does not say which header holds. Mostly a search shows that there is one."""
        lines, start = self._lines, self._lines.consumed.copy()
        if not resume.header and self._may_have_another_header(resume.length):
            lines.jump(start)
            records, self._is_quiet = self.records(), True
            while lines.consumed.length < resume.length and next(records, 0) != 0:
                resume.header = (
                    self._header if lines.consumed.length <= resume.length else resume.header
                )
            self._is_quiet = False
        lines.jump(resume)
        self._follow(resume.header or start.header)

    def _may_have_another_header(self, end: int) -> bool:
        names = "|".join(r"\s+".join(map(re.escape, each.split())) for each in self._later.names)
        name = re.compile(rf"""(?:{names})[ "']*+[{re.escape(DELIMITERS + self._delimiter)}]""")
        while end > self._lines.consumed.length and (block := self._lines.take_several(10_000)):
            self._lines.consume(block)
            text = self._decoder.sample_text(block).casefold()
            starts = {text.rfind("\n", 0, each.start()) + 1 for each in name.finditer(text)}
            for line in (text[at : at + _LONGEST_HEADER].partition("\n")[0] for at in starts):
                header = self._header_in(line.removeprefix("\ufeff"), DELIMITERS + self._delimiter)
                if header and (*map(field_key, header.columns), *header[1:]) != (
                    *map(field_key, self._header.columns),
                    *self._header[1:],
                ):
                    return True
        return False

    def _header_in(self, line: str, delimiters: str) -> _Header | None:
        for delimiter in delimiters:
            with suppress(csv.Error):
                cells = next(
                    csv.reader([line], self._dialect, delimiter=delimiter, skipinitialspace=True)
                )
                if self._later.is_header(cells):
                    return _header_of(cells, delimiter)
        return None

    def records(self) -> Iterator[Message | None]:
        """A header gives None."""
        for row in self._rows():
            if isinstance(row, _Row) and self._later.is_header(row.cells):
                self._follow(_header_of(row.cells, self._delimiter))
                yield None
                continue
            if isinstance(row, _Row):
                try:
                    columns, unnamed, _ = self._header
                    record = name_cells(columns, row.cells, unnamed)
                    if unnamed and any(map(str.strip, row.cells[len(columns) :])):
                        self._warn_once("%s has a cell under no name, which is passed over.", row)
                    if self._later.may_be_header(row.cells):
                        self._warn_once(
                            "%s looks like a header with other names, and is read as a record.", row
                        )
                    yield Message(record, row.origin)
                    continue
                except ValueError as error:
                    row = Message(row.raw, row.origin, error=f"{error}{self._hint(row.raw)}")
            line = self._decoder.sample_text(cast(bytes, row.payload)[:_LONGEST_HEADER])
            if header := self._header_in(line.removeprefix("\ufeff"), DELIMITERS):
                self._follow(header)
            yield None if header else row

    def _warn_once(self, message: str, row: _Row) -> None:
        if not (self._is_quiet or message in self._said):
            self._said.add(message)
            _log.warning(message, row.origin)

    def _hint(self, raw: bytes) -> str:
        if not self._dialect.escapechar and (
            b'\\"' in raw or f"\\{self._delimiter}".encode() in raw
        ):
            return ". If a backslash escapes here, set the codec's `escape` (--escape '\\')"
        if (
            self._dialect.quotechar != "'"
            and f"{self._delimiter}'".encode() in self._delimiter.encode() + raw
        ):
            return ". If cells are in single quotes, set the codec's `quote` (--quote \"'\")"
        return ""

    def _rows(self) -> Iterator[_Row | Message]:
        """Yield each row that is not empty, or else the reason why it cannot be read."""
        lines = self._lines
        while True:
            origin, start = lines.origin(), lines.consumed.length
            try:
                if (cells := self._parse_row()) is None:
                    return
            except (_TooLong, Unfinished, csv.Error) as error:
                if isinstance(error, Unfinished) and not self._is_astray():
                    raise
                yield self._recover(error, origin)
                continue
            if self._delimiter == "\t" and self._are_all_rows():
                yield self._recover(csv.Error("it encloses other rows"), origin)
                continue
            for line in self._taken:
                lines.consume(line)
            raw = b"".join(self._taken).rstrip(b"\r\n")
            if self._undecodable:
                yield Message(raw, origin, error=self._undecodable)
                continue
            # Prose has commas, so with only two columns that alone shows nothing.
            is_odd = self._are_all_rows() and (self._delimiter, self._width) != (",", 2)
            if (is_odd or self._is_astray()) and not self._is_quiet:
                message = "%s has %d lines that look like rows. Is a quote astray?"
                _log.warning(message, origin, len(self._taken))
            if any(map(str.strip, cells)):
                yield _Row(cells, raw, origin)
                continue
            if self._width:  # so below the header
                yield from lines.blank_line(origin)
            lines.skip_blank_lines(start, self._delimiter.encode() + b'"' * (b'"' in raw))

    def _parse_row(self) -> list[str] | None:
        self._taken, self._size, self._undecodable = [], 0, None
        reader = csv.reader(
            iter(self._next_line, ""),
            self._dialect,
            delimiter=self._delimiter,
            skipinitialspace=self._is_spaced,
            strict=True,
        )
        return next(reader, None)

    def _next_line(self) -> str:
        if line := self._lines.take():
            self._taken.append(line)
        if self._size + len(line.rstrip(b"\r\n")) > self._lines.max_record_bytes:
            raise _TooLong("a quoted cell does not end")
        self._size += max(len(line), _LINE_OVERHEAD * (len(self._taken) > 1000))
        try:
            return self._codec.unescaped(self._decoder.text(line).removeprefix("\ufeff"))
        except ValueError as error:
            self._undecodable = self._undecodable or str(error)
            return line.decode(errors="replace")

    def _recover(self, error: Exception, origin: str) -> _Row | Message:
        first, *swallowed = self._taken
        if isinstance(error, _TooLong) and not self._look_like_rows(swallowed):
            return skip_long_record(self._lines, self._taken, quoted=True)
        # A stray quote has swallowed the lines after its own. They get another chance.
        self._lines.consume(first)
        self._lines.give_back(swallowed)
        raw = first.rstrip(b"\r\n")
        # Most programs that write tabs never quote, so there a quote is only a character.
        if (
            self._delimiter == "\t"
            and raw.count(b"\t") + 1 == self._width > 1
            and not self._undecodable
        ):
            return _Row(self._decoder.text(raw).split("\t"), raw, origin)
        reason = f"not valid CSV, perhaps from a stray quote: {error}{self._hint(raw)}"
        return Message(raw, origin, error=reason)

    def _are_all_rows(self) -> bool:
        if len(self._taken) < 2 or self._width < 2:
            return False
        return all(line.count(self._delimiter.encode()) + 1 == self._width for line in self._taken)

    def _is_astray(self) -> bool:
        if self._width == 1:  # there any line looks like a row
            return len(self._taken) > 10 * _SUSPICIOUS_LINES
        return len(self._taken) > _SUSPICIOUS_LINES and self._look_like_rows(self._taken[1:])

    def _look_like_rows(self, lines: list[bytes]) -> bool:
        """Tell the rows that a stray quote has swallowed from the lines of one long cell."""
        rows = sum(line.count(self._delimiter.encode()) + 1 >= self._width for line in lines)
        return self._width > 1 and rows > 0.8 * len(lines)


def _header_of(cells: Sequence[str], delimiter: str) -> _Header:
    return _Header(names := column_names(cells), len(cells) - len(names), delimiter)


def skip_long_record(lines: Lines, taken: list[bytes], quoted: bool) -> Message:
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
