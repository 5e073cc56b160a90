"""What openpyxl leaves out of a streamed sheet: merged cells, and formulas with no value."""

import re
import zipfile
from collections import defaultdict
from typing import Any, NamedTuple

from openpyxl.utils import coordinate_to_tuple, range_boundaries
from openpyxl.xml.constants import ARC_WORKBOOK, SHEET_MAIN_NS
from openpyxl.xml.functions import iterparse

_ROW, _MERGE, _FORMULA, _VALUE = (
    f"{{{SHEET_MAIN_NS}}}{tag}" for tag in ("row", "mergeCell", "f", "v")
)
_FORMULA_OR_MERGE = re.compile(rb"[<:](?:f|mergeCell)[\s/>]")
_CHUNK_BYTES = 1 << 20
_OVERLAP_BYTES = 16


class _Merged(NamedTuple):
    """A cell that reaches down into later rows."""

    last_row: int
    value: Any
    is_valueless: bool


class Markup:
    """Rows count from 1, as in a spreadsheet, and columns from 0."""

    def __init__(self, sheet: Any, archive: zipfile.ZipFile) -> None:
        self._merges: dict[int, list[tuple[int, int]]] = defaultdict(list)  # column, last row
        self._valueless: dict[int, list[int]] = defaultdict(list)
        self._from_above: dict[int, _Merged] = {}
        path = sheet._worksheet_path  # there is no public way to it
        if _has_markup(archive, path):
            with archive.open(path) as xml:
                self._scan(xml, _was_calculated(archive))

    def has_valueless(self, row: int) -> bool:
        return row in self._valueless

    def resolve(self, row: int, own: list[Any]) -> tuple[list[Any], list[int]]:
        """Give a row's cells, merged ones included, and the columns whose formula has no value.

        Rows must come in order.
        """
        cells = list(own)
        valueless = {n for n in self._valueless.get(row, ()) if n < len(own)}
        for column, last_row in self._merges.get(row, ()):
            if column < len(own):
                self._from_above[column] = _Merged(last_row, own[column], column in valueless)
        for column, merged in self._from_above.items():
            if row <= merged.last_row:
                cells[column] = merged.value
                valueless |= {column} if merged.is_valueless else set()
        return cells, sorted(valueless)

    def _scan(self, xml: Any, was_calculated: bool) -> None:
        row = 0
        for _, element in iterparse(xml):
            if element.tag == _MERGE:
                left, top, _, bottom = range_boundaries(element.get("ref"))
                self._merges[top].append((left - 1, bottom))
            elif element.tag == _ROW:
                # A row or a cell that does not state its place comes next.
                row = int(float(element.get("r", row + 1)))
                column = 0
                for cell in element:
                    place = cell.get("r")
                    column = coordinate_to_tuple(place)[1] if place else column + 1
                    if cell.find(_FORMULA) is not None and _lacks_value(cell, was_calculated):
                        self._valueless[row].append(column - 1)
                element.clear()


def _has_markup(archive: zipfile.ZipFile, path: str) -> bool:
    """Most sheets have none, and a search costs far less than a second parse."""
    with archive.open(path) as xml:
        end = b""
        while chunk := xml.read(_CHUNK_BYTES):
            if _FORMULA_OR_MERGE.search(end + chunk):
                return True
            end = chunk[-_OVERLAP_BYTES:]
    return False


def _was_calculated(archive: zipfile.ZipFile) -> bool:
    """A library that cannot calculate asks the spreadsheet to."""
    workbook = archive.read(ARC_WORKBOOK) if ARC_WORKBOOK in archive.namelist() else b""
    return b'fullCalcOnLoad="1"' not in workbook


def _lacks_value(cell: Any, was_calculated: bool) -> bool:
    kind = cell.get("t", "n")
    value = cell.findtext(_VALUE)
    is_a_placeholder = not value or (value == "0" and not was_calculated)
    return bool(kind == "e" or (kind == "n" and is_a_placeholder))
