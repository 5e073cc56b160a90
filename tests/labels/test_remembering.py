"""What a model remembers beside its counts: its fields, its threshold's evidence, its ranges."""

import pickle
from pathlib import Path

import pytest

from streamborn import load, save
from streamborn.plugins import SettingsError
from tests.command_line import cli
from tests.promises.tickets import tickets
from tests.runtime.support import file, run
from tests.support import ROOT, append, as_lines, describe, digest, parse, read, records

pytestmark = pytest.mark.usefixtures("here")
FLAGS = ["--text", "subject", "--text", "body", "--label", "queue", "--id", "ticket"]
FIELDS = {"text": ["subject", "body"], "label": "queue", "id": "ticket"}
SURE = {"answers": {"target_precision": 0.9}, "model": {}}


def by_learn():
    cli("learn", "in.jsonl", "-m", "model", "--type", "born", *FLAGS)
    return "model"


def by_a_job():
    run(fields=FIELDS)
    return "state"


def by_merging():
    cli("merge", by_learn(), "-o", "merged")
    return "merged"


def through_python():
    save(pickle.loads(pickle.dumps(load(by_learn()))), "copy")
    return "copy"


def by_the_release():
    return str(ROOT / "tests/fixtures/4ccbf67/retraining/state")


@pytest.mark.parametrize("make", [by_learn, by_a_job, by_merging, through_python, by_the_release])
def test_the_fields_that_a_model_was_taught_from_are_the_default(make):
    append("in.jsonl", tickets(0, 30))
    model = make()
    done = cli("predict", "in.jsonl", "-m", model)
    assert done.stdout == cli("predict", "in.jsonl", "-m", model, *FLAGS).stdout
    assert (parse(done.stdout)[1]["id"], parse(done.stdout)[1]["label"]) == ("T1", "bug")
    for plain in ("bug1", '{"text": "bug1"}', "text\nbug1"):
        done = cli("predict", "-m", model, input=plain)
        assert [line["label"] for line in parse(done.stdout)] == ["bug"]
        assert "warning" not in done.stderr


def test_learning_on_takes_the_same_fields_and_warns_of_others():
    append("in.jsonl", tickets(0, 30))
    by_learn()
    assert "warning" not in cli("learn", "-", "-m", "model", input=as_lines(tickets(30, 33))).stderr
    plain = cli("learn", "-", "-m", "model", input='{"text": "a", "label": "bug"}')
    assert "taught from other fields, and has now read 'label' and 'text'" in plain.stderr
    other = cli("learn", "-", "-m", "model", "--text", "body", input=as_lines(tickets(33, 35)))
    assert "fields.text was ['subject', 'body'] and is now ['body']" in other.stderr
    assert describe(load("model")).documents == 36


@pytest.mark.parametrize("setting", ["start_from", "follow"])
def test_a_job_takes_the_fields_of_the_model_that_it_uses(setting):
    append("new.jsonl", tickets(30, 33))
    append("in.jsonl", tickets(0, 30))
    job = {"source": file("new.jsonl"), "learning": {setting: by_learn()}}
    run(**job)
    append("new.jsonl", tickets(33, 35))
    assert run(**job).accepted == 2
    assert [line["id"] for line in read("out.jsonl")] == [f"T{n}" for n in range(30, 35)]
    assert "T30" in cli("check", "job.toml").stdout


@pytest.mark.parametrize("source", ["learn", "a job's folder", "a job's file"])
def test_a_job_answers_from_its_first_record_with_the_evidence_of_its_model(source):
    if source == "learn":
        cli("learn", "-", "-m", model := "model", input=as_lines(records(900)))
    else:
        run(records(900), model={})  # which has no target of its own
        model = "state" if source == "a job's folder" else str(max(Path("state").glob("model-*")))
    append("new.jsonl", [{"text": row["text"]} for row in records(200, seed=1)])
    job = {"source": file("new.jsonl"), "state": {"path": "other"}}
    assert 0 < run(**SURE, **job, learning={"start_from": model}).unsure < 120


def test_predictions_of_documents_that_were_learned_before_are_no_evidence():
    append("in.jsonl", records(900))
    cli("learn", "in.jsonl", "-m", "model")
    before = load("model")._provenance["evidence"]
    cli("learn", "in.jsonl", "-m", "model", "--again")
    assert len(before["window"]) > 800
    assert load("model")._provenance["evidence"] == before


def test_a_job_can_skip_what_its_first_model_has_learned():
    rows = records(40)
    append("in.jsonl", rows[:20])
    cli("learn", "in.jsonl", "-m", "model", "--type", "born")
    run(rows[20:], learning={"start_from": "model", "skip_learned": True})
    assert [line["id"] for line in read("out.jsonl")] == [row["id"] for row in rows[20:]]
    Path("state").rename("skipped")
    shown = cli("check", "job.toml").stdout
    assert ("\n0-20 " in shown, "\n0-0 " in shown) == (True, False)
    Path("skipped").rename("state")
    cli("learn", "in.jsonl", "-m", "model")
    assert digest(load("state")) == digest(load("model"))

    Path("job.toml").write_text(Path("job.toml").read_text().replace("true", "false"))
    Path("state").rename("skipping")
    assert "0 learned, 40 documents learned before" in cli("run", "job.toml").stderr


@pytest.mark.parametrize(
    "tables",
    [
        {"state": {"path": "s3://bucket/state"}},
        {"sink": file("gs://bucket/out.jsonl")},
        {"learning": {"follow": "https://host/state"}},
    ],
    ids=str,
)
def test_an_address_is_no_path(tables, here):
    with pytest.raises(SettingsError, match="local or mounted"):
        run(records(3), **tables)
    assert "local or mounted" in cli("check", "job.toml", code=2).stderr
    assert "local or mounted" in cli("learn", "in.jsonl", "-m", "s3://model", code=2).stderr
    assert "local or mounted" in cli("init", "-o", "s3://bucket/job.toml", code=2).stderr
    assert not list(here.glob("*:"))
