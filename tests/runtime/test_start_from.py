"""A job that starts from a model predicts what that has learned, and learns it no more."""

import gzip
import json
from pathlib import Path

import pytest

from streamborn import BornClassifier, load
from tests.command_line import cli
from tests.runtime.support import file, label, run
from tests.serve.support import service
from tests.support import append, as_lines, describe, digest, eventually, read, records, trained

pytestmark = pytest.mark.usefixtures("here")
ROWS = records(30)
START = {"start_from": "model"}
SAVED = {
    "in.jsonl": lambda rows: as_lines(rows).encode(),
    "in.jsonl.gz": lambda rows: gzip.compress(as_lines(rows).encode()),
    "in.json": lambda rows: json.dumps(rows).encode(),
    "in.csv": lambda rows: "\n".join(
        ["id,text,label", *(",".join(r.values()) for r in rows)]
    ).encode(),
}


def learned_once(rows):
    return digest(trained(BornClassifier(), [r["text"] for r in rows], [r["label"] for r in rows]))


def learn(*inputs):
    cli("learn", *inputs, "-m", "model", "--type", "born")


@pytest.mark.parametrize("name", SAVED)
def test_a_file_that_has_grown(name):
    Path(name).write_bytes(SAVED[name](ROWS[:20]))
    learn(name)
    Path(name).write_bytes(SAVED[name](ROWS))
    stats = run(source=file(name), learning=START)
    assert [line["id"] for line in read("out.jsonl")] == [row["id"] for row in ROWS]
    assert digest(load("state")) == learned_once(ROWS)
    assert (stats.learned_before, stats.labelled, stats.scored) == (20, 10, 10)


def test_files_in_another_order_and_under_other_names_over_several_runs():
    for n in range(3):
        append(f"part-{n}.jsonl", ROWS[10 * n : 10 * n + 10])
    learn("part-0.jsonl", "part-2.jsonl")
    Path("part-2.jsonl").rename("later.jsonl")
    run(source=file("part-*.jsonl"), learning=START)
    Path("later.jsonl").rename("part-3.jsonl")
    run(source=file("part-*.jsonl"), learning=START)
    assert len(read("out.jsonl")) == 30
    assert digest(load("state")) == learned_once(ROWS)


def test_a_new_export_at_the_old_path_is_learned_whole(caplog):
    append("in.jsonl", ROWS[:20])
    learn("in.jsonl")
    Path("in.jsonl").write_text(as_lines(ROWS[20:]))
    run(learning=START)
    assert digest(load("state")) == learned_once(ROWS)
    assert "in.jsonl has other content than the model" in caplog.text


def test_a_row_that_the_model_read_half_written():
    Path("in.csv").write_bytes(SAVED["in.csv"](ROWS[:20])[:-3])
    learn("in.csv")
    Path("in.csv").write_bytes(SAVED["in.csv"](ROWS))
    run(source=file("in.csv"), learning=START)
    assert digest(load("state")) == learned_once(ROWS)


def test_a_folder_of_texts():
    for row in ROWS:
        if row is ROWS[20]:
            learn("texts")
        Path("texts", row["label"]).mkdir(parents=True, exist_ok=True)
        Path("texts", row["label"], f"{row['id']}.txt").write_text(row["text"])
    assert run(source=file("texts"), learning=START).accepted == 30
    assert digest(load("state")) == learned_once(ROWS)


@pytest.mark.parametrize("role", ["text", "label"])
def test_another_field_is_learned(role):
    append("in.jsonl", [row | {"team": "x"} for row in ROWS])
    learn("in.jsonl")
    assert run(learning=START, fields={role: "team"}).labelled == 30


def test_what_was_learned_before_can_be_corrected_and_forgotten():
    append("in.jsonl", ROWS)
    learn("in.jsonl")
    early, late = (label(row["id"], "other") for row in (ROWS[29], ROWS[0]))
    run([], [early], learning=START, state={"path": "state", "checkpoint_documents": 10})
    run([], [late], learning=START)
    cli("forget", "--id", ROWS[1]["id"], "job.toml")
    expected = [ROWS[0] | late, *ROWS[2:29], ROWS[29] | early]
    assert digest(load("state")) == learned_once(expected)


def test_a_followed_file_through_a_kill(daemon):
    append("in.jsonl", ROWS[:20])
    learn("in.jsonl")
    tables = {"source": file("in.jsonl", follow=True), "sink": file("out.jsonl"), "learning": START}
    daemon(**tables, state={"path": "state", "checkpoint_documents": 7}).has_read(20).kill()
    append("in.jsonl", ROWS[20:])
    with service(**tables):
        eventually(lambda: len(read("out.jsonl")) == 30)
    assert describe(load("state")).documents == 30
