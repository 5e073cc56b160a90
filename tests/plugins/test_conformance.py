"""The built-in plugins pass `streamborn.testing`, and faulty ones do not."""

import csv
import gzip
from pathlib import Path

import pytest

from streamborn import testing
from streamborn.plugins import Codec, Message, Model, Reader, Sink, Source, Tokenizer, Writer
from streamborn.plugins.registry import resolve
from tests.runtime.support import file
from tests.support import append, parse, records

pytestmark = pytest.mark.usefixtures("here")


@pytest.mark.parametrize("follow", [False, True])
def test_the_file_source(follow):
    append("a.jsonl", ["bad", *records(3), "x" * 999])
    append("b.jsonl", records(4, 1))
    source = resolve(Source, file(".", follow=follow, max_record_bytes=900))
    testing.check_source(source, records=9, bad=2)


@pytest.mark.parametrize(
    ("name", "delivered"),
    [
        ("out.jsonl", lambda data: parse(data.decode())),
        ("out.jsonl.gz", lambda data: parse(gzip.decompress(data).decode())),
        ("out.csv", lambda data: list(csv.DictReader(data.decode().splitlines(keepends=True)))),
    ],
)
def test_the_file_sink(name, delivered):
    sink = resolve(Sink, file(name))
    testing.check_sink(sink, lambda: delivered(Path(name).read_bytes()), exactly_once=True)


def test_the_codecs_and_the_tokenizer():
    testing.check_codec(resolve(Codec, "json"))
    testing.check_codec(resolve(Codec, {"type": "csv", "columns": ["text", "label"]}))
    testing.check_tokenizer(resolve(Tokenizer, "words"))
    testing.check_tokenizer(resolve(Tokenizer, "letters"))


@pytest.mark.parametrize(
    "type_",
    ["born", "hybrid", "semantic", "born-layer", "sphere", {"type": "sphere", "encoder": "onnx"}],
    ids=str,
)
def test_the_models(type_):
    testing.check_model(resolve(Model, type_))


class Faulty(Source):
    fault: str

    def open(self, position):
        return FaultyReader(self.fault, position or 0)


class FaultyReader(Reader):
    def __init__(self, fault, at):
        self.fault, self.at = fault, at

    def read(self, limit, timeout):
        if self.at >= 4:
            return None
        self.at += 1
        message = Message(b"{}", "here" if self.fault == "origin" else f"n:{self.at}")
        return [message] * (3 if self.fault == "limit" else 1)

    def position(self):
        return {"skips": self.at + 1, "JSON": b"bytes"}.get(self.fault, self.at)


@pytest.mark.parametrize(
    ("fault", "rule"),
    [
        ("origin", "own origin"),
        ("limit", "its limit"),
        ("skips", "just the others"),
        ("JSON", "JSON"),
    ],
)
def test_a_faulty_source_fails(fault, rule):
    testing.check_source(Faulty(fault="none"), records=4)
    with pytest.raises(AssertionError, match=rule):
        testing.check_source(Faulty(fault=fault), records=4)


@pytest.mark.parametrize(("delivers", "rule"), [(False, "after flush"), (True, "must remove")])
def test_a_faulty_sink_fails(delivers, rule):
    delivered = []

    class Appender(Writer):
        def write(self, messages):
            delivered.extend(each.payload for each in messages if delivers)

        def flush(self):
            return None

    class Appending(Sink):
        def open(self, position):
            return Appender()

    with pytest.raises(AssertionError, match=rule):
        testing.check_sink(Appending(), lambda: delivered, exactly_once=True)


def test_a_lossy_codec_and_a_model_that_forgets_on_saving_fail():
    class Amnesiac(type(resolve(Model, "born"))):
        def restore(self, state):
            return self.build()

    with pytest.raises(AssertionError, match="come back"):
        testing.check_codec(resolve(Codec, "text"))
    with pytest.raises(AssertionError, match="predict the same"):
        testing.check_model(Amnesiac())
