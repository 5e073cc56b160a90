import gzip
import logging
import os
import threading
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamborn.plugins import SettingsError, StreambornError
from streamborn_connectors.file.source import FileSource
from tests.connectors.file.support import contents, drain
from tests.support import append, as_lines, records

pytestmark = pytest.mark.usefixtures("here")


def origins(*arguments):
    return [message.origin for message in drain(*arguments)[0]]


TABLE = (
    b'\xef\xbb\xbftext,label\r\n"two\r\nlines",a\r\n\r\n"stray,b\r\nplain,c\r\n"q ""x""",d\r\nend,e'
)
LINES = b'\xef\xbb\xbf{"a":1}\n\n{"a":2}\r\n' + b"x" * 99 + b'\n{"a":3}'


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_resumes_after_every_message(compress):
    Path("in").mkdir()
    Path("in/a.csv").write_bytes(compress(TABLE))
    Path("in/b.jsonl").write_bytes(compress(LINES))
    whole, end = drain("in", max_record_bytes=60)
    assert [message.origin for message in whole] == [
        *(f"in/a.csv:{line}" for line in (2, 5, 6, 7, 8)),
        *(f"in/b.jsonl:{line}" for line in (1, 3, 4, 5)),
    ]
    for n in range(len(whole) + 1):
        first, position = drain("in", limit=n, max_record_bytes=60)
        rest, position = drain("in", position, max_record_bytes=60)
        assert (first + rest, position) == (whole, end)


@given(
    st.lists(st.sampled_from([b"a", b",", b'"', b"\n", b"\r\n", b"\xff", b"b" * 9])),
    st.integers(0, 5),
)
def test_any_table_resumes_exactly(pieces, n):
    Path("t.csv").write_bytes(b"x,y\n" + b"".join(pieces))
    first, position = drain("t.csv", limit=n, max_record_bytes=16)
    rest = drain("t.csv", position, max_record_bytes=16)[0]
    assert first + rest == drain("t.csv", max_record_bytes=16)[0]


def test_a_spreadsheets_csv_reads_as_a_clean_one():
    cell = "x, " * 70_000
    saved = f'\ufefftext;label;;\r\n"{cell}";a;;\r\n;;;\r\nsecond;b;;\r\n'.encode()
    clean = f'text,label\n"{cell}",a\nsecond,b\n'.encode()
    expected = [{"text": cell, "label": "a"}, {"text": "second", "label": "b"}]
    assert contents("saved.csv", saved) == contents("clean.csv", clean) == expected


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_a_table_is_recognised_under_any_name(delimiter):
    assert contents("export", f"a{delimiter}b\n1{delimiter}2\n".encode()) == [{"a": "1", "b": "2"}]


def test_the_codec_setting_overrides_the_guess():
    codec = {"type": "csv", "delimiter": ":", "columns": ["a", "b"]}
    assert contents("x.jsonl", b"1:2,3\n", codec=codec) == [{"a": "1", "b": "2,3"}]
    assert contents("x.csv", b"1,2\n", codec="json") == [b"1,2"]


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (b'"never closed,a', "stray quote"),
        (b'"closed" early,a', "stray quote"),
        (b"one,two,three", "cells is 3"),
        (b"one", "cells is 1"),
        (b"caf\xff,a", "not UTF-8"),
        (b"x" * 200 + b",a", "max_record_bytes"),
        (b'"' + b"inner line\n" * 20 + b'",a', "spans 21 lines"),
    ],
)
def test_a_bad_row_costs_only_itself(row, reason):
    found = contents(
        "t.csv", "t,l\nbefore,é\n".encode() + row + b"\nafter,b\n", max_record_bytes=100
    )
    assert [found[0]["t"], found[2]["t"], len(found)] == ["before", "after", 3]
    assert reason in found[1]


def test_a_stray_quote_far_from_the_end_swallows_nothing():
    found = contents("t.csv", b't,l\n"stray,a\n' + b"row,b\n" * 99, max_record_bytes=100)
    assert "stray quote" in found[0]
    assert found[1:] == [{"t": "row", "l": "b"}] * 99


def test_two_stray_quotes_that_enclose_rows_draw_a_warning(caplog):
    contents("t.csv", b't,l\n"Hi,\n' + b"a line\n" * 9 + b'bye",a\n')
    assert not caplog.text
    contents("t.csv", b't,l\n"stray,a\n' + b"row,b\n" * 9 + b'5",c\n')
    assert "t.csv:2 has 11 lines that look like rows" in caplog.text


def test_a_sentence_is_not_taken_for_an_empty_table():
    assert contents("note", b"Charged twice, refund\n") == [{"text": "Charged twice, refund"}]
    assert contents("empty.csv", b"text,label\n") == []


def test_the_record_limit_is_exact():
    found = contents("x.jsonl", b"a" * 20 + b"\r\n" + b"b" * 21 + b"\nc", max_record_bytes=20)
    assert [found[0], found[1][:11], found[2]] == [b"a" * 20, "longer than", b"c"]


def test_a_repeated_column_is_not_silently_dropped():
    assert contents("t.csv", b"a,b,a\n1,2,3\n") == [{"a": ["1", "3"], "b": "2"}]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("x.xls", b"\xd0\xcf\x11\xe0...", "save it as .xlsx"),
        ("x.xlsx", b"PK\x03\x04...", "damaged or unfinished workbook"),
        ("x.parquet", b"PAR1\x15...", "damaged or unfinished Parquet"),
        ("x.jsonl.gz", gzip.compress(as_lines(records(99)).encode())[:-99], "unfinished gzip"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_names_the_cause(name, data, cause):
    with pytest.raises(StreambornError, match=f"{name} .*{cause}"):
        contents(name, data)


def test_folders_and_globs_go_in_order_of_name():
    Path("in[1]/sub").mkdir(parents=True)
    for i, name in enumerate(["b.jsonl", "sub/c.jsonl", "a.jsonl", ".hidden.jsonl", "notes.md"]):
        append(f"in[1]/{name}", records(1, i))
    assert origins("in[1]") == ["in[1]/a.jsonl:1", "in[1]/b.jsonl:1", "in[1]/sub/c.jsonl:1"]
    assert origins("*/*.md") == ["in[1]/notes.md:1"]
    with pytest.raises(SettingsError, match=r"no file at \*\.csv"):
        drain("*.csv")


def test_a_renamed_or_compressed_file_is_continued(caplog):
    caplog.set_level(logging.INFO)
    append("a.jsonl", records(300))
    position = drain("a.jsonl")[1]
    append("a.jsonl", records(2, seed=1))
    Path("b.jsonl.gz").write_bytes(gzip.compress(Path("a.jsonl").read_bytes()))
    assert origins("b.jsonl.gz", position) == ["b.jsonl.gz:301", "b.jsonl.gz:302"]
    assert "Skipping up to line 300 of b.jsonl.gz" in caplog.text


def test_a_copy_is_skipped_aloud(caplog):
    caplog.set_level(logging.INFO)
    append("a.jsonl", records(1))
    append("b.jsonl", records(1))
    assert origins(".") == ["a.jsonl:1"]
    assert "Skipping all of b.jsonl: already read under another name" in caplog.text


@pytest.mark.parametrize("edit", [lambda data: data[:-99], lambda data: data[:-9] + b"x" * 99])
def test_a_rewritten_file_is_refused(edit):
    append("a.jsonl", records(300))
    position = drain("a.jsonl")[1]
    Path("a.jsonl").write_bytes(edit(Path("a.jsonl").read_bytes()))
    with pytest.raises(StreambornError, match=r"a\.jsonl was rewritten"):
        drain("a.jsonl", position)


def test_a_backup_is_still_known_after_the_original_has_grown():
    append("a.jsonl", records(2))
    position = drain(".")[1]
    Path("backup.jsonl").write_bytes(Path("a.jsonl").read_bytes())
    append("a.jsonl", records(2, seed=1))
    assert origins(".", position) == ["a.jsonl:3", "a.jsonl:4"]
    assert origins(".", drain(".", position, limit=1)[1]) == ["a.jsonl:4"]


def test_an_older_range_does_not_hide_a_rewrite():
    append("a.jsonl", records(2))
    position = drain(".")[1]
    append("a.jsonl", records(9, seed=1))
    position = drain(".", position)[1]
    Path("a.jsonl").write_bytes(Path("a.jsonl").read_bytes()[:-5])
    with pytest.raises(StreambornError, match="rewritten"):
        drain(".", position)


def test_a_file_may_be_moved_away_while_it_is_read():
    append("a.jsonl", records(2))
    with closing(FileSource(path="a.jsonl").open(None)) as reader:
        reader.read(1, 1)
        Path("a.jsonl").unlink()
        assert len(reader.read(9, 1)) == 1


def test_a_rotated_file_is_not_a_rewritten_one():
    append("log", records(2))
    position = drain("log*")[1]
    append("log", records(1, seed=1))
    Path("log").rename("log.1")
    append("log", records(1, seed=2))
    assert origins("log*", position) == ["log:1", "log.1:3"]
    assert origins("log*", drain("log*", position, limit=1)[1]) == ["log.1:3"]


def test_a_named_pipe_is_read_once():
    os.mkfifo("pipe")
    threading.Thread(target=append, args=("pipe", records(3)), daemon=True).start()
    messages, position = drain("pipe")
    assert (len(messages), position) == (3, None)


@pytest.mark.parametrize("count", [2, 100])
def test_an_older_shorter_copy_is_skipped(count, caplog):
    append("a.jsonl", (rows := records(200)))
    append("b.jsonl", rows[:count])
    append("c.jsonl", [*rows[:count], "differs"])
    found = origins(".")
    assert (len(found), found[-1]) == (201, f"c.jsonl:{count + 1}")
    Path("b.jsonl").unlink()
    assert len(origins(".")) == 201 + count
    assert ("c.jsonl begins as a.jsonl did" in caplog.text) == (count == 100)
