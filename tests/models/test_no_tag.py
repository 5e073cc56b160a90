"""With several labels, an empty list teaches that no tag applies."""

import numpy as np
import pytest

from streamborn import HybridBornClassifier, ThresholdClassifier, iter_source, load, sklearn
from streamborn.plugins import NO_TAG
from tests.command_line import cli
from tests.serve.support import answer, service
from tests.support import append, describe, digest, parse

pytestmark = pytest.mark.usefixtures("here")

TAGS = {"app crashes": ["bug"], "crashes, fix now": ["bug", "urgent"], "thanks a lot": []}
ROWS = [
    {"id": n, "text": text, "labels": tags} for n, (text, tags) in enumerate([*TAGS.items()] * 20)
]
ASKED = "thanks a lot\napp crashes\n"


@pytest.fixture
def _taught(here):
    append("in.jsonl", [*ROWS, {"text": "thanks", "labels": None}, {"text": "thanks"}])
    cli("learn", "in.jsonl", "--multi-label", "-m", "model")


@pytest.mark.usefixtures("_taught")
def test_it_is_taught_answered_and_scored():
    assert describe(load("model")).classes == {"bug": 40, "urgent": 20, NO_TAG: 20}
    nothing, bug = parse(cli("predict", "-m", "model", "--top", "3", input=ASKED).stdout)
    assert (nothing["labels"], bug["labels"], "reason" in nothing) == ([], ["bug"], False)
    assert nothing["probability"] > 0.8
    assert {each["label"] for each in nothing["top"]} == {"bug", "urgent"}
    table = cli("evaluate", "in.jsonl", "--multi-label", "--json").stdout
    assert '"documents": 60' in table
    assert "(none)" not in table


@pytest.mark.usefixtures("_taught")
def test_python_agrees():
    model = HybridBornClassifier(multi_label=True)
    for x, y in iter_source({"type": "file", "path": "in.jsonl"}, multi_label=True, label="labels"):
        model.learn_one(x, y)
    assert digest(model) == digest(load("model"))
    no = {"bug": False, "urgent": False}
    assert model.predict_one("thanks") == ThresholdClassifier(model).predict_one("thanks") == no
    assert (
        model.predict_proba_one("thanks").keys()
        == model.predict_proba_many(["a"])[0].keys()
        == no.keys()
    )
    table = np.array([[name in each["labels"] for name in no] for each in ROWS], int)
    fitted = sklearn.HybridBornClassifier(multi_label=True).fit(
        [each["text"] for each in ROWS], table
    )
    assert fitted.predict(ASKED.splitlines()).tolist() == [[0, 0], [1, 0]]


def test_it_is_kept_and_exported_and_a_line_with_no_answer_is_no_label():
    model = {"multi_label": True, "classes": ["bug", "urgent"], "closed_classes": True}
    append("in.jsonl", [{"id": "new", "text": "hello there"}])
    with service(model=model, source={"type": "file", "path": "in.jsonl"}) as client:
        line = client.call("predict", {"id": "asked", "text": "good morning"})
        assert (line["labels"], line["reason"]) == ([], "no_known_words")
        client.call("labels", line, code=422)
        assert client.call("labels", {"id": "asked", "labels": []})["status"] == "learned"
        assert answer(client, "new", [])["saved"][0]["labels"] == []
        assert [each["labels"] for each in client.export()] == [[], []]
        assert client.call("predict", {"text": "hello there"})["labels"] == []
        assert client.call("labels", {"id": "asked", "labels": ["bug"]})["status"] == "corrected"
