"""Parquet files and workbooks, as JSON Lines in which each row has the line of its number."""

import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain, islice
from typing import Any

import orjson

from streamborn.plugins import StreambornError, require, suggest
from streamborn_connectors.codecs import CsvCodec, name_cells
from streamborn_connectors.file.dialect import Dialect
from streamborn_connectors.file.failures import Unreadable
from streamborn_connectors.file.header import SEARCHED_ROWS, column_names, find_header

_BATCH_ROWS = 64
_MOST_EXPANSION = 200  # far more than a sheet of real text has


def parquet_lines(file: Any, dialect: Dialect) -> Iterator[bytes]:
    require("pyarrow", "parquet", "reading Parquet")
    from pyarrow import parquet, types

    with _parsing("Parquet file"):
        table = parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        for batch in table.iter_batches(_BATCH_ROWS, use_threads=False):
            # Python's own types cannot hold every time that Arrow's can.
            columns = [
                (each.cast("string") if types.is_timestamp(each.type) else each).to_pylist()
                for each in batch.columns
            ]
            names = tuple(batch.schema.names)
            yield from (_line(name_cells(names, row)) for row in zip(*columns, strict=True))


def workbook_lines(file: Any, dialect: Dialect) -> Iterator[bytes]:
    import openpyxl

    with _parsing("workbook"):
        _check_archive(file, dialect.max_record_bytes)
        with warnings.catch_warnings(action="ignore"):  # of styles that it does not know
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        warnings.filterwarnings("ignore", module="openpyxl")
        with closing(book):
            rows = _rows_of(_chosen_sheet(book, dialect.sheet))
            first = list(islice(rows, SEARCHED_ROWS))
            columns = dialect.codec.columns if isinstance(dialect.codec, CsvCodec) else None
            if not columns and first:
                texts = [["" if cell is None else str(cell) for cell in row] for row in first]
                at = find_header(texts, dialect.fields).row
                columns, first[: at + 1] = column_names(texts[at]), [()] * (at + 1)
            for row in chain(first, rows):
                is_empty = all(cell is None or str(cell).isspace() or cell == "" for cell in row)
                cells = [*row, *[None] * len(columns or ())][: len(columns or ())]
                yield b"\n" if is_empty else _line(name_cells(columns or (), cells))


def _check_archive(file: Any, max_record_bytes: int) -> None:
    """The parser holds a whole cell, and all of a workbook's shared texts, in memory."""
    parts = zipfile.ZipFile(file).infolist()
    if not any(part.filename.startswith("xl/") for part in parts):
        raise Unreadable("is a zip archive, and no .xlsx workbook; unpack it, or save it as one")
    for part in parts:
        is_streamed = part.filename.startswith("xl/worksheets/")
        if part.file_size > max_record_bytes and (
            part.file_size > _MOST_EXPANSION * part.compress_size
            or (
                not is_streamed
                and part.filename.endswith(".xml")
                and part.file_size > 16 * max_record_bytes
            )
        ):
            raise Unreadable(
                f"has a part that unpacks to {part.file_size:,} bytes; save it as CSV, or raise "
                "max_record_bytes"
            )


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


def _line(record: dict[str, Any]) -> bytes:
    return orjson.dumps(record, _as_text, orjson.OPT_APPEND_NEWLINE | orjson.OPT_NON_STR_KEYS)


def _as_text(value: object) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


@contextmanager
def _parsing(kind: str) -> Iterator[None]:
    try:
        yield
    except (Unreadable, StreambornError, MemoryError):
        raise
    except Exception as error:  # these parsers raise whatever the damage leads them to
        raise Unreadable(
            f"is a damaged or unfinished {kind}: {error}", may_be_unfinished=True
        ) from None
