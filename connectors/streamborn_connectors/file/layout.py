"""How a file's content is cut into records, as guessed from its name and its beginning."""

import csv
import io
import re
from contextlib import suppress
from typing import NamedTuple

from streamborn.plugins import Codec
from streamborn_connectors.codecs import CsvCodec, FastTextCodec, JsonCodec, TextCodec
from streamborn_connectors.file.dialect import LINE_SUFFIXES, TABLE_SUFFIXES, Dialect, suffix_of
from streamborn_connectors.file.failures import Unreadable
from streamborn_connectors.file.header import SEARCHED_ROWS, Header, find_header

_DELIMITERS = ",;\t|"
_REGULAR = 0.8
_SEPARATOR_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*\r?\n', re.IGNORECASE)
_INDENTED_JSON = re.compile(r'\s*+(\[[ \t\r]*+\n\s*+[{\]]|\{[ \t\r]*+\n\s*+")')
_ARRAY = re.compile(r'\s*\[\s*(\{\s*["}]|\]\s*\Z)')
_JSON_LINE = re.compile(r'^\{ *["}]', re.MULTILINE)
_MARKUP_SUFFIXES = (".htm", ".html", ".xls", ".xml")
_FAST_TEXT = re.compile(r"(^|\s)__label__\S")


class OneALine(NamedTuple):
    codec: Codec


class JsonValues(NamedTuple):
    """The elements of an array, or objects that span lines."""


class Table(NamedTuple):
    delimiter: str
    columns: tuple[str, ...] | None = None  # unless a header names them
    title_lines: int = 0
    is_sure: bool = True  # that it is a table at all


Layout = OneALine | JsonValues | Table


def layout_of(name: str, sample: str, dialect: Dialect) -> Layout:
    codec, suffix, first_line = dialect.codec, suffix_of(name), sample.partition("\n")[0]
    if dialect.within is not None:
        return JsonValues()
    if isinstance(codec, CsvCodec) or (codec is None and suffix in TABLE_SUFFIXES):
        return _table(sample, codec or CsvCodec(), suffix, dialect)[0]
    if codec is not None and not isinstance(codec, JsonCodec):
        return OneALine(codec)

    has_one_line = not sample[len(first_line) :].strip()
    if _INDENTED_JSON.match(sample) or (
        _ARRAY.match(sample) and (has_one_line or not first_line.rstrip().endswith("]"))
    ):
        return JsonValues()
    if codec or suffix in (*LINE_SUFFIXES, ".json") or first_line.lstrip().startswith("{"):
        return OneALine(codec or JsonCodec())
    if suffix in _MARKUP_SUFFIXES and first_line.lstrip().startswith("<"):
        raise Unreadable("is HTML or XML; save it as .xlsx or CSV")
    if _FAST_TEXT.search(first_line):
        return OneALine(FastTextCodec())
    table, header = _table(sample, CsvCodec(), suffix, dialect)
    if not table.is_sure and _JSON_LINE.search(sample):
        return OneALine(JsonCodec())
    return table if table.is_sure or header.regularity >= _REGULAR else OneALine(TextCodec())


def _table(sample: str, codec: CsvCodec, suffix: str, dialect: Dialect) -> tuple[Table, Header]:
    delimiters = codec.delimiter or ("\t" if suffix == ".tsv" else "") + _DELIMITERS
    if stated := _SEPARATOR_LINE.match(sample):
        sample, delimiters = sample[stated.end() :], codec.delimiter or stated[1]

    guesses = []
    for delimiter in delimiters:
        rows, first_lines = _first_rows(sample, delimiter)
        if codec.columns:
            fitting = sum(len(row) == len(codec.columns) for row in rows)
            header = Header(fitting, 0.0, 0, 0)
        else:
            header = find_header(rows, dialect.fields)
        title_lines = first_lines[header.row] + bool(stated)
        is_sure = bool(stated) or _is_sure(header, len(rows))
        guesses.append((Table(delimiter, codec.columns, title_lines, is_sure), header))
    return max(guesses, key=lambda guess: guess[1][:3])


def _is_sure(header: Header, rows: int) -> bool:
    """A sentence too can have the word "text" between two commas."""
    stands_alone = header.row == 0 and 1 in (header.width, rows)
    is_plausible = stands_alone or header.regularity >= _REGULAR
    return header.matches >= (1 if is_plausible else 2)


def _first_rows(sample: str, delimiter: str) -> tuple[list[list[str]], list[int]]:
    """Also give the number of lines before each row."""
    reader = csv.reader(
        io.StringIO(sample, newline="\n"), delimiter=delimiter, skipinitialspace=delimiter != " "
    )
    rows, first_lines = [], [0]
    with suppress(csv.Error):
        for row in reader:
            rows.append(row)
            first_lines.append(reader.line_num)
            if len(rows) == SEARCHED_ROWS:
                break
    return rows, first_lines
