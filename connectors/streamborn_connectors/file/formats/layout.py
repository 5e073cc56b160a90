"""How a file's content is cut into records, as guessed from its name and its beginning."""

import csv
import io
import re
from contextlib import suppress
from typing import NamedTuple

from streamborn.plugins import Codec, is_mail
from streamborn_connectors.codecs import CsvCodec, FastTextCodec, JsonCodec, MailCodec, TextCodec
from streamborn_connectors.file.dialect import Dialect
from streamborn_connectors.file.failures import Unreadable
from streamborn_connectors.file.formats.catalog import format_named, suffix_of
from streamborn_connectors.file.formats.header import SEARCHED_ROWS, Header, find_header
from streamborn_connectors.file.formats.mbox import begins_a_mail

DELIMITERS = ",;\t|"
_REGULAR = 0.8
_SEPARATOR_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*\r?\n', re.IGNORECASE)
_INDENTED_JSON = re.compile(r'\s*+(\[[ \t\r]*+\n\s*+[{\]]|\{[ \t\r]*+\n\s*+")')
_ARRAY = re.compile(r'\s*+\[(\s*+\]\s*+\Z|[\s\[\],]*+\{\s*+["}]|\s*+\[\s*+("|\d+\s*+,))')
_ROWS = re.compile(r'\s*+\[\s*+([\["]|\d+\s*+,)')
_SPLIT_FRAME = re.compile(  # as pandas writes one
    r'\s*+\{\s*+"columns"\s*+:\s*+\[("[^"]*+"|[^\]"])*+\]\s*+,\s*+"(index|data)"\s*+:\s*+\['
)
_JSON_LINE = re.compile(r'^\{ *["}]', re.MULTILINE)
_FAST_TEXT = re.compile(r"(^|\s)__label__\S")


class OneALine(NamedTuple):
    """Each line is a record."""

    codec: Codec


class JsonValues(NamedTuple):
    """The elements of an array, or objects that span lines."""

    within: str | None = None
    columns: tuple[str, ...] | None = None  # for rows, which are arrays


class Table(NamedTuple):
    """Rows of delimited cells."""

    delimiter: str
    columns: tuple[str, ...] | None = None  # unless a header names them
    title_lines: int = 0
    is_sure: bool = True  # that it is a table at all


class Mails(NamedTuple):
    """An mbox, or else one mail."""

    is_mbox: bool


Layout = OneALine | JsonValues | Table | Mails | None  # None if each record has its length in front


def mails_in(name: str, sample: bytes, dialect: Dialect) -> Mails | None:
    """Mail is recognised before its bytes are decoded, since each mail has its own encoding."""
    if dialect.codec and not isinstance(dialect.codec, MailCodec):
        return None
    if dialect.codec or is_named_as_mail(name) or begins_a_mail(sample) or is_mail(sample):
        return Mails(is_mbox=sample.startswith(b"From ") and suffix_of(name) != ".eml")
    return None


def is_named_as_mail(name: str) -> bool:
    return suffix_of(name) == ".eml" or isinstance(format_named(name).codec, MailCodec)


def layout_of(name: str, sample: str, dialect: Dialect) -> Layout:
    codec = dialect.codec
    named = format_named(name)
    first_line = sample.partition("\n")[0]
    columns = codec.columns if isinstance(codec, CsvCodec) else None
    has_rows = isinstance(codec, CsvCodec) and not codec.delimiter and _ROWS.match(sample)
    if dialect.within is not None or (
        columns and has_rows and not isinstance(named.codec, CsvCodec)
    ):
        return JsonValues(dialect.within, columns)
    likeliest = named.codec.delimiter or "" if isinstance(named.codec, CsvCodec) else ""
    if isinstance(codec, CsvCodec) or (codec is None and likeliest):
        return _table(sample, codec or CsvCodec(), likeliest, dialect)[0]
    if codec is not None and not isinstance(codec, JsonCodec):
        return OneALine(codec)

    if _SPLIT_FRAME.match(sample):
        return JsonValues("data")
    is_stray = first_line.rstrip().endswith("]") and _JSON_LINE.search(sample)  # in JSON Lines
    if _INDENTED_JSON.match(sample) or (_ARRAY.match(sample) and not is_stray):
        return JsonValues()
    if codec or named.codec or first_line.lstrip().startswith("{"):
        return OneALine(codec or JsonCodec())
    if named.refusal and first_line.lstrip().startswith("<"):
        raise Unreadable(f"is {named.refusal}")
    if _FAST_TEXT.search(first_line):
        return OneALine(FastTextCodec())
    table, header = _table(sample, CsvCodec(), "", dialect)
    if not table.is_sure and _JSON_LINE.search(sample):
        return OneALine(JsonCodec())
    return table if table.is_sure or header.regularity >= _REGULAR else OneALine(TextCodec())


def _table(sample: str, codec: CsvCodec, likeliest: str, dialect: Dialect) -> tuple[Table, Header]:
    delimiters = codec.delimiter or "".join(dict.fromkeys(likeliest + DELIMITERS))
    stated = _SEPARATOR_LINE.match(sample)
    if stated:
        sample = sample[stated.end() :]
        delimiters = codec.delimiter or stated[1]

    guesses = []
    for delimiter in delimiters:
        rows, first_lines = _first_rows(sample, codec, delimiter)
        if codec.columns:
            fitting = sum(len(row) == len(codec.columns) for row in rows)
            header = Header(fitting, 0.0, 0, 0)
        else:
            header = find_header(rows, dialect.fields)
        title_lines = first_lines[header.row] + bool(stated)
        is_sure = bool(stated) or _is_sure(header, len(rows))
        guesses.append((Table(delimiter, codec.columns, title_lines, is_sure), header))
    sure = [table.title_lines for table, header in guesses if header.matches > 1]
    first = (each for each in guesses if not sure or each[0].title_lines == min(sure))
    return max(first, key=lambda guess: guess[1][:3])


def _is_sure(header: Header, rows: int) -> bool:
    """A sentence too can have the word "text" between two commas."""
    stands_alone = header.row == 0 and 1 in (header.width, rows)
    is_plausible = stands_alone or header.regularity >= _REGULAR
    return header.matches >= (1 if is_plausible else 2)


def _first_rows(sample: str, codec: CsvCodec, delimiter: str) -> tuple[list[list[str]], list[int]]:
    """Also give the number of lines before each row."""
    reader = csv.reader(
        io.StringIO(sample, newline="\n"),
        codec.dialect(),
        delimiter=delimiter,
        skipinitialspace=delimiter != " ",
    )
    rows = []
    first_lines = [0]
    with suppress(csv.Error):
        for row in reader:
            rows.append(row)
            first_lines.append(reader.line_num)
            if len(rows) == SEARCHED_ROWS:
                break
    return rows, first_lines
