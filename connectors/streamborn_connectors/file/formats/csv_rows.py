"""Cuts a CSV file into rows of cells, so that a stray quote costs one row."""

import csv
import logging
from collections.abc import Iterator
from typing import Any, NamedTuple

from streamborn.plugins import Message, StreambornError
from streamborn_connectors.codecs.csv import CsvCodec, as_written
from streamborn_connectors.file.failures import Unfinished
from streamborn_connectors.file.formats.decoding import Decoder
from streamborn_connectors.file.formats.lines import Lines, Origin
from streamborn_connectors.oversize import too_long

_SUSPICIOUS_LINES = 5
_LINE_OVERHEAD = 8  # so that a cell of a million empty lines is long, too
_APOSTROPHE = ord("'")
_log = logging.getLogger(__name__)


class Row(NamedTuple):
    """A row's cells, and the bytes that they came from."""

    cells: list[str]
    raw: bytes
    origin: Origin


class _TooLong(Exception):
    """A row has passed the limit on a record."""


class RowParser:
    """Parses rows, and recovers from those that are broken."""

    def __init__(self, lines: Lines, delimiter: str, decoder: Decoder) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), min(lines.max_record_bytes, 2**31 - 1)))
        self._lines = lines
        self.delimiter = delimiter
        self._decoder = decoder
        codec = lines.dialect.codec
        self._codec = codec if isinstance(codec, CsvCodec) else CsvCodec()
        self.dialect = self._codec.dialect()
        self._compiled: dict[tuple[str, bool], Any] = {}  # dialects, which are slow to make
        self.width = 0  # of the header, once that is known
        self._is_spaced = False  # as in: id, text, label
        self._taken: list[bytes] = []
        self._size = 0
        self._undecodable: str | None = None
        self.is_quiet = False

    def first_row(self) -> list[str]:
        self._is_spaced = self.delimiter != " "
        for row in self.rows():
            if isinstance(row, Message):
                raise StreambornError(f"cannot read the header at {row.origin}: {row.error}")
            self._is_spaced &= f"{self.delimiter} ".encode() in row.raw
            return row.cells
        return []

    def hint(self, raw: bytes) -> str:
        if not self.dialect.escapechar and (b'\\"' in raw or f"\\{self.delimiter}".encode() in raw):
            return ". If a backslash escapes here, set the codec's `escape` (--escape '\\')"
        if (
            self.dialect.quotechar != "'"
            and f"{self.delimiter}'".encode() in self.delimiter.encode() + raw
        ):
            return ". If cells are in single quotes, set the codec's `quote` (--quote \"'\")"
        return ""

    def rows(self) -> Iterator[Row | Message]:
        """Yield each row that is not empty, or else the reason why it cannot be read."""
        lines = self._lines
        while True:
            origin = lines.origin()
            start = lines.consumed.length
            try:
                cells = self._parse_row()
                if cells is None:
                    return
            except (_TooLong, Unfinished, csv.Error) as error:
                if isinstance(error, Unfinished) and not self._is_astray():
                    raise
                yield self._recover(error, origin)
                continue
            if self.delimiter == "\t" and self._are_all_rows():
                yield self._recover(csv.Error("it encloses other rows"), origin)
                continue
            for line in self._taken:
                lines.consume(line)
            raw = b"".join(self._taken).rstrip(b"\r\n")
            if self._undecodable:
                yield origin.message(raw, self._undecodable)
                continue
            # Prose has commas, so with only two columns that alone shows nothing.
            if (
                len(self._taken) > 1
                and not self.is_quiet
                and (
                    self._is_astray()
                    or (self._are_all_rows() and (self.delimiter, self.width) != (",", 2))
                )
            ):
                message = "%s has %d lines that look like rows. Is a quote astray?"
                _log.warning(message, origin, len(self._taken))
            if any(map(str.strip, cells)):
                yield Row(as_written(cells) if _APOSTROPHE in raw else cells, raw, origin)
                continue
            if self.width:  # so below the header
                yield from lines.blank_line(origin)
            lines.skip_blank_lines(start, self.delimiter.encode() + b'"' * (b'"' in raw))

    def _parse_row(self) -> list[str] | None:
        self._taken = []
        self._size = 0
        self._undecodable = None
        key = (self.delimiter, self._is_spaced)
        if key not in self._compiled:
            style: Any = {"delimiter": self.delimiter, "skipinitialspace": self._is_spaced}
            self._compiled[key] = csv.reader([], self.dialect, strict=True, **style).dialect
        return next(csv.reader(iter(self._next_line, ""), self._compiled[key]), None)

    def _next_line(self) -> str:
        line = self._lines.take()
        if line:
            self._taken.append(line)
        if self._size + len(line.rstrip(b"\r\n")) > self._lines.max_record_bytes:
            raise _TooLong("a quoted cell does not end")
        self._size += max(len(line), _LINE_OVERHEAD * (len(self._taken) > 1000))
        try:
            text = self._decoder.text(line).removeprefix("\ufeff")
            return self._codec.unescaped(text) if self.dialect.escapechar else text
        except ValueError as error:
            self._undecodable = self._undecodable or str(error)
            return line.decode(errors="replace")

    def _recover(self, error: Exception, origin: Origin) -> Row | Message:
        first, *swallowed = self._taken
        if isinstance(error, _TooLong) and not self._look_like_rows(swallowed):
            return skip_long_record(self._lines, self._taken, quoted=True)
        # A stray quote has swallowed the lines after its own. They get another chance.
        self._lines.consume(first)
        self._lines.give_back(swallowed)
        raw = first.rstrip(b"\r\n")
        # Most programs that write tabs never quote, so there a quote is only a character.
        if (
            self.delimiter == "\t"
            and raw.count(b"\t") + 1 == self.width > 1
            and not self._undecodable
        ):
            return Row(self._decoder.text(raw).split("\t"), raw, origin)
        reason = f"not valid CSV, perhaps from a stray quote: {error}{self.hint(raw)}"
        return origin.message(raw, reason)

    def _are_all_rows(self) -> bool:
        if len(self._taken) < 2 or self.width < 2:
            return False
        return all(line.count(self.delimiter.encode()) + 1 == self.width for line in self._taken)

    def _is_astray(self) -> bool:
        if self.width == 1:  # there any line looks like a row
            return len(self._taken) > 10 * _SUSPICIOUS_LINES
        return len(self._taken) > _SUSPICIOUS_LINES and self._look_like_rows(self._taken[1:])

    def _look_like_rows(self, lines: list[bytes]) -> bool:
        """Tell the rows that a stray quote has swallowed from the lines of one long cell."""
        rows = sum(line.count(self.delimiter.encode()) + 1 >= self.width for line in lines)
        return self.width > 1 and rows > 0.8 * len(lines)


def skip_long_record(lines: Lines, taken: list[bytes], quoted: bool) -> Message:
    """Consume the rest of a record piece by piece, so that it never sits in memory."""
    origin = lines.origin()
    first_line = lines.consumed.lines
    quotes = 0
    lines.give_back(taken)
    while piece := lines.take():
        lines.consume(piece)
        quotes += quoted and piece.count(b'"')
        if piece.endswith(b"\n") and quotes % 2 == 0:
            break
    spanned = lines.consumed.lines - first_line
    hint = f". It spans {spanned:,} lines: is a quote left open?" if spanned > 1 else ""
    return too_long(origin.message(taken[0]), lines.max_record_bytes, hint)
