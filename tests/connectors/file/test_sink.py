import gzip
from contextlib import closing
from pathlib import Path

import pytest

from streamborn.plugins import Message, SettingsError
from streamborn_connectors.codecs import CsvCodec, JsonCodec
from streamborn_connectors.file.sink import FileSink

pytestmark = pytest.mark.usefixtures("here")


def write(path, position, *ids):
    with closing(FileSink(path=path).open(position)) as writer:
        if ids:
            writer.write([Message({"id": id_}, "origin") for id_ in ids])
        return writer.flush()


@pytest.mark.parametrize(
    ("name", "decode", "expected"),
    [
        ("new/out.jsonl", bytes, b'{"id":1}\n{"id":3}\n'),
        ("out.jsonl.gz", gzip.decompress, b'{"id":1}\n{"id":3}\n'),
        ("out.csv", bytes, b"id\n1\n3\n"),
    ],
)
def test_what_the_checkpoint_lacks_is_cut(name, decode, expected):
    start = write(name, None)
    write(name, start, 0)
    checkpoint = write(name, start, 1)
    write(name, checkpoint, 2)
    write(name, checkpoint, 3)
    assert decode(Path(name).read_bytes()) == expected


def test_what_the_file_held_before_is_kept():
    Path("out").write_text("mine")
    start = write("out", None)
    write("out", start, 1)
    write("out", start, 2)
    assert Path("out").read_text() == 'mine\n{"id":2}\n'


@pytest.mark.parametrize("content", ["", "short\n", "another file, and a longer one\n"])
def test_a_rotated_or_shortened_file_is_appended_to(content):
    checkpoint = write("out", None, 1)
    Path("out").write_text(content)
    write("out", checkpoint, 2)
    assert Path("out").read_text() == content + '{"id":2}\n'


def test_a_position_in_an_empty_file_does_not_cut_another():
    Path("other").write_text("mine\n")
    write("other", write("out", None))
    assert Path("other").read_text() == "mine\n"


def test_a_file_that_replaced_an_empty_one_is_not_cut():
    position = write("out", None)
    Path("out").rename("rotated")
    Path("out").write_text("mine\n")
    write("out", position)
    assert Path("out").read_text() == "mine\n"


def test_a_table_keeps_its_columns_and_drops_no_field():
    Path("out.csv").write_text("note,id\n")
    write("out.csv", None, 1)
    assert Path("out.csv").read_text() == "note,id\n,1\n"
    Path("out.csv").write_text("origin,raw\n")
    with pytest.raises(SettingsError, match=r"none for \['id'"):
        write("out.csv", None, 1)


def test_no_cell_can_run_as_a_formula():
    row = CsvCodec().encode({"a": "=1+1", "b": " @SUM(A1)", "c": "-1", "e": "-1+A1", "d": "x\ry"})
    assert row == b"'=1+1,' @SUM(A1),-1,'-1+A1,\"x\ry\""


@pytest.mark.parametrize("codec", [JsonCodec(), CsvCodec(delimiter=";", columns=("a", "b"))])
def test_codecs_read_what_they_write(codec):
    record = {"a": 'é;"\n', "b": ""}
    assert codec.decode(codec.encode(record)) == record


@pytest.mark.parametrize("rotate", [Path.unlink, lambda path: path.write_bytes(b"")])
def test_goes_on_at_its_path_after_a_rotation(rotate):
    with closing(FileSink(path="out.csv").open(None)) as writer:
        writer.write([Message({"id": 1}, "origin")])
        rotate(Path("out.csv"))
        writer.write([Message({"id": 2}, "origin")])
    assert Path("out.csv").read_text() == "id\n2\n"
