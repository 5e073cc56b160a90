"""The rows of a CSV file, in which a stray quote costs one row."""

import csv
import logging
from collections.abc import Iterator
from typing import NamedTuple

from streamborn.plugins import Message, StreambornError
from streamborn_connectors.codecs.csv import name_cells
from streamborn_connectors.file.failures import Unfinished
from streamborn_connectors.file.formats.decoding import Decoder
from streamborn_connectors.file.formats.header import column_names
from streamborn_connectors.file.formats.layout import Table
from streamborn_connectors.file.formats.lines import Lines
from streamborn_connectors.oversize import too_long

_SUSPICIOUS_LINES = 5
_LINE_OVERHEAD = 8  # so that a cell of a million empty lines is long, too
_log = logging.getLogger(__name__)


class _Row(NamedTuple):
    """A row's cells, and the bytes that they came from."""

    cells: list[str]
    raw: bytes
    origin: str


class _TooLong(Exception):
    """A row has passed the limit on a record."""


def table_records(
    lines: Lines, table: Table, decoder: Decoder, is_resumed: bool
) -> Iterator[Message]:
    """Consume the header now, and the rows as they are asked for."""
    for _ in range(table.title_lines):
        lines.consume(lines.take())
    rows = _Rows(lines, table.delimiter, decoder)
    columns = table.columns or rows.header()
    if table.title_lines and not (is_resumed or table.columns):
        _log.info("The header of %s is on line %d.", lines.name, lines.consumed.lines)
    return rows.records(columns)


class _Rows:
    """Parses rows, and recovers from those that are broken."""

    def __init__(self, lines: Lines, delimiter: str, decoder: Decoder) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), min(lines.max_record_bytes, 2**31 - 1)))
        self._lines, self._delimiter, self._decoder = lines, delimiter, decoder
        self._width = 0
        self._is_spaced = False  # as in: id, text, label
        self._taken: list[bytes] = []
        self._size = 0
        self._undecodable: str | None = None

    def header(self) -> tuple[str, ...]:
        self._is_spaced = self._delimiter != " "
        for row in self._rows():
            if isinstance(row, Message):
                raise StreambornError(f"cannot read the header at {row.origin}: {row.error}")
            self._is_spaced &= f"{self._delimiter} ".encode() in row.raw
            return column_names(row.cells)
        return ()

    def records(self, columns: tuple[str, ...]) -> Iterator[Message]:
        self._width, header = len(columns), list(columns)
        for row in self._rows():
            if isinstance(row, Message):
                yield row
            elif row.cells != header or self._width == 1:  # as where exports were put end to end
                try:
                    yield Message(name_cells(columns, row.cells), row.origin)
                except ValueError as error:
                    yield Message(row.raw, row.origin, error=str(error))

    def _rows(self) -> Iterator[_Row | Message]:
        """Yield each row that is not empty, or else the reason why it cannot be read."""
        lines = self._lines
        while True:
            origin = lines.origin()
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
            if self._is_astray() or (
                self._are_all_rows() and (self._delimiter, self._width) != (",", 2)
            ):
                message = "%s has %d lines that look like rows. Is a quote astray?"
                _log.warning(message, origin, len(self._taken))
            if any(map(str.strip, cells)):
                yield _Row(cells, raw, origin)
            elif self._width:  # so below the header
                yield from lines.blank_line(origin)

    def _parse_row(self) -> list[str] | None:
        self._taken, self._size, self._undecodable = [], 0, None
        reader = csv.reader(
            iter(self._next_line, ""),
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
            return self._decoder.text(line).removeprefix("\ufeff")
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
        return Message(raw, origin, error=f"not valid CSV, perhaps from a stray quote: {error}")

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
