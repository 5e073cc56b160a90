import csv
import io
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from streamborn.plugins import Codec
from streamborn_connectors.codecs.utf8 import decode_text

# A spreadsheet shows a plain negative number as it is, but drops the + of a positive one.
_FORMULA = re.compile(r"(?!-\d+(\.\d+)?\Z)'*\s*[-+=@－＋＝＠]")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_Character = Annotated[str | None, Field(pattern=r"^[^\r\n]$")]


class CsvCodec(Codec):
    """One row of a table. In a file, the first row names the columns unless `columns` does."""

    delimiter: str | None = None
    columns: tuple[str, ...] | None = Field(default=None, min_length=1)
    quote: _Character = None
    escape: _Character = None

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, delimiter: str | None) -> str | None:
        if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
            raise ValueError("must be one character, and no quote or line break")
        return delimiter

    @model_validator(mode="after")
    def _check(self) -> Self:
        given = list(filter(None, [self.delimiter, self.quote or '"', self.escape]))
        if len(set(given)) < len(given):
            raise ValueError("the delimiter, the quote and the escape must differ")
        return self

    def decode(self, data: bytes) -> Mapping[str, Any]:
        if self.columns is None:
            raise ValueError("a CSV row outside a file needs the codec's `columns` setting")
        try:
            cells = next(
                csv.reader([self.unescaped(decode_text(data))], self.dialect(), strict=True)
            )
        except csv.Error as error:
            raise ValueError(f"not valid CSV: {error}") from None
        return name_cells(self.columns, as_written(cells))

    def unescaped(self, line: str) -> str:
        r"""Databases write a line break as \n and null as \N; Python would read n and N."""
        escape = self.escape
        if not escape or escape not in line:
            return line
        pattern = rf"(?<!\w){re.escape(escape)}N(?!\w)|{re.escape(escape)}(.)"
        return re.sub(pattern, lambda m: escape + _ESCAPES.get(m[1], m[1]) if m[1] else "", line)

    def encode(self, record: Mapping[str, Any]) -> bytes:
        return self.row(record.get(column) for column in self.columns or record)

    def row(self, cells: Iterable[object]) -> bytes:
        text = io.StringIO()
        csv.writer(text, self.dialect()).writerow(map(_inert, cells))
        return text.getvalue().removesuffix("\r\n").encode(errors="backslashreplace")

    def dialect(self) -> csv.Dialect:
        dialect = csv.excel()
        dialect.delimiter = self.delimiter or ","
        dialect.quotechar = self.quote or '"'
        dialect.escapechar = self.escape
        return dialect


def name_cells(columns: tuple[str, ...], cells: Sequence[Any], unnamed: int = 0) -> dict[str, Any]:
    """Pair a row with its header. A name that the header repeats gets a list of its cells.

    Up to so many `unnamed` columns may follow, with whatever people have noted there.
    """
    is_wide = len(cells) > len(columns) + unnamed and any(cells[len(columns) :])
    if len(cells) < len(columns) or is_wide:
        header = f"{len(columns) + unnamed}: {[*columns, *[''] * unnamed]!r:.200}"
        raise ValueError(f"the number of cells is {len(cells)}, but the header has {header}")
    record: dict[str, Any] = dict(zip(columns, cells, strict=False))
    if len(record) < len(columns):
        by_name = defaultdict(list)
        for name, cell in zip(columns, cells, strict=False):
            by_name[name].append(cell)
        record |= {name: several for name, several in by_name.items() if len(several) > 1}
    return record


def as_written(cells: list[str]) -> list[str]:
    """Drop the ' that `_inert`, like many other programs, puts before a formula."""
    return [cell[1:] if cell[:1] == "'" and _FORMULA.match(cell, 1) else cell for cell in cells]


def _inert(cell: object) -> object:
    """Keep a spreadsheet from running a text as a formula."""
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    if isinstance(cell, str) and _FORMULA.match(cell):
        return f"'{cell}"
    return cell
