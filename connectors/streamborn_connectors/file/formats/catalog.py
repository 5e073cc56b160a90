"""The one table of file formats: how each is recognised, and how it is read or why it is not."""

from collections.abc import Callable, Iterator
from pathlib import PurePath
from typing import Any, NamedTuple

from streamborn.plugins import Codec
from streamborn_connectors.codecs import CsvCodec, JsonCodec, MailCodec
from streamborn_connectors.file.dialect import Dialect
from streamborn_connectors.file.formats.avro import avro_lines
from streamborn_connectors.file.formats.parquet import parquet_lines, parquet_row_fixer
from streamborn_connectors.file.formats.rows import RowFixer
from streamborn_connectors.file.formats.workbook import WorkbookRowFixer, workbook_lines


class Format(NamedTuple):
    """A file's first bytes outrank its name. With neither known, `layout.py` goes by its lines."""

    suffixes: tuple[str, ...] = ()
    magic: bytes | None = None
    codec: Codec | None = None
    rows: Callable[[Any, Dialect], Iterator[bytes]] | None = None  # gives them as JSON Lines
    refusal: str | None = None
    row_fixer: Callable[[Any, Dialect], RowFixer | None] | None = None


FORMATS = (
    Format((".jsonl", ".ndjson", ".json"), codec=JsonCodec()),
    Format((".csv",), codec=CsvCodec(delimiter=",")),  # other delimiters are tried after this one
    Format((".tsv",), codec=CsvCodec(delimiter="\t")),
    Format((".mbox", ".mbx"), codec=MailCodec()),
    Format((".parquet",), b"PAR1\x15", rows=parquet_lines, row_fixer=parquet_row_fixer),
    Format((".avro",), b"Obj\x01", rows=avro_lines),
    Format((".xlsx",), b"PK\x03\x04", rows=workbook_lines, row_fixer=WorkbookRowFixer),
    Format((".htm", ".html", ".xls", ".xml"), refusal="HTML or XML; save it as .xlsx or CSV"),
    Format(
        magic=b"\xd0\xcf\x11\xe0",
        refusal="an .xls workbook or a .msg mail, or has a password; save it as .xlsx or CSV, "
        "or a mail as .eml",
    ),
    Format(magic=b"!BDN", refusal="an Outlook .pst file; convert it to mbox, as readpst does"),
    Format(magic=b"ARROW1\0", refusal="a Feather file; save it as Parquet"),
    Format(magic=b"SQLite format 3\0", refusal="a database; export its table as CSV"),
    Format(magic=b"%PDF-", refusal="a PDF; save its text"),
    Format(magic=b"BZh91AY", refusal="compressed with bzip2; unpack it, or use gzip"),
    Format(magic=b"\xfd7zXZ", refusal="compressed with xz; unpack it, or use gzip"),
    Format(magic=b"\x28\xb5\x2f\xfd", refusal="compressed with zstd; unpack it, or use gzip"),
)
DATA_SUFFIXES = [suffix for each in FORMATS if not each.refusal for suffix in each.suffixes]


def suffix_of(name: str) -> str:
    return PurePath(name.lower().removesuffix(".gz")).suffix


def format_named(name: str) -> Format:
    return next((each for each in FORMATS if suffix_of(name) in each.suffixes), Format())


def format_beginning(sample: bytes) -> Format:
    return next(
        (each for each in FORMATS if each.magic and sample.startswith(each.magic)), Format()
    )
