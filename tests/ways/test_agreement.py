"""Inputs that one way in must treat as the others do."""

import json
import re
from pathlib import Path

import pytest

from streamborn import (
    BornClassifier,
    BornLayerClassifier,
    SemanticBornClassifier,
    evaluate,
    load,
    save,
)
from streamborn.plugins import Capability, Model, SettingsError
from streamborn.plugins.registry import find, installed
from streamborn.testing import check_model
from tests.command_line import cli
from tests.runtime.support import document, label, run
from tests.serve.support import service
from tests.support import ROOT, append, clouds, describe, digest, read, records, trained

pytestmark = pytest.mark.usefixtures("here")

ROWS = records(60)
NAMES = sorted({row["label"] for row in ROWS})
CLOSED = ["--set", f"classes={json.dumps(NAMES)}", "--set", "closed_classes=true"]


def nested(depth):
    return '{"text": "deep", "x": ' + "[" * (depth - 1) + "]" * (depth - 1) + "}"


@pytest.mark.parametrize(
    ("record", "is_taken"),
    [
        ('{"text": "NaN", "x": NaN}', True),
        ('{"text": "half \\ud83d"}', True),
        (nested(300), True),
        (nested(1024), True),
        (nested(1025), False),
        (nested(1025).replace('"x"', '"y": NaN, "x"'), False),
    ],
    ids=["NaN", "half a pair", "300", "1024", "1025", "1025 with NaN"],
)
def test_a_file_and_a_request_take_the_same_json(record, is_taken):
    run(['{"text": "first"}', record])
    assert (not read("rejects.jsonl")) == is_taken
    with service(state={"path": "service"}) as client:
        client.call("predict", record.encode(), code=200 if is_taken else 400)


def test_the_deepest_record_can_be_kept_and_rejected(daemon):
    client = daemon(http={"port": 0}, fields={"keep": ["x"]}).ready().client()
    assert client.send("POST", "/v1/predict", nested(1024))[0] == 200
    assert client.send("POST", "/v1/predict", nested(1024).replace("text", "other"))[0] == 422


@pytest.mark.parametrize(
    "options", [{"max_classes": len(NAMES)}, {"classes": NAMES, "closed_classes": True}]
)
def test_a_label_that_is_rejected_over_http_changes_nothing(options):
    run(ROWS, model=options, learning={"dedupe": True})
    before = digest(load("state"))
    with service(model=options, learning={"dedupe": True}) as client:
        kept = client.labels()
        client.call("labels", document("new", label="unknown"), code=422)
        client.call("labels", label(ROWS[3]["id"], "unknown"), code=422)
        client.call("labels", {"label": NAMES[0]}, code=422)
        assert (client.labels(), client.call("review/overview")["unlabelled"]) == (kept, 0)
        assert not Path("state/journal").exists()
    assert digest(load("state")) == before
    cli("retrain", "job.toml", "--from-scratch")


@pytest.mark.parametrize(
    "limit", [CLOSED, ["--set", f"max_classes={len(NAMES)}"]], ids=["closed", "full"]
)
def test_one_label_too_many_is_one_reject_in_every_command(limit):
    append("in.jsonl", [*ROWS, document("odd", label="unknown"), *ROWS[:20]])
    passes = ["learn", "in.jsonl", "-m", "model", "--type", "sphere", "--epochs", 2]
    assert "80 learned, 1 rejected" in cli(*passes, *limit).stderr
    for flags in ([], ["--delay", 5]):
        types = ["--type", "naive-bayes,hybrid,born"]
        results = json.loads(cli("evaluate", "in.jsonl", "--json", *types, *flags, *limit).stdout)
        assert [(each["documents"], each["rejected"]) for each in results] == [(80, 1)] * 3


def test_a_notebook_counts_a_rejected_label_as_the_command_does(caplog):
    model = BornClassifier(classes=["one", "two"], closed_classes=True)
    [result] = evaluate(model, ["a", "b", "c"], ["one", "three", "two"])
    assert (result["documents"], result["rejected"]) == (2, 1)
    assert "Rejected document 1" in caplog.text


def test_a_merge_keeps_the_edits_of_both_models_in_python_as_in_the_command():
    one = trained(BornClassifier(), ["card", "late"], ["billing", "parcel"])
    other = trained(BornClassifier(), ["crash", "lost"], ["bug", "post"])
    other.rename_class("bug", "defect")
    other.rename_class("post", "parcel")
    one.rename_class("parcel", "delivery")
    save(one, "one")
    save(other, "other")
    cli("merge", "one", "other", "-o", "sum")
    one.merge(other)
    assert digest(one) == digest(load("sum"))
    for model in (one, load("sum")):
        model.learn_many(["slow", "van"], ["bug", "post"])
        assert describe(model).classes == {"billing": 1, "delivery": 3, "defect": 2}


@pytest.mark.parametrize("new", [0, False, ""])
def test_a_class_may_be_renamed_to_a_false_value(estimator, new):
    model = trained(estimator(), ["crash", "card"], ["bug", "billing"])
    model.rename_class("bug", new)
    assert model.top_features("bug") == model.top_features(new) != []
    assert model.explain_one("crash", "bug") == model.explain_one("crash", new)


@pytest.mark.parametrize("kind", [SemanticBornClassifier, BornLayerClassifier])
@pytest.mark.parametrize("encoder", ["org/name", {"model": "org/name"}])
def test_an_encoder_beside_a_field_of_vectors_is_refused(kind, encoder):
    with pytest.raises(SettingsError, match="either an encoder or the vectors"):
        kind(encoder=encoder, vector="v")


def test_cleaning_that_is_added_to_a_job_which_has_learned_is_announced(caplog):
    run(ROWS)
    run([document(1, label="class 0")], fields={"clean": "html"})
    assert "fields.clean was [] and is now ['html']" in caplog.text


def test_semantic_learns_the_words_of_class_names_beside_given_vectors():
    vectors, labels = clouds(80)
    model = SemanticBornClassifier(
        encoder="given", classes=[*set(labels), "spare"], closed_classes=True
    )
    save(model, "model")
    model = load("model")
    assert model.predict_one(("a spare", vectors[0])) == "spare"
    guesses = model.predict_learn_many(vectors, labels)
    assert sum(map(str.__eq__, guesses[40:], labels[40:])) > 30


def names_of(job):
    return job.ready().client().call("review/overview")["names"]


@pytest.mark.parametrize("ending", ["stop", "kill", "a label", "none"])
def test_an_edit_of_a_served_model_file_reaches_the_service(daemon, ending):
    append("in.jsonl", ROWS)
    cli("learn", "in.jsonl", "-m", "model")
    job = daemon("-m", "model", "--port", 0, command="serve").ready()
    job.client().call("labels" if ending == "a label" else "predict", ROWS[0])
    if ending != "none":
        job.kill() if ending == "kill" else job.stop()
    said = cli("classes", "retire", "class 1", "-m", "model").stderr
    assert "model.state" in said
    if ending != "none":
        job = daemon("-m", "model", "--port", 0, command="serve")
    assert names_of(job) == [name for name in NAMES if name != "class 1"]
    assert "has changed" not in job.log()


def test_an_edit_of_a_model_file_says_how_to_reach_a_job_that_started_from_it():
    save(trained(BornClassifier(), ["card", "app"], ["a", "b"]), "model")
    assert "its state folder" in cli("classes", "retire", "a", "-m", "model").stderr


def test_a_plugin_whose_learner_can_be_saved_must_say_so():
    class Undeclared(Model):
        def build(self):
            return BornClassifier()

        def learner(self, estimator):
            return estimator._learner

    with pytest.raises(AssertionError, match="capabilities"):
        check_model(Undeclared())


def test_the_manuals_table_of_capabilities_is_what_the_models_declare():
    page = (ROOT / "docs/reference/models.md").read_text()
    rows = re.findall(r"^\|.*\| `([A-Z_]+)` \|(.*)\|$", page, re.MULTILINE)
    types = re.findall(
        r"`([a-z-]+)`", re.search(r"^\|.*\| Capability \|.*$", page, re.MULTILINE)[0]
    )
    listed = {name: [cell.strip() == "yes" for cell in cells.split("|")] for name, cells in rows}
    declared = [find(Model, name).capabilities() for name in types]
    assert set(types) == set(installed("model"))
    assert listed == {each.name: [each in own for own in declared] for each in Capability}
