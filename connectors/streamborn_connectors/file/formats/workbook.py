"""The rows of a workbook."""

import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain, islice
from typing import Any

from streamborn.plugins import suggest
from streamborn_connectors.codecs.csv import CsvCodec, name_cells
from streamborn_connectors.file.dialect import Dialect
from streamborn_connectors.file.failures import Unreadable
from streamborn_connectors.file.formats.header import SEARCHED_ROWS, column_names, find_header
from streamborn_connectors.file.formats.rows import expands_hugely, line_of, parsing, too_large


def workbook_lines(file: Any, dialect: Dialect) -> Iterator[bytes]:
    import openpyxl

    with parsing("workbook"):
        _check_sizes(archive := zipfile.ZipFile(file), dialect.max_record_bytes)
        with warnings.catch_warnings(action="ignore"):  # of styles that it does not know
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        warnings.filterwarnings("ignore", module="openpyxl")
        with closing(book):
            yield from _sheet_lines(_chosen_sheet(book, dialect.sheet), archive, dialect)


def _sheet_lines(sheet: Any, archive: zipfile.ZipFile, dialect: Dialect) -> Iterator[bytes]:
    from streamborn_connectors.file.formats.markup import (
        Markup,  # it imports openpyxl, which is slow
    )

    rows, markup = _rows_of(sheet), Markup(sheet, archive)
    first = list(islice(rows, SEARCHED_ROWS))
    columns, above = _header(first, dialect)
    yield b"\n" * above
    for number, row in enumerate(chain(first[above:], rows), above + 1):
        own = [*row, *[None] * len(columns)][: len(columns)]
        cells, valueless = markup.resolve(number, own)
        is_record = any(map(_is_filled, row)) or markup.has_valueless(number)
        if is_record and (tuple(own) != columns or len(columns) == 1):
            yield line_of(name_cells(columns, cells), [columns[n] for n in valueless])
        else:
            yield b"\n"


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


def _check_sizes(archive: zipfile.ZipFile, max_record_bytes: int) -> None:
    """The parser holds a whole cell, and all of a workbook's shared texts, in memory."""
    parts = archive.infolist()
    if not any(part.filename.startswith("xl/") for part in parts):
        raise Unreadable("is a zip archive, and no .xlsx workbook; unpack it, or save it as one")
    for part in parts:
        is_held = part.filename.endswith(".xml") and not part.filename.startswith("xl/worksheets/")
        if part.file_size > max_record_bytes and (
            expands_hugely(part.compress_size, part.file_size)
            or (is_held and part.file_size > 16 * max_record_bytes)
        ):
            raise too_large(part.file_size)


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
