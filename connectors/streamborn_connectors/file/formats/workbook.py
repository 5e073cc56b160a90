"""The rows of a workbook."""

import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain, islice
from typing import Any

from streamborn.plugins import suggest
from streamborn_connectors.codecs.csv import CsvCodec, name_cells
from streamborn_connectors.codecs.utf8 import whole_characters
from streamborn_connectors.file.dialect import Dialect
from streamborn_connectors.file.failures import Unreadable
from streamborn_connectors.file.formats.header import (
    SEARCHED_ROWS,
    LaterHeaders,
    column_names,
    find_header,
)
from streamborn_connectors.file.formats.rows import line_of, parsing
from streamborn_connectors.file.formats.workbook_limits import check_sizes


def workbook_lines(file: Any, dialect: Dialect) -> Iterator[bytes]:
    import openpyxl

    with parsing("workbook"):
        archive = zipfile.ZipFile(file)
        check_sizes(archive, dialect.max_record_bytes)
        with warnings.catch_warnings(action="ignore"):  # of styles that it does not know
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        warnings.filterwarnings("ignore", module="openpyxl")
        with closing(book):
            yield from _sheet_lines(_chosen_sheet(book, dialect.sheet), archive, dialect)


def _sheet_lines(sheet: Any, archive: zipfile.ZipFile, dialect: Dialect) -> Iterator[bytes]:
    from streamborn_connectors.file.formats.markup import (
        Markup,  # it imports openpyxl, which is slow
    )

    rows = _rows_of(sheet)
    markup = Markup(sheet, archive)
    first = list(islice(rows, SEARCHED_ROWS))
    columns, above = _header(first, dialect)
    yield b"\n" * above
    for number, row in enumerate(chain(first[above:], rows), above + 1):
        own = [*row[: len(columns)], *[None] * (len(columns) - len(row))]
        cells, valueless = markup.resolve(number, own)
        is_record = any(map(_is_filled, set(row))) or markup.has_valueless(number)
        if is_record and (tuple(own) != columns or len(columns) == 1):
            yield line_of(name_cells(columns, cells), [columns[n] for n in valueless])
        else:
            yield b"\n"


class WorkbookRowFixer:
    """Follows a later header, and undoes the escapes that Excel writes, such as _x000D_."""

    def __init__(self, file: Any, dialect: Dialect) -> None:
        from openpyxl.utils.escape import unescape

        self._fields = dialect.fields
        self._unescape = unescape
        self._headers: LaterHeaders | None = None
        self._columns: tuple[str, ...] = ()

    def __call__(self, row: dict[str, Any]) -> dict[str, Any] | None:
        if not self._headers:
            self._columns = tuple(map(self._unescape, row))
            self._headers = LaterHeaders(self._columns, self._fields)
        cells = list(map(self._plain, row.values()))
        texts = ["" if each is None else str(each) for each in cells]
        if self._headers.is_header(texts):
            self._columns = tuple(texts)
            return None
        return name_cells(self._columns, cells)

    def _plain(self, cell: Any) -> Any:
        if isinstance(cell, list):
            return list(map(self._plain, cell))
        return (
            whole_characters(self._unescape(cell))
            if isinstance(cell, str) and "_x" in cell
            else cell
        )


def _header(first: list[Sequence[Any]], dialect: Dialect) -> tuple[tuple[str, ...], int]:
    """Give the names of the columns, and the number of rows above the records."""
    if isinstance(dialect.codec, CsvCodec) and dialect.codec.columns:
        return dialect.codec.columns, 0
    if not first:
        return (), 0
    texts = [["" if cell is None else str(cell) for cell in row] for row in first]
    at = find_header(texts, dialect.fields).row
    return column_names(texts[at]), at + 1


def _is_filled(cell: object) -> bool:
    return cell is not None and bool(str(cell).strip())


def _chosen_sheet(book: Any, wanted: str | None) -> Any:
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if wanted is not None:
        if wanted not in sheets:
            raise Unreadable(f"has no sheet {wanted!r}; {suggest(wanted, sheets)}")
        return sheets[wanted]
    used = [
        name
        for name, sheet in sheets.items()
        if sheet.sheet_state == "visible" and any(any(row) for row in _rows_of(sheet))
    ]
    if len(used) > 1:
        raise Unreadable(
            f"has the sheets {', '.join(map(repr, used))}; choose one with `sheet` (--sheet)"
        )
    return sheets[used[0]] if used else book.worksheets[0]


def _rows_of(sheet: Any) -> Iterator[Sequence[Any]]:
    sheet.reset_dimensions()  # some programs state them wrongly, which would cut rows off
    yield from sheet.iter_rows(values_only=True)
