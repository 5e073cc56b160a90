"""The records of a CSV file, each by the header above it."""

import csv
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, cast

from streamborn.plugins import Message, field_key
from streamborn_connectors.codecs.csv import name_cells
from streamborn_connectors.file.formats.csv_rows import Row, RowParser
from streamborn_connectors.file.formats.decoding import Decoder
from streamborn_connectors.file.formats.header import LaterHeaders, column_names
from streamborn_connectors.file.formats.layout import DELIMITERS, Table
from streamborn_connectors.file.formats.lines import Consumed, Lines

_LONGEST_HEADER = 10_000
_log = logging.getLogger(__name__)


class _Header(NamedTuple):
    """How the rows from some place on are read."""

    columns: tuple[str, ...]
    unnamed: int  # the blank cells after those
    delimiter: str

    @staticmethod
    def of(cells: Sequence[str], delimiter: str) -> "_Header":
        names = column_names(cells)
        return _Header(names, len(cells) - len(names), delimiter)

    def folded(self) -> "_Header":
        return self._replace(columns=tuple(map(field_key, self.columns)))


def table_records(
    lines: Lines, table: Table, decoder: Decoder, resume: Consumed | None
) -> Iterator[Message]:
    for _ in range(table.title_lines):
        lines.consume(lines.take())
    records = _Records(lines, table, decoder)
    if table.title_lines and not (resume or table.columns):
        _log.info("The header of %s is on line %d.", lines.name, lines.consumed.lines)
    if resume and resume.length >= lines.consumed.length:
        records.go_to(resume)
    return filter(None, records)


class _Records:
    """Names the cells of each row. Making it consumes the first header."""

    def __init__(self, lines: Lines, table: Table, decoder: Decoder) -> None:
        self._lines = lines
        self._decoder = decoder
        self._said: set[str] = set()
        self._parser = RowParser(lines, table.delimiter, decoder)
        self._follow(_Header.of(table.columns or self._parser.first_row(), table.delimiter))
        self._later = LaterHeaders(self._header.columns, lines.dialect.fields)
        self._delimiters = table.delimiter + DELIMITERS

    def __iter__(self) -> Iterator[Message | None]:
        """A later header gives None."""
        for row in self._parser.rows():
            if type(row) is Row and self._later.may_be_header(row.cells) and self._is_header(row):
                yield None
            elif (message := self._named(row) if isinstance(row, Row) else row).error:
                start = cast(bytes, message.payload)[:_LONGEST_HEADER]
                header = self._header_in(self._decoder.sample_text(start))  # with another delimiter
                self._follow(header or self._header)
                yield None if header else message
            else:
                yield message

    def _is_header(self, row: Row) -> bool:
        """If it is, follow it."""
        is_header = self._later.is_header(row.cells)
        if is_header:
            self._follow(_Header.of(row.cells, self._parser.delimiter))
        elif self._later.is_like_header(row.cells):
            self._warn_once("%s looks like a header with other names, and is read as a row.", row)
        return is_header

    def _named(self, row: Row) -> Message:
        columns, unnamed, _ = self._header
        try:
            record = name_cells(columns, row.cells, unnamed)
        except ValueError as error:
            return row.origin.message(row.raw, f"{error}{self._parser.hint(row.raw)}")
        if unnamed and any(map(str.strip, row.cells[len(columns) :])):
            self._warn_once("%s has a cell under no name, which is passed over.", row)
        return row.origin.message(record)

    def _warn_once(self, message: str, row: Row) -> None:
        if not (self._parser.is_quiet or message in self._said):
            self._said.add(message)
            _log.warning(message, row.origin)

    def _follow(self, header: _Header) -> None:
        self._header = self._lines.consumed.header = header
        self._parser.width = len(header.columns)
        self._parser.delimiter = header.delimiter

    def go_to(self, resume: Consumed) -> None:
        """A position does not say which header holds. Mostly a search shows that there is one."""
        lines = self._lines
        start = self._lines.consumed.copy()
        header = resume.header or self._header
        if not resume.header and self._may_have_another_header(resume.length):
            lines.jump(start)
            self._parser.is_quiet = True
            for _ in self:
                header = self._header if lines.consumed.length <= resume.length else header
                if lines.consumed.length >= resume.length:
                    break
            self._parser.is_quiet = False
        lines.jump(resume)
        self._follow(header)

    def _may_have_another_header(self, end: int) -> bool:
        names = "|".join(r"\s+".join(map(re.escape, each.split())) for each in self._later.names)
        name = re.compile(rf"""(?:{names})[ "']*+[{re.escape(self._delimiters)}]""")
        while end > self._lines.consumed.length and (block := self._lines.take_several(10_000)[0]):
            self._lines.consume(block)
            text = self._decoder.sample_text(block).casefold()
            for at in {text.rfind("\n", 0, each.start()) + 1 for each in name.finditer(text)}:
                header = self._header_in(text[at : at + _LONGEST_HEADER].partition("\n")[0])
                if header and header.folded() != self._header.folded():
                    return True
        return False

    def _header_in(self, line: str) -> _Header | None:
        for delimiter in self._delimiters:
            with suppress(csv.Error, ValueError):
                style: Any = {"delimiter": delimiter, "skipinitialspace": delimiter != " "}
                cells = next(
                    csv.reader([line.removeprefix("\ufeff")], self._parser.dialect, **style)
                )
                if self._later.is_header(cells):
                    return _Header.of(cells, delimiter)
        return None
