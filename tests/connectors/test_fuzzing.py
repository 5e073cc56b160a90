"""Whatever the bytes, a reader gives records or one clear error, and resumes exactly."""

from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamborn.plugins import StreambornError
from tests.connectors.saved import FORMS, TICKETS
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


@st.composite
def damaged(draw):
    name = draw(st.sampled_from(sorted(SAVED)))
    data = SAVED[name] if draw(st.integers(0, 4)) else b""
    for _ in range(draw(st.integers(1, 4))):
        at, cut = draw(st.integers(0, len(data))), draw(st.sampled_from([0, 1, 2, 9, 9999]))
        data = data[:at] + b"".join(draw(st.lists(pieces, max_size=5))) + data[at + cut :]
    return name, data


def check(name, data, count):
    Path(name).write_bytes(data)
    with suppress(StreambornError):
        documents(name, max_record_bytes=64)
        whole = drain(name, max_record_bytes=64)[0]
        try:
            first, position = drain(name, limit=count, max_record_bytes=64)
            assert first + drain(name, position, max_record_bytes=64)[0] == whole
            source = source_of(name, max_record_bytes=64)
            splits = source.split(None, 2)
            assert [
                m for piece in splits.pieces for m in drained(source.open_piece(piece))
            ] == whole
        except StreambornError as error:
            raise AssertionError("it could be read only once") from error


@given(damaged(), st.integers(1, 4))
def test_damaged_files(file, count):
    check(*file, count)
