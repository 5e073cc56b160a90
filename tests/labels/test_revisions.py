"""Documents that come again with another text, and labels that come back in a job's own lines."""

import csv
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from streamborn import BornClassifier, load
from streamborn.plugins import Prediction
from streamborn.state.ledger import Ledger
from streamborn.state.ledger_rows import Entry
from tests.command_line import cli
from tests.runtime.support import document, file, label, run
from tests.support import append, describe, digest, read, trained

pytestmark = pytest.mark.usefixtures("here")
REAL = "card charged twice"


def has_learned(*pairs):
    return digest(load("state")) == digest(trained(BornClassifier(), *zip(*pairs, strict=True)))


@pytest.mark.parametrize("in_one_run", [True, False])
@pytest.mark.parametrize("dedupe", [True, False])
def test_the_text_that_came_with_the_label_is_learned(dedupe, in_one_run):
    learning, first = {"dedupe": dedupe, "keep_days": 9}, [document(1, "placeholder")]
    run([] if in_one_run else first, learning=learning)
    stats = run([*(first if in_one_run else []), document(1, REAL, label="a")], learning=learning)
    assert has_learned((REAL, "a"))
    assert stats.waiting_documents == 0
    run([], [label(1, "b")], learning=learning)
    assert has_learned((REAL, "b"))


def test_a_late_label_goes_with_the_newest_text_that_is_not_blank():
    run([document(1, "placeholder"), document(1, REAL), document(1, " ")], [])
    assert run([], [label(1, "a")]).waiting_documents == 0
    assert has_learned((REAL, "a"))


def test_a_correction_with_a_new_text_takes_the_old_text_back():
    rows = [document(1, "placeholder", label="a"), document(1, REAL, label="b"), document(2, REAL)]
    run(rows, learning={"dedupe": True})
    assert has_learned((REAL, "b"))
    assert read("out.jsonl")[-1] == {"id": 2, "label": "b", "probability": 1.0}
    cli("forget", "--id", 1, "job.toml")
    assert b"placeholder" not in Path("state/state.db").read_bytes()


def test_a_rollback_brings_the_old_text_back():
    run([document(1, "placeholder", label="a")], [], learning={"dedupe": True})
    append("in.jsonl", [document(1, REAL, label="b")])
    cli("retrain", "job.toml")
    assert has_learned((REAL, "b"))
    cli("rollback", "job.toml")
    cli("retrain", "job.toml", "--skip")
    run([], [label(1, "c")], learning={"dedupe": True})
    assert has_learned(("placeholder", "c"))


@pytest.mark.parametrize("own", [{}, {"label": "b"}])
def test_an_early_label_that_is_refused_does_not_cost_its_document(own):
    model = {"type": "born", "max_classes": 2}
    run([document(1, label="a"), document(2, label="b")], [label(3, "typo")], model=model)
    stats = run([document(3, **own), document(4)], [], model=model)
    assert [line["id"] for line in read("out.jsonl")] == [1, 2, 3, 4]
    [reject] = read("rejects.jsonl")
    assert "max_classes" in reject["reason"]
    assert reject["raw"] == '{"id": 3, "label": "typo"}'
    assert (stats.waiting_labels, stats.labelled) == (0, len(own))
    run([], [label(3, "a")], model=model)
    assert describe(load("state")).classes == {"a": 2, "b": 1}


@pytest.mark.parametrize("field", ["queue", "reason", "probability"])
def test_an_unsure_line_comes_back_through_a_spreadsheet_under_any_field_names(field):
    job = {"fields": {"id": "ticket", "label": field}, "answers": {"target_precision": 0.9}}
    rows = [{"ticket": each, "text": "fee"} for each in ("-Xy9", "=1+1", "'-a", "T7")]
    run([{"ticket": 0, "text": "fee", field: "-neg"}, *rows], [], **job, unsure=file("unsure.csv"))
    Path("job.toml").write_text(
        Path("job.toml").read_text().replace("labels.jsonl", "reviewed.csv")
    )
    lines = list(csv.DictReader(Path("unsure.csv").read_text().splitlines()))
    assert [line["id"] for line in lines] == ["'-Xy9", "'=1+1", "''-a", "T7"]
    with Path("reviewed.csv").open("w", newline="") as reviewed:
        writer = csv.DictWriter(reviewed, lines[0])
        writer.writeheader()
        writer.writerows(line | {"label": line["guess"]} for line in lines)
    assert "waiting" not in cli("run", "job.toml").stderr
    assert describe(load("state")).classes == {"-neg": 5}


@pytest.mark.parametrize("own", [{}, {"label": "a"}])
@pytest.mark.parametrize("batch", [1, 2, 100])
def test_it_does_not_matter_whether_the_label_or_the_new_text_comes_first(batch, own):
    rows = [document(1, "placeholder"), document(2), document(1, REAL, **own)]
    run(rows, [label(1, "a")], state={"path": "state", "checkpoint_documents": batch})
    assert has_learned((REAL, "a"))


def test_an_unlabelled_repeat_leaves_the_text_that_brought_its_own_label():
    run([document(1, REAL, label="a"), document(1, "a later reply")], [])
    assert has_learned((REAL, "a"))


@pytest.mark.parametrize("batch", [1, 100])
def test_a_refused_early_label_is_written_right_after_its_document(batch):
    job = {"model": {"type": "born", "max_classes": 1}, "rejects": file("out.jsonl")}
    job["state"] = {"path": "state", "checkpoint_documents": batch}
    run([document(1, label="a")], [label("'-2", "typo")], **job)
    run([document("-2"), "bad", document(4)], [], **job)
    places = [line.get("origin") or line["id"] for line in read("out.jsonl")]
    assert places == [1, "-2", "the label of in.jsonl:2", "in.jsonl:3", 4]


def test_a_jobs_own_answer_is_no_label():
    answer = {"id": 1, "label": "its own", "probability": 0.9}
    stats = run([document(1)], [answer, {"id": 1, "queue": "a"}], fields={"label": "queue"})
    assert (stats.rejected, stats.corrected) == (1, 0)


def test_any_string_comes_back_from_the_ledger_as_it_went_in():
    odd = ["nul\0inside", "half \ud83d a pair", "déjà 中文", "", "0"]
    entries = [
        Entry(
            n,
            0,
            f"id {text}",
            None,
            text or None,
            n or None,
            Prediction(text or None, 0.5),
            True,
            True,
            text,
        )
        for n, text in enumerate(odd)
    ]
    with closing(sqlite3.connect(":memory:")) as database:
        ledger = Ledger(database)
        for some in (entries[:2], entries[2:]):
            ledger.add(some)
        ledger.write_out()
        ledger.add_early_labels(early := {text: text for text in odd if text}, now=0)
        assert ledger.entries([each.id for each in entries]) == {
            each.id: [each] for each in entries
        }
        assert {text: ledger.early_labels([text])[text] for text in early} == early


def test_a_label_for_a_line_number_that_came_round_again_goes_to_the_waiting_document():
    job = {"source": file("in*.jsonl"), "learning": {"keep_days": 9}}
    run([{"text": "old", "label": "a"}], [], **job)
    Path("in.jsonl").rename("in-1.jsonl")
    run([{"text": "new"}], [], **job)
    run([], [label("in.jsonl:1", "b")], **job)
    assert has_learned(("old", "a"), ("new", "b"))
