"""Jobs and commands whose model uses an encoder, or the documents' own vectors."""

import csv
import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from streamborn import SemanticBornClassifier, load
from tests.command_line import cli
from tests.runtime.support import document, label, run
from tests.support import JOB, ROOT, append, clouds, describe, digest, parse, read, tickets, trained

pytestmark = pytest.mark.usefixtures("here")
X, Y = clouds(80)
ROWS = [{"id": n, "vec": x.tolist(), "label": y} for n, (x, y) in enumerate(zip(X, Y, strict=True))]
ON_VECTORS = {"fields": {"vector": "vec"}, "model": {}}


def test_bad_vectors_are_rejected_and_the_rest_go_on():
    bad = [{"vec": vector, "label": "bad"} for vector in ([1, 2], [0] * 12, "[nan]", None)]
    stats = run([*ROWS[:40], *bad, {"text": "no vector"}, *ROWS[40:]], **ON_VECTORS)
    assert (stats.labelled, stats.rejected, stats.blank) == (80, 5, 0)
    assert "has 2 numbers, and must have 12" in read("rejects.jsonl")[0]["reason"]
    by_hand = trained(SemanticBornClassifier(encoder="given"), X, Y)
    assert load("state").predict_proba_many(X) == by_hand.predict_proba_many(X)


def test_a_stated_length_rejects_a_bad_first_vector():
    model = {"encoder": {"type": "given", "length": 12}}
    assert run([{"vec": [1], "label": "bad"}, *ROWS], **ON_VECTORS | {"model": model}).rejected == 1


def test_the_ledger_keeps_vectors_for_late_labels_corrections_and_forgetting():
    run([row | {"label": None} for row in ROWS], [], **ON_VECTORS)
    wrong = [label(0, "typo"), *(label(row["id"], row["label"]) for row in ROWS)]
    assert run([], wrong, **ON_VECTORS).corrected == 1
    assert set(describe(model := load("state")).classes) == set(Y)
    assert model.nearest_one(X[0], Y[0], 1) == [("0", pytest.approx(1))]

    append("gone.jsonl", [{"vec": ROWS[1]["vec"]}])
    cli("forget", "--id", "0", "job.toml")
    cli("forget", "gone.jsonl", "-m", "state")
    left = {name for y in set(Y) for name, _ in load("state").nearest_one(X[0], y, 80)}
    assert left == set(map(str, range(2, 80)))


@pytest.mark.parametrize("type_", ["semantic", "born-layer", "sphere"])
def test_each_type_learns_a_table_of_vectors_and_remembers_the_field(type_):
    with Path("in.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["vec", "label"], *zip(X, Y, strict=True)])
    epochs = [] if type_ == "semantic" else ["--epochs", 10]
    cli("learn", "in.csv", "--vector", "vec", "--type", type_, *epochs, "-m", "model")
    answers = parse(cli("predict", "in.csv", "-m", "model", "--explain").stdout)
    assert sum(each["label"] == y for each, y in zip(answers, Y, strict=True)) >= 72
    assert "no field 'vec'" in cli("predict", "-m", "model", input="a text", code=1).stderr


def test_models_that_cannot_use_the_vectors_say_so():
    append("in.jsonl", [row | {"text": "a"} for row in ROWS])
    flags = ["in.jsonl", "--vector", "vec"]
    assert json.loads(cli("evaluate", *flags, "--json").stdout)[0]["type"] == "semantic"
    assert "counts words" in cli("evaluate", *flags, "--type", "hybrid", code=2).stderr
    assert "--vector vec" in cli("init", "in.jsonl").stderr
    for type_, cause in {
        "born": "counts words",
        "semantic": "drop --vector",
        "sphere": "between",
    }.items():
        cli("learn", "in.jsonl", "--type", type_, "-m", type_)
        assert cause in cli("predict", *flags, "-m", type_, code=2).stderr


def test_explanations_give_words_and_examples_also_when_unsure():
    rows = [*tickets(), document("new", "I was charged twice for one order")]
    run(rows, model={"type": "semantic"}, answers={"explain": 2, "target_precision": 0.8})
    *earlier, last = read("out.jsonl")
    ids = [row["id"] for row in rows if row.get("label") == last["label"]]
    assert len(last["explanation"]) == len(last["examples"]) == 2
    assert all(id_ in ids for id_, _ in last["examples"])
    assert all(each["examples"] for each in earlier if each.get("reason") == "unsure")


def test_kills_change_no_byte():
    for folder in map(Path, ("calm", "killed")):
        folder.mkdir()
        append(folder / "in.jsonl", tickets())
        model = 'checkpoint_documents = 30\n[model]\ntype = "semantic"\nclasses = ["billing"]\n'
        (folder / "job.toml").write_text(JOB + model)
    for moment in (["checkpoint", "20"], ["anywhere", "30000"]):
        command = [sys.executable, ROOT / "tests/runtime/doomed.py", *moment]
        assert (
            subprocess.run(command, cwd="killed", capture_output=True).returncode == -signal.SIGKILL
        )
    assert 1 < describe(load("killed/state")).documents < 240
    for folder in ("calm", "killed"):
        cli("run", f"{folder}/job.toml")
    assert Path("killed/out.jsonl").read_bytes() == Path("calm/out.jsonl").read_bytes()
    assert digest(load("killed/state")) == digest(load("calm/state"))
