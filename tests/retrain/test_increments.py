"""Retraining reads only what is new, however it is interrupted."""

import random
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from streamborn import load
from streamborn.plugins import SourceError, StreambornError
from streamborn.state.folder import StateFolder
from tests.command_line import cli
from tests.retrain.support import STATE, contents, digest_of, retrain, served, write_job
from tests.runtime.support import document, file, label, run
from tests.support import ROOT, append, as_lines, describe, digest, read, records

pytestmark = pytest.mark.usefixtures("here")


@pytest.mark.parametrize("type_", ["born", "hybrid", "born-layer", "sphere"])
def test_five_nights_give_the_digest_of_one_run(type_):
    rows = records(1000)
    append("validation.jsonl", records(50, 1))  # being scored on it must leave no trace
    write_job(model={"type": type_}, retrain={"validation": "validation.jsonl", "max_drop": 1})
    for night, name in enumerate("aabcc"):
        result = retrain(**{name: rows[200 * night : 200 * (night + 1)]})
        assert (result.stats.read, result.version) == (200, night + 1)
    run(rows, model={"type": type_}, state={"path": "one"})
    assert served() == digest(load("one"))


def test_with_nothing_new_it_says_so_and_changes_nothing():
    write_job()
    retrain(a=records(10))
    before = contents()
    assert "Nothing new" in cli("retrain", "job.toml").stderr
    assert contents() == before


def test_a_rewritten_file_is_reported_and_a_rebuild_learns_it_once():
    write_job()
    retrain(a=records(50), b=records(50, 1))
    Path("data/a.jsonl").write_text(as_lines(records(60, 2)))
    before = contents()
    message = cli("retrain", "job.toml", code=1).stderr
    assert "data/a.jsonl was rewritten" in message
    assert "--from-scratch" in message
    assert contents() == before
    cli("retrain", "job.toml", "--from-scratch")
    assert served() == digest_of(records(60, 2) + records(50, 1))
    assert not retrain().stats.read


def test_kills_at_any_point_change_nothing():
    rows, rng = records(4000), random.Random(0)
    lines = [*rows[:2000], "not json", *rows[2000:], "[]"]
    write_job(state={"path": "state", "checkpoint_documents": 100})
    retrain(a=lines[:100])
    first = served()
    append("data/a.jsonl", lines[100:])
    moments = [("checkpoint", n) for n in (3, 9, 14, 22)]
    moments += [("anywhere", rng.randrange(1, 20_000)) for _ in range(3)]
    was_resumed = False
    for moment, n in [*moments, *(("promotion", n) for n in range(1, 99, 5))]:
        command = [sys.executable, ROOT / "tests/runtime/doomed.py", moment, str(n), "retrain"]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == -signal.SIGKILL, done.stderr
        was_resumed |= "Going on after" in done.stderr
        if served() != first:
            break
    assert was_resumed
    assert moment == "promotion"
    assert not retrain().stats.read
    assert served() == digest_of(rows)
    assert [each["raw"] for each in read("rejects.jsonl")] == ["not json", "[]"]
    assert not STATE.candidate_path.exists()


def test_it_takes_turns_with_run_in_one_folder():
    rows, tables = records(300), {"source": file("in.jsonl"), "sink": file("out.jsonl")}
    run(rows[:100])
    write_job(**tables)
    append("in.jsonl", rows[100:200])
    assert retrain().version == 2  # the first is what `run` had
    run(rows[200:])
    assert served() == digest_of(rows)
    assert len(read("out.jsonl")) == 200


def test_it_does_not_read_what_its_first_model_has_learned():
    write_job(learning={"start_from": "first.safetensors"})
    append("data/a.jsonl", (rows := records(100))[:60])
    cli("learn", "data", "-m", "first.safetensors", "--type", "born")
    assert retrain().version == 1
    assert retrain(a=rows[60:]).stats.read == 40
    assert served() == digest_of(rows)


def test_of_a_followed_file_it_reads_the_finished_lines_and_ends():
    write_job(source=file("data", follow=True))
    content = as_lines(rows := records(20))
    Path("data/a.jsonl").write_text(content[:-9])
    assert retrain().stats.read == 19
    Path("data/a.jsonl").write_text(content)
    assert retrain().stats.read == 1
    assert served() == digest_of(rows)


def test_labels_may_come_nights_later():
    write_job(labels=file("labels.jsonl"))
    retrain(a=[document(1), document(2)], labels=[label(1, "x"), label(3, "z")])
    assert retrain(a=[document(4)]).version is None
    retrain(a=[document(3)], labels=[label(2, "y"), label(1, "y"), label(4, "y")])
    assert describe(load("state")).classes == {"y": 3, "z": 1}


def test_a_misnamed_field_costs_nothing():
    write_job(fields={"text": "body"})
    append("data/a.jsonl", rows := records(5))
    assert "every record was rejected" in cli("retrain", "job.toml", code=1).stderr
    write_job(fields={"label": "queue"})
    assert "no record has a label" in cli("retrain", "job.toml", code=1).stderr
    write_job()
    retrain()
    assert served() == digest_of(rows)


def test_a_failed_try_leaves_no_candidate_that_outlives_its_input():
    write_job(state={"path": "state", "checkpoint_documents": 10})
    retrain(b=records(5))
    Path("data/b.jsonl").write_text(as_lines(records(5, 1)))
    with pytest.raises(SourceError):
        retrain(a=records(500, 2))
    assert not STATE.candidate_path.exists()


def test_a_night_with_no_labels_can_be_corrected_in_place():
    write_job()
    retrain(a=records(5))
    assert not retrain(b=[document(1, category="x")]).version
    Path("data/b.jsonl").write_text(as_lines([document(1, label="x")]))
    assert retrain().version == 2


def test_a_candidate_is_dropped_once_one_of_its_inputs_is_gone():
    write_job(state={"path": "state", "checkpoint_documents": 10})
    Path("data/z.jsonl.gz").write_bytes(b"\x1f\x8b damaged")
    with pytest.raises(StreambornError, match="damaged"):
        retrain(a=records(60), b=records(20, 1))
    assert StateFolder(STATE.candidate_path).last().model_number
    Path("data/a.jsonl").unlink(), Path("data/z.jsonl.gz").unlink()
    retrain()
    assert served() == digest_of(records(20, 1))


def test_labels_that_were_all_rejected_are_read_again():
    write_job(labels=file("labels.jsonl", codec="text"))
    with pytest.raises(StreambornError, match="labels"):
        retrain(a=[document(1), document(2, label="y")], labels=[label(1, "x")])
    write_job(labels=file("labels.jsonl"))
    retrain()
    assert describe(load("state")).classes == {"x": 1, "y": 1}
