"""Whatever the bytes, a reader gives records or one clear error, and resumes exactly."""

import io
import re
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamborn.plugins import StreambornError
from tests.connectors.saved import FORMS, TICKETS, grouped_workbook
from tests.connectors.support import documents, drain, source_of
from tests.support import drained

pytestmark = pytest.mark.usefixtures("here")
SAVED = {name: form(TICKETS) for name, form in FORMS.items()}
PIECES = [
    *b'",;\t\r\n\\[]{}: \0\xe9\xff',
    b"\r\n",
    b"\xef\xbb\xbf",
    b"\xff\xfe",
    b"text",
    b"sep=",
    b"a" * 70,
]
pieces = st.sampled_from([bytes([each]) if isinstance(each, int) else each for each in PIECES])
WORKBOOK = grouped_workbook([("a", "x"), ("b", "x"), ("=A1", 3), ("d", "=A1"), ("e", "=A1")])
SHEET = "xl/worksheets/sheet2.xml"
MARKUP = ["", "0", "-1", "9", "1e999", "e", "d", "s", "b", "A1", "C9", "B:B", "2:3", "<f/>", "<c/>"]


@st.composite
def damaged(draw):
    name = draw(st.sampled_from(sorted(SAVED)))
    data = SAVED[name] if draw(st.integers(0, 4)) else b""
    for _ in range(draw(st.integers(1, 4))):
        at, cut = draw(st.integers(0, len(data))), draw(st.sampled_from([0, 1, 2, 9, 9999]))
        data = data[:at] + b"".join(draw(st.lists(pieces, max_size=5))) + data[at + cut :]
    return name, data


@st.composite
def damaged_inside(draw):
    """A zip's checksums keep damage to its bytes from the parser, so change the XML in it."""
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(WORKBOOK)) as whole, zipfile.ZipFile(file, "w") as book:
        chosen = draw(st.just(SHEET) | st.sampled_from(whole.namelist()))
        for name in whole.namelist():
            part = whole.read(name).decode()
            for _ in range(draw(st.integers(1, 3)) if name == chosen else 0):
                values = re.finditer(r'(?:="|>)([^<>"]*)', part)
                start, end = draw(st.sampled_from([value.span(1) for value in values]))
                part = part[:start] + draw(st.sampled_from(MARKUP)) + part[end:]
            book.writestr(name, part)
    return file.getvalue()


def check(name, data, count, limit):
    Path(name).write_bytes(data)
    with suppress(StreambornError):
        documents(name, max_record_bytes=limit)
        whole = drain(name, max_record_bytes=limit)[0]
        try:
            first, position = drain(name, limit=count, max_record_bytes=limit)
            assert first + drain(name, position, max_record_bytes=limit)[0] == whole
            source = source_of(name, max_record_bytes=limit)
            splits = source.split(None, 2)
            assert [
                m for piece in splits.pieces for m in drained(source.open_piece(piece))
            ] == whole
        except StreambornError as error:
            raise AssertionError("it could be read only once") from error


@given(damaged(), st.integers(1, 4))
def test_damaged_files(file, count):
    check(*file, count, limit=64)


@given(damaged_inside(), st.integers(1, 4))
def test_workbooks_with_damaged_markup(data, count):
    check("t.xlsx", data, count, limit=1 << 16)
