"""Whatever the bytes, a reader gives records or one clear error, and resumes exactly."""

import io
import re
import zipfile
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamborn.plugins import StreambornError
from tests.connectors.file.saved import FORMS, TICKETS, grouped_workbook
from tests.connectors.file.support import documents, drain, source_of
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


def outcome(name, data, count, limit):
    """Check one file, and say whether it was refused, gave a document, or gave none."""
    Path(name).write_bytes(data)
    try:
        found = documents(name, max_record_bytes=limit)
    except StreambornError as error:
        return "refused" if name in str(error) else "refused with no name"
    whole = drain(name, max_record_bytes=limit)[0]
    first, position = drain(name, limit=count, max_record_bytes=limit)
    assert first + drain(name, position, max_record_bytes=limit)[0] == whole
    source = source_of(name, max_record_bytes=limit)
    pieces = source.split(None, 2).pieces
    assert [message for piece in pieces for message in drained(source.open_piece(piece))] == whole
    return "read" if any(isinstance(each, tuple) for each in found) else "no document"


@pytest.mark.parametrize(
    ("files", "limit"),
    [(damaged(), 64), (st.tuples(st.just("t.xlsx"), damaged_inside()), 1 << 16)],
    ids=["bytes", "markup"],
)
def test_damaged_files(files, limit):
    outcomes = Counter()

    @given(files, st.integers(1, 4))
    def check(file, count):
        outcomes[found := outcome(*file, count, limit)] += 1
        assert found != "refused with no name"

    check()
    # Much damage is to one record. Refusing those files would leave nothing here to check.
    assert outcomes["read"] > outcomes.total() / 5
    assert outcomes["refused"]


@pytest.mark.parametrize("name", SAVED)
def test_the_files_are_read_before_they_are_damaged(name):
    assert outcome(name, SAVED[name], count=2, limit=1 << 16) == "read"
