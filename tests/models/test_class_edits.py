"""Renaming, merging, retiring and closing classes."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import streamborn
from streamborn import BornClassifier, load, save
from streamborn.plugins import RecordError, SettingsError
from tests.command_line import cli
from tests.retrain.support import digest_of, retrain, roll_back, served, topical, write_job
from tests.runtime.support import document, file, label, run
from tests.support import append, describe, digest, read, records, trained

pytestmark = pytest.mark.usefixtures("here")
ROWS = topical(200)
TEXTS, LABELS = [row["text"] for row in ROWS], [row["label"] for row in ROWS]
TYPES = [name for name in streamborn.__all__ if "Born" in name or "Sphere" in name]


def renamed(rows, *old, to):
    return [row | {"label": to} if row["label"] in old else row for row in rows]


@pytest.mark.parametrize("name", TYPES)
def test_every_type_goes_on_after_each_kind_of_edit(name):
    model = trained(getattr(streamborn, name)(), TEXTS, LABELS)
    model.merge_classes(["class 0", "class 2"], into="even")
    model.rename_class("even", "both")
    model.retire_class("class 1")
    save(model, "model")
    model = pickle.loads(pickle.dumps(load("model")))
    assert describe(model).classes == {"both": 100, "class 3": 50}
    assert model.predict_many(["topic0", "topic2", "topic3"]) == ["both", "both", "class 3"]
    assert "class 1" not in model.predict_proba_one("topic1")

    model.learn_one("topic0", "class 0")
    model.merge_classes(["class 3"], into="both")
    assert describe(model).classes == {"both": 151}
    with pytest.raises(RecordError, match="'class 1' was retired"):
        model.learn_many(["topic1"], ["class 1"])
    assert np.isfinite(list(model.predict_proba_one("topic1 word1").values())).all()


def test_for_born_a_merge_is_as_if_learned_so_from_the_start():
    append("in.jsonl", rows := records(300))
    cli("learn", "in.jsonl", "--type", "born", "-m", "model")
    for _ in range(2):
        cli("classes", "merge", "class 3", "class 1", "--into", "odd", "-m", "model")
        assert digest(load("model")) == digest_of(renamed(rows, "class 1", "class 3", to="odd"))
    assert "class 3 (now odd)" in cli("inspect", "model").stdout


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (["rename", "class 9", "x"], "did you mean 'class 3' or 'class 2' or"),
        (["merge", "class 0", "clas 1", "--into", "x"], "no class 'clas 1'"),
        (["rename", "class 0", "class 1"], "merge them"),
        (["rename", "class 0", " "], "cannot be the name"),
        (["retire", *sorted(set(LABELS))], "last class"),
    ],
)
def test_a_wrong_edit_changes_nothing(edit, cause):
    run(ROWS[:8])
    save(load("state"), "model")
    for where in (["-m", "model"], ["--job", "job.toml"]):
        assert cause in cli("classes", *edit, *where, code=2).stderr
    assert digest(load("model")) == served() == digest_of(ROWS[:8])


def test_a_running_job_is_edited_and_late_labels_follow(daemon):
    append("in.jsonl", [*ROWS[:40], document("late"), document("gone")])
    append("labels.jsonl", [label("early", "class 0")])
    sources = {"source": file("in.jsonl", follow=True), "labels": file("labels.jsonl", follow=True)}
    job = sources | {
        "sink": file("out.jsonl"),
        "rejects": file("rejects.jsonl"),
        "model": {"type": "born"},
    }
    running = daemon(**job).has_read(43)
    cli("classes", "merge", "class 0", "class 2", "--into", "even", "--job", "job.toml")
    running.kill()
    running = daemon(**job).ready()
    cli("classes", "retire", "class 1", "--job", "job.toml")
    append("in.jsonl", [document("early"), document("new", "topic1 topic2")])
    late = [
        label("late", "class 2"),
        label(0, "class 0"),
        label(2, "class 3"),
        label("gone", "class 1"),
    ]
    append("labels.jsonl", [*late, label(1, "class 3")])
    metrics = running.has_read(7).metrics()
    assert "Only adding" not in running.stop()
    assert (metrics["repeated_total"], metrics["corrected_total"]) == (1, 2)
    assert describe(load("state")).classes == {"even": 21, "class 3": 12}
    assert read("out.jsonl")[-1]["label"] == "even"
    assert "was retired" in read("rejects.jsonl")[0]["reason"]


def test_two_names_can_be_swapped_and_the_ledger_follows():
    run(ROWS[:8], [])
    for old, new in (("class 0", "x"), ("class 1", "class 0"), ("x", "class 1")):
        said = cli("classes", "rename", old, new, "-m", "state").stderr
        assert ("a rebuild from those would mix" in said) == (new != "x")
    cli("forget", "--id", "0", "job.toml")
    swapped = {"class 0": "class 1", "class 1": "class 0"}
    assert served() == digest_of(
        [r | {"label": swapped.get(r["label"], r["label"])} for r in ROWS[1:8]]
    )


def test_a_rebuild_keeps_the_edits_and_a_rollback_undoes_them():
    append("validation.jsonl", ROWS[:20])
    write_job(retrain={"validation": "validation.jsonl"})
    retrain(a=ROWS)
    cli("classes", "rename", "class 0", "zero", "--job", "job.toml")
    assert retrain(from_scratch=True).verdict.candidate.accuracy() == 1
    assert served() == digest_of(renamed(ROWS, "class 0", to="zero"))
    roll_back(1)
    assert served() == digest_of(ROWS)


def test_closed_classes_reject_any_other_label_until_they_are_opened():
    model = {"type": "born", "classes": ["class 0", "class 1"]}
    stats = run(
        ROWS[:4], [label(0, "class 0"), label(0, "clas 1")], model=model | {"closed_classes": True}
    )
    assert (stats.accepted, stats.rejected) == (2, 3)
    assert "did you mean 'class 1'" in read("rejects.jsonl")[-1]["reason"]
    assert "0 rejected" in cli("predict", "in.jsonl", "-m", "state").stderr
    assert run(ROWS[4:8], [label(0, "class 0")], model=model).rejected == 0
    with pytest.raises(SettingsError, match="needs `classes`"):
        BornClassifier(closed_classes=True)


def test_naming_a_retired_class_brings_it_back():
    (model := trained(BornClassifier(), TEXTS, LABELS)).retire_class("class 1")
    save(model, "model")
    Path("names.txt").write_text("class 1")
    cli("learn", "--classes", "names.txt", "-m", "model")
    assert describe(trained(load("model"), ["a"], ["class 1"])).classes["class 1"] == 2


def test_an_edit_that_could_not_hold_is_refused():
    edited, other = (trained(BornClassifier(), TEXTS, LABELS) for _ in range(2))
    edited.merge_classes(["class 0", "class 1"], "both")
    with pytest.raises(SettingsError, match="same edit in both"):
        other.merge(edited)
    Path("job.toml").write_text('[learning]\nfollow = "leader"')
    said = cli("classes", "retire", "a", "--job", "job.toml", code=2).stderr
    assert "the model of leader; change that one" in said


def test_a_target_follows_a_class_that_is_renamed_in_python():
    targets = {"class 0": {"target_recall": 0.99}}
    model = streamborn.ThresholdClassifier(BornClassifier(), 0.999, classes=targets)
    for text, name in zip(TEXTS, LABELS, strict=True):
        model.learn_one(text, name)
    before = list(map(model.predict_one, TEXTS))
    model.model.rename_class("class 0", "zero")
    assert list(map(model.predict_one, TEXTS)).count("zero") == before.count("class 0") > 0
