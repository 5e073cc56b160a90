"""`--classes` and `model.classes`."""

from pathlib import Path

import pytest

from streamborn import load
from tests.command_line import cli
from tests.support import append, describe, parse, records

pytestmark = pytest.mark.usefixtures("here")
CLASSES = {"café": "", "Q1": "a parcel is late, or lost"}


def test_names_alone_give_a_model_that_answers_and_more_can_follow():
    Path("names.txt").write_text("refund\nQ1\ta parcel is late\n")
    cli("learn", "--classes", "names.txt", "--type", "semantic", "-m", "model")
    said = cli("predict", "-m", "model", input="money back please\nshipment never arrived\n")
    assert [each["label"] for each in parse(said.stdout)] == ["refund", "Q1"]
    assert "Nothing new" in cli("learn", "--classes", "names.txt", "-m", "model").stderr

    Path("names.txt").write_text("refund\npassword\n")
    append("in.jsonl", [{"text": "charged twice", "label": "refund"}])
    cli("learn", "in.jsonl", "--classes", "names.txt", "-m", "model")
    assert describe(load("model")).classes == {"refund": 2, "Q1": 1, "password": 1}


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("a.txt", "\r\n café \r\n\r\nQ1\ta parcel is late, or lost", "utf-8-sig"),
        ("a.tsv", 'Name\tDescription\ncafé\t\nQ1\t"a parcel is late, or lost"\n', "utf-16"),
        ("a.csv", 'label,description\ncafé,\nQ1,"a parcel is late, or lost"\n', "cp1252"),
        ("a.csv", "café;\nQ1;a parcel is late, or lost\n", "utf-8"),
    ],
)
def test_the_file_as_people_save_it(name, text, encoding):
    Path(name).write_bytes(text.encode(encoding))
    assert "Words learn little" in cli("learn", "--classes", name, "-m", "model").stderr
    assert load("model").classes == CLASSES


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.txt", "\n", "names no class"),
        ("a.txt", "a, x\nb, y", "use a tab"),
        ("a.json", "[]", "text"),
    ],
)
def test_a_file_that_is_unclear_is_refused(name, text, cause):
    Path(name).write_text(text)
    assert cause in cli("learn", "--classes", name, "-m", "model", code=2).stderr
    assert not Path("model").exists()


def test_learn_needs_inputs_or_names_and_evaluate_takes_names():
    assert "--classes" in cli("learn", "-m", "model", code=2).stderr
    append("in.jsonl", records(1))
    Path("names.txt").write_text("class 0")
    assert (
        '"accuracy": 1.0' in cli("evaluate", "in.jsonl", "--classes", "names.txt", "--json").stdout
    )
