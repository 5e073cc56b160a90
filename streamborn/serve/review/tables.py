"""Writes rows as JSON Lines, CSV or a workbook, in which a text stays a text."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any

from streamborn._errors import RecordError
from streamborn.documents.fields import flattened
from streamborn.plugins import Codec
from streamborn.plugins.registry import resolve

_MOST_ROWS = 1_048_575  # of a sheet, below its header
_MOST_COLUMNS = 16_384
_LONGEST_CELL = 32_767  # characters
_LONGEST_NUMBER = 10**15
_NOT_IN_XML = re.compile(r"[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")

Record = Mapping[str, Any]


class Columns:
    """The columns that some records need, in their order.

    A table's repeated column is read as a list, so a list of one length in all is written as that.
    """

    def __init__(self) -> None:
        self.widths: dict[str, int] = {}

    def note(self, record: Record) -> None:
        for name, value in flattened(record):
            is_texts = isinstance(value, list) and all(isinstance(each, str) for each in value)
            width = max(len(value), 1) if is_texts else 1
            if self.widths.setdefault(name, width) != width:
                self.widths[name] = 1

    def header(self) -> list[str]:
        return [name for name, width in self.widths.items() for _ in range(width)]

    def cells(self, record: Record) -> list[Any]:
        values = dict(flattened(record))
        cells: list[Any] = []
        for name, width in self.widths.items():
            if width > 1:
                cells += values.get(name) or [None] * width
            else:
                cells.append(values.get(name))
        return cells


def write_table(file: IO[bytes], format_: str, columns: Columns, records: Iterable[Record]) -> None:
    if format_ == "json":
        codec = resolve(Codec, "json")
        file.writelines(codec.encode(each) + b"\n" for each in records)
    elif format_ == "csv":
        codec = resolve(Codec, "csv")
        file.write("\ufeff".encode())  # by which a spreadsheet knows UTF-8
        for cells in _rows(columns, records):
            file.write(codec.encode({str(n): cell for n, cell in enumerate(cells)}) + b"\r\n")
    else:
        _write_workbook(file, _rows(columns, records))


def _rows(columns: Columns, records: Iterable[Record]) -> Iterator[list[Any]]:
    yield columns.header()
    yield from map(columns.cells, records)


def _write_workbook(file: IO[bytes], rows: Iterator[list[Any]]) -> None:
    from openpyxl import Workbook

    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet("Result")
    try:
        for number, cells in enumerate(rows):
            if number > _MOST_ROWS or len(cells) > _MOST_COLUMNS:
                raise RecordError("a workbook cannot hold so large a table; choose CSV")
            sheet.append([_cell(sheet, value, number + 1) for value in cells])
    finally:
        workbook.save(file)  # which also deletes the library's temporary file


def _cell(sheet: Any, value: Any, row: int) -> Any:
    from openpyxl.cell import WriteOnlyCell

    is_long_number = isinstance(value, int) and abs(value) >= _LONGEST_NUMBER
    if isinstance(value, list | dict) or is_long_number:
        value = json.dumps(value, ensure_ascii=False, default=str)
    if value is None or isinstance(value, int | float):
        return value
    text = _NOT_IN_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", str(value))
    if len(text) > _LONGEST_CELL:
        raise RecordError(
            f"row {row:,} has a text of over {_LONGEST_CELL:,} characters, which no cell of a "
            "workbook can hold; choose CSV"
        )
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"  # and never a formula or an error
    return cell
