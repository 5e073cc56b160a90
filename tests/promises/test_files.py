"""What the releases 4ccbf67 and f005019 wrote opens, and goes on learning to the right result."""

import json
import os
import pickle
import shutil
from pathlib import Path

import pytest

from streamborn import BornClassifier, Tokenizer, load
from tests.command_line import cli, cli_process
from tests.promises.make_thresholds_f005019 import answers
from tests.promises.tickets import texts_and_labels, tickets
from tests.serve.support import service
from tests.support import ROOT, describe, digest, parse, read, trained

RELEASED = ROOT / "tests/fixtures/4ccbf67"
SECOND_RELEASE = ROOT / "tests/fixtures/f005019"
FIELDS = ["--text", "subject", "--text", "body", "--label", "queue"]


def digest_of_first(count):
    return digest(trained(BornClassifier(), *texts_and_labels(0, count)))


@pytest.mark.parametrize("type_", ["born", "hybrid", "born-layer", "sphere", "river", "overlap"])
def test_a_model_file(here, monkeypatch, type_):
    shutil.copytree(RELEASED / "models", here, dirs_exist_ok=True)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests/promises/outside"), prepend=os.pathsep)
    run = cli_process if type_ in ("river", "overlap") else cli
    model = ["-m", f"{type_}.safetensors", *FIELDS]
    model += ["--set", "allow_pickle=true"] if type_ == "river" else []

    before = [line["probability"] for line in parse(run("predict", "more.jsonl", *model).stdout)]
    expected = json.loads(Path("probabilities.json").read_text())[type_]
    assert before[:4] == pytest.approx(expected, abs=1e-4)

    assert "24 learned" in run("learn", "in.jsonl", "more.jsonl", *model).stderr
    facts = json.loads(run("inspect", model[1], "--json").stdout)
    assert facts["classes"] == {"billing": 16, "bug": 16, "account": 16}
    assert type_ != "born" or facts["digest"] == digest_of_first(48)
    after = parse(run("predict", "more.jsonl", *model).stdout)
    assert [line["probability"] for line in after] != before
    right = [
        line["label"] == row["queue"] for line, row in zip(after, tickets(24, 48), strict=True)
    ]
    assert sum(right) >= 16  # twice what chance would give


def test_a_pickled_river_pipeline():
    pipeline = pickle.loads((RELEASED / "models/pipeline.pickle").read_bytes())
    fresh = Tokenizer() | BornClassifier(idf=True)
    for n, (text, label) in enumerate(zip(*texts_and_labels(0, 48), strict=True)):
        fresh.learn_one(text, label)
        if n >= 24:
            pipeline.learn_one(text, label)
    assert digest(pipeline[-1]) == digest(fresh[-1])
    assert pipeline.predict_proba_one("bug1") == fresh.predict_proba_one("bug1")


def test_a_job_that_was_killed_with_documents_and_labels_waiting(here):
    shutil.copytree(RELEASED / "stopped", here, dirs_exist_ok=True)
    assert "typo" in load("state").predict_proba_one("")
    cli("run", "job.toml")
    assert digest(load("state")) == digest_of_first(90)
    assert [line["id"] for line in read("out.jsonl")] == [row["ticket"] for row in tickets(0, 90)]


def test_a_retraining_that_was_killed_in_its_third_night(here):
    shutil.copytree(RELEASED / "retraining", here, dirs_exist_ok=True)
    assert digest(load("state")) == digest_of_first(20)
    assert "Promoted version 3" in cli("retrain", "job.toml").stderr
    assert digest(load("state")) == digest_of_first(60)
    assert {line["origin"] for line in read("rejects.jsonl")} == {"night-3.jsonl:6"}
    cli("rollback", "job.toml", "--to", 1)
    assert digest(load("state")) == digest_of_first(10)


@pytest.mark.parametrize("name", ["semantic", "columns", "several-labels"])
def test_a_model_file_of_format_2(here, name):
    shutil.copytree(SECOND_RELEASE / "models", here, dirs_exist_ok=True)
    path, expected = f"{name}.safetensors", json.loads(Path("expected.json").read_text())[name]
    assert digest(load(path)) == expected["digest"]
    lines = parse(cli("predict", "more.jsonl", "-m", path).stdout)
    for line, then in zip(lines, expected["lines"], strict=True):
        assert line == then | {"probability": pytest.approx(then["probability"], abs=0.02)}
    assert "6 learned" in cli("learn", "in.jsonl", "more.jsonl", "-m", path).stderr
    assert describe(load(path)).classes["bug"] == 6


def test_a_pickled_semantic_model():
    model = pickle.loads((SECOND_RELEASE / "models/semantic.pickle").read_bytes())
    model.learn_one(("a refund", [0.8, 0.1]), "billing")
    assert [text for text, _ in model.nearest_one([0.9, -0.1])] == ["a late fee", "a refund"]


def test_a_pickled_threshold_classifier():
    model = pickle.loads((SECOND_RELEASE / "models/thresholds.pickle").read_bytes())
    again = pickle.loads(pickle.dumps(model))
    expected = json.loads((SECOND_RELEASE / "models/thresholds.json").read_text())
    assert answers(model) == answers(again) == expected


def test_commands_that_the_release_left_waiting(here):
    shutil.copytree(SECOND_RELEASE / "service", here, dirs_exist_ok=True)
    Path("state/forget-ff.request").write_text('[["T0"], false]')
    Path("state/forget-00.request").write_text('[[], false, ["rename", ["bug"], "defect"]]')
    with service(model={"type": "born"}, learning={"keep_days": 100_000}) as client:
        labels = client.labels()
    assert "T0" not in labels
    assert "defect" in labels.values()


def test_a_service_that_was_killed_with_labels_in_its_journal(here):
    shutil.copytree(SECOND_RELEASE / "service", here, dirs_exist_ok=True)
    texts, labels = texts_and_labels(0, 13)
    with service(model={"type": "born"}, learning={"keep_days": 100_000}) as client:
        assert client.labels() == {f"T{n}": label for n, label in enumerate(labels) if n != 9}
    del texts[9], labels[9]
    assert digest(load("state")) == digest(trained(BornClassifier(), texts, labels))
