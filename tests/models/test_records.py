"""Columns, kept fields, suggestions and the model's version, in jobs, commands and Python."""

import csv
import json
import random
from pathlib import Path

import pandas as pd
import pytest

from streamborn import BornClassifier, HybridBornClassifier, iter_source, load, save
from streamborn.plugins import RecordError
from tests.command_line import cli
from tests.runtime.support import document, file, label, run
from tests.support import append, describe, digest, parse, read, records, trained

pytestmark = pytest.mark.usefixtures("here")
COLUMNS = {"categories": ["plan"], "numbers": ["amount"]}
FLAGS = ["--category", "plan", "--number", "amount"]


def orders(n):
    """Only the columns tell the classes apart, and neither does alone."""
    rng, rows = random.Random(0), []
    for id_ in range(n):
        plan, amount = rng.choice(["free", "a rather long plan"]), 2 ** rng.uniform(0, 12)
        name = "large" if amount >= 256 else plan[0]
        text = f"please look at order {rng.randrange(30)}"
        rows.append({"id": id_, "text": text, "plan": plan, "amount": amount, "label": name})
    return rows


@pytest.mark.parametrize("type_", ["hybrid", "born", "semantic", "sphere"])
def test_columns_count_show_by_name_and_are_remembered(type_):
    append("in.jsonl", orders(600))
    cli("learn", "in.jsonl", *FLAGS, "--type", type_, "-m", "model")
    append(
        "new.jsonl", [{"text": "please look", "plan": "Free", "amount": 3000}, {"text": "order"}]
    )
    large, bare = parse(cli("predict", "new.jsonl", "-m", "model", "--explain").stdout)
    assert (large["label"], large["explanation"][0][0]) == ("large", "amount=2048..4096")
    assert bare["label"]
    assert load("model").predict_one({"text": "please", "plan": "free", "amount": 3}) == "f"


def test_python_and_a_job_with_late_corrected_labels_learn_the_same_from_columns():
    rows = orders(60)
    rows[3]["amount"] = None
    late = [label(0, "typo"), *(label(row["id"], row["label"]) for row in rows)]
    bad = document("bad", amount="lots")
    stats = run([bad, *(row | {"label": None} for row in rows)], late, fields=COLUMNS)
    assert (stats.rejected, stats.corrected) == (1, 1)
    labels, frame = [row["label"] for row in rows], pd.DataFrame(rows)
    for X in (rows, frame):
        assert digest(trained(BornClassifier(**COLUMNS), X, labels)) == digest(load("state"))
    append("all.jsonl", rows)
    pairs = zip(*iter_source(file("all.jsonl"), **COLUMNS), strict=True)
    assert digest(trained(BornClassifier(), *pairs)) == digest(load("state"))

    save(model := trained(HybridBornClassifier(**COLUMNS), frame, labels), "model")
    assert parse(cli("predict", "all.jsonl", "-m", "model").stdout)[0]["probability"] == max(
        model.predict_proba_one(rows[0]).values()
    )
    with pytest.raises(RecordError, match="'amount' holds 'lots'"):
        model.learn_one(bad, "large")


def test_init_suggests_columns_and_warns_of_one_that_gives_the_label_away():
    rows = [
        row | {"team": row["label"] * 2, "day": f"2026-01-{row['id'] % 9 + 10}"}
        for row in orders(200)
    ]
    append("in.jsonl", rows)
    said, job = cli("init", "in.jsonl").stderr, Path("job.toml").read_text()
    assert "'team' gives the label away" in said
    assert '# categories = ["plan"]\n# numbers = ["amount"]' in job


def test_kept_fields_keep_their_type_and_value():
    values = [1.0, 10**30, None, True, "=1", "007", {"a": [2**64 + 1]}]
    rows = [document(n, value=value, user={"tier": n}) for n, value in enumerate(values)]
    run([*rows, document("none")], fields={"keep": ["value", "user.tier"]})
    lines = read("out.jsonl")
    assert json.dumps([line["value"] for line in lines]) == json.dumps([*values, None])
    assert list(lines[1]) == ["id", "label", "probability", "value", "user.tier", "reason"]


def test_a_kept_field_never_overwrites_the_outputs_own():
    append("in.jsonl", rows := [row | {"model": "T", "reason": "x"} for row in records(5)])
    cli("learn", "in.jsonl", "-m", "model")
    command = ["predict", "in.jsonl", "-m", "model", "--keep"]
    line = parse(cli(*command, "*").stdout)[0]
    assert list(line)[3:] == ["text", "input.label", "model", "input.reason"]
    assert line["input.label"] == rows[0]["label"]
    assert (
        next(csv.DictReader(cli(*command, "model", "--format", "csv").stdout.split("\n")))["model"]
        == "T"
    )
    assert "'model' of its own" in cli(*command, "model", "--model-version", code=2).stderr
    with pytest.raises(ValueError, match="'label' of its own"):
        run(fields={"keep": ["label"]})
    assert not Path("out.jsonl").exists()
    assert "'label' of its own" in cli("check", "job.toml", code=2).stderr


@pytest.mark.parametrize("model", [{}, {"type": "sphere"}, {"type": "river"}])
def test_suggestions_are_the_likeliest_classes_so_far(model):
    Path("own.py").write_text(
        "from river import feature_extraction as f, naive_bayes as n\n"
        "def make(): return f.BagOfWords() | n.MultinomialNB()"
    )
    model |= {"factory": "own:make", "allow_pickle": True} if model.get("type") == "river" else {}
    run(rows := records(200), model=model, answers={"top": 3})
    for n, line in enumerate(read("out.jsonl")):
        if line["label"]:
            shares, known = (
                [each["probability"] for each in line["top"]],
                {r["label"] for r in rows[:n]},
            )
            assert line["top"][0] == {"label": line["label"], "probability": line["probability"]}
            assert (len(shares), shares) == (min(3, len(known)), sorted(shares, reverse=True))
    assert len(line["top"]) == 3


def test_the_version_counts_labels_across_runs_and_changes_with_an_edit():
    rows, answers = records(6), {"model_version": True}
    run(rows[:3], answers=answers)
    run([document("a"), *rows[3:]], answers=answers)
    first, *later = [line["model"] for line in read("out.jsonl")]
    assert later == [f"{first}+{n}" for n in (1, 2, 3, 3, 4, 5)]
    command = ["predict", "in.jsonl", "-m", "state", "--model-version"]
    assert parse(cli(*command).stdout)[-1]["model"] == f"{first}+6"
    cli("classes", "rename", "class 0", "zero", "-m", "state")
    assert parse(cli(*command).stdout)[0]["model"] == describe(load("state")).digest[:12]


def test_a_missing_text_and_other_columns_draw_warnings():
    append("odd.jsonl", [{"body": "hello", "plan": "pro", "size": "big", "label": "a"}])
    said = cli("learn", "odd.jsonl", "--category", "plan", "-m", "odd").stderr
    assert "Only the columns counted. The records had no field 'text'" in said
    said = cli("learn", "odd.jsonl", "--category", "size", "-m", "odd", "--again").stderr
    assert "categories was ['plan'] and is now ['size']" in said
