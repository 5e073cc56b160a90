"""Codecs whose records are not lines."""

import pickle
from contextlib import closing
from pathlib import Path

import pytest

from streamborn import testing
from streamborn.plugins import Codec, Message
from streamborn_connectors.file.sink import FileSink
from streamborn_connectors.file.source import FileSource
from tests.support import drained

pytestmark = pytest.mark.usefixtures("here")
TEXTS = ["two\nlines", "\r", "", "\0" * 300, "x" * 300_000, "ends in a break\n"]


class Binary(Codec):
    framing = "length"

    def decode(self, data):
        return pickle.loads(data)

    def encode(self, record):
        return pickle.dumps(record)


def write(texts, name="data"):
    with closing(FileSink(path=name, codec=Binary()).open(None)) as writer:
        writer.write([Message({"text": text}, "here") for text in texts])


def texts_in(messages):
    return [each.error or Binary().decode(each.payload)["text"] for each in messages]


@pytest.mark.parametrize("name", ["data", "data.csv", "data.gz"])
def test_records_come_back_whole_and_resume(name):
    write(TEXTS[:2], name)
    write(TEXTS[2:], name)
    source = FileSource(path=name, codec=Binary())
    assert texts_in(drained(source.open(None))) == TEXTS
    testing.check_source(source, records=len(TEXTS))


def test_a_long_record_and_a_cut_one_are_rejected_alone():
    write(TEXTS)
    Path("data").write_bytes(Path("data").read_bytes()[:-1])
    source = FileSource(path="data", codec=Binary(), max_record_bytes=1000)
    *good, long, cut = texts_in(drained(source.open(None)))
    assert good == TEXTS[:4]
    assert "longer than max_record_bytes" in long
    assert cut == "the file ends inside this record"


def test_a_followed_record_waits_for_its_last_byte():
    write(TEXTS[:2])
    whole = Path("data").read_bytes()
    Path("data").write_bytes(whole[:-1])
    with closing(FileSource(path="data", codec=Binary(), follow=True).open(None)) as reader:
        assert texts_in(reader.read(9, 5)) == TEXTS[:1]
        assert reader.read(9, 0.1) == []
        with Path("data").open("ab") as file:
            file.write(whole[-1:])
        assert texts_in(reader.read(9, 5)) == TEXTS[1:2]
