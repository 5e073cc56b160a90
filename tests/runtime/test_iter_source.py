import pytest
from river import evaluate, metrics

from streamborn import BornClassifier, iter_source
from streamborn.plugins import SettingsError, StreambornError
from tests.support import append, records, stream

pytestmark = pytest.mark.usefixtures("here")
SOURCE = {"type": "file", "path": "in.jsonl"}


def test_yields_pairs_and_logs_what_it_skips(caplog):
    append("in.jsonl", [{"a": "x", "b": "y", "queue": 3}, "[]", {"a": "z"}])
    assert list(iter_source(SOURCE, text=["a", "b"], label="queue")) == [("x\ny", "3"), ("z", None)]
    assert caplog.messages == ["Rejected in.jsonl:2: not a JSON object"]


def test_feeds_rivers_evaluation():
    append("in.jsonl", [*records(200), {"text": "unlabelled"}])
    scores = [
        evaluate.progressive_val_score(pairs, BornClassifier(), metrics.Accuracy()).get()
        for pairs in (iter_source(SOURCE, labelled_only=True), zip(*stream(200), strict=True))
    ]
    assert scores[0] == scores[1] > 0


def test_a_wrong_setting_raises_at_the_call():
    with pytest.raises(SettingsError, match=r"source\.pth: unknown setting; did you mean 'path'"):
        iter_source({"type": "file", "pth": "in.jsonl"})


def test_a_wrong_field_lists_those_that_were_found():
    append("in.jsonl", records(3))
    with pytest.raises(StreambornError, match="the fields found are 'id', 'text', 'label'"):
        list(iter_source(SOURCE, text="body"))


def test_plain_lines_are_texts():
    append("in.txt", ["one, two", "{three}"])
    pairs = iter_source({"type": "file", "path": "in.txt", "codec": "text"})
    assert list(pairs) == [("one, two", None), ("{three}", None)]
