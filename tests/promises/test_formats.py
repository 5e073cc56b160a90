"""Files that earlier releases wrote. Never regenerate a fixture: add one for each new format."""

import json
import pickle
import shutil

import pytest

from streamborn import BornClassifier, load
from tests.command_line import cli
from tests.support import ROOT, append, describe, digest, read, stream, trained

FORMAT_1 = ROOT / "tests/fixtures/format-1"
FORMAT_2 = ROOT / "tests/fixtures/format-2"
FORMAT_3 = ROOT / "tests/fixtures/format-3"


def test_a_model_file_of_format_1():
    model = load(FORMAT_1 / "born.safetensors")
    assert digest(model) == "42920e5404ea0d33132a606b19703df0de633f15c0507ee2a6a9aa473b80ef05"
    expected = {True: 0.93111829, 7: 0.06888171, ("bug", 2): 0}
    assert model.predict_proba_one("late fee") == pytest.approx(expected)
    assert {feature for feature, _ in model.top_features(7)} == {1, ("a", 1), "fee"}


@pytest.mark.parametrize("type_", ["born", "hybrid"])
def test_common_words_of_format_1_score_as_they_did_without_rows(type_):
    expected = json.loads((FORMAT_1 / "common-words.json").read_text())[type_]
    model = load(FORMAT_1 / f"common-words-{type_}.safetensors")
    assert model._learner.engine._counts.words["row"].any()
    assert digest(model) == expected["digest"]
    for text, probabilities in expected["probabilities"].items():
        assert list(model.predict_proba_one(text).values()) == pytest.approx(
            probabilities, abs=1e-5
        )


def test_a_pickle_from_the_time_of_format_1():
    model = pickle.loads((FORMAT_1 / "hybrid.pickle").read_bytes())
    model.learn_one("crashed again", "bug")
    assert model.predict_one("again") == "bug"
    assert model.clone().threads is None


@pytest.mark.parametrize(
    ("options", "beginning"),
    [
        ({}, "33692c8e5539db88"),
        ({"max_features": 400}, "270c8ca2c68e0dd8"),
        ({"half_life": 40}, "ed1c9545a3f240cc"),
    ],
)
def test_born_learns_the_digests_that_it_was_released_with(options, beginning):
    model = trained(BornClassifier(**options), *stream(600, classes=11))
    assert digest(model).startswith(beginning)


def test_a_model_file_of_format_2():
    model = load(FORMAT_2 / "hybrid.safetensors")
    assert digest(model) == "0b696f9c7156230f6f36ce3ffeeee82eda9bf01c55a50bb5fdeaa8e90aab118a"
    assert model.predict_proba_one("charged twice")["billing"] == pytest.approx(0.93493315)


def test_a_state_folder_of_format_1_is_resumed(here):
    shutil.copytree(FORMAT_1, here, dirs_exist_ok=True)
    model = load("state")
    assert digest(model) == "68792ebd526ffe1623a281d1d8476c5889bdfff239cac82c4bb9cde95d437776"
    assert model.predict_proba_one("charged twice")["billing"] == pytest.approx(0.99517363)

    append("in.jsonl", [{"id": 4, "text": "It crashed", "label": "bug"}])
    append("out.jsonl", [{"id": "written after the checkpoint"}])
    cli("run", "job.toml")
    assert [line["id"] for line in read("out.jsonl")] == [1, 2, 3, 4]
    assert describe(load("state")).classes == {"billing": 2, "bug": 2}


def test_a_state_folder_of_format_2_is_resumed_with_its_ledger(here):
    shutil.copytree(FORMAT_2, here, dirs_exist_ok=True)
    append("labels.jsonl", [{"id": 1, "label": "refund"}, {"id": 3, "label": "bug"}])
    append("in.jsonl", [{"id": 4, "text": "Forgotten", "label": "bug"}, {"id": 5, "text": "Early"}])
    cli("run", "job.toml")
    assert describe(load("state")).classes == {"refund": 1, "bug": 2, "account": 1}


def test_a_state_folder_of_format_3_is_rolled_back_and_retrained(here):
    shutil.copytree(FORMAT_3, here, dirs_exist_ok=True)
    assert describe(load("state")).classes == {"refund": 1, "bug": 1}
    cli("rollback", "job.toml")
    assert describe(load("state")).classes == {"billing": 1}
    cli("retrain", "job.toml")
    assert describe(load("state")).classes == {"refund": 1, "bug": 1}


def test_a_state_folder_of_format_2_is_migrated_by_a_retraining(here):
    shutil.copytree(FORMAT_2, here, dirs_exist_ok=True)
    before = digest(load("state"))
    append("labels.jsonl", [{"id": 1, "label": "refund"}])
    cli("retrain", "job.toml")
    assert "refund" in describe(load("state")).classes
    cli("rollback", "job.toml")
    assert digest(load("state")) == before


def test_a_folder_of_replicas_of_format_1():
    assert describe(load(FORMAT_1 / "replicas")).classes == {"billing": 1, "bug": 1}


@pytest.mark.parametrize(("name", "probability"), [("born-layer", 0.88500), ("sphere", 0.99804)])
def test_a_torch_model_file_of_format_1(name, probability):
    model = load(FORMAT_1 / f"{name}.safetensors")
    model.flush()
    assert model.predict_proba_one("charged twice")["billing"] == pytest.approx(
        probability, abs=1e-4
    )


def test_a_model_file_of_format_3():
    """It has learned T-1, "a late fee", at [0.9, -0.1], and T-2, "it crashed", at [-0.2, 0.8]."""
    record = json.dumps({"text": "a refund", "vector": [0.8, 0.1]})
    done = cli("predict", "-m", FORMAT_3 / "semantic.safetensors", "--explain", input=record)
    line = json.loads(done.stdout)
    assert (line["label"], line["examples"][0][0]) == ("billing", "T-1")
