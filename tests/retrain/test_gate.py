"""The gate, versions, and the job that follows them."""

import json
import logging
import random
from pathlib import Path

import pytest

from streamborn import load
from streamborn.plugins import SettingsError
from streamborn.retrain import retraining
from streamborn.settings.job import read_job
from streamborn.state.versions import Versions
from tests.command_line import cli
from tests.retrain.support import (
    STATE,
    digest_of,
    retrain,
    roll_back,
    served,
    topical,
    write_job,
)
from tests.runtime.support import document, file, label, run
from tests.support import append, describe, read, records

pytestmark = pytest.mark.usefixtures("here")
GATE = {"validation": "validation.jsonl"}


@pytest.fixture(autouse=True)
def _validation(here):
    append("validation.jsonl", topical(200, first=10_000))


def versions():
    return json.loads(cli("inspect", "job.toml", "--json").stdout)["versions"]


def test_a_night_of_shuffled_labels_fails_and_can_be_skipped():
    write_job(retrain=GATE, model={"type": "hybrid"})
    retrain(a=topical(100))
    before, night = served(), topical(2000, first=100)
    labels = random.Random(0).sample([row["label"] for row in night], len(night))
    append("data/b.jsonl", [row | {"label": each} for row, each in zip(night, labels, strict=True)])
    for _ in range(2):
        done = cli("retrain", "job.toml", code=1)
        assert "data/b.jsonl:1-2000" in done.stderr
        assert "fell from 100.00%" in done.stderr
        assert all(f"class {k}" in done.stdout for k in range(4))
        assert served() == before

    append("data/b.jsonl", topical(10, first=5000))  # these came after the refusal
    assert "data/b.jsonl:1-2000" in cli("retrain", "job.toml", "--skip").stderr
    assert served() == before
    assert retrain().inputs == "data/b.jsonl:2001-2010"
    assert describe(load("state")).documents == 110
    assert "nothing to skip" in cli("retrain", "job.toml", "--skip", code=2).stderr


def test_the_first_model_passes_however_bad_and_max_drop_is_the_limit():
    write_job(retrain=GATE)
    assert retrain(a=topical(40, shift=1)).version == 1
    assert retrain(a=topical(400, first=40)).verdict.candidate.accuracy() == 1
    renamed = [row | {"label": "new"} for row in topical(4000, 500)[::4]]
    write_job(retrain=GATE | {"max_drop": 0.249})
    assert retrain(a=renamed).verdict.candidate.accuracy() == 0.75
    assert len(versions()) == 2
    write_job(retrain=GATE | {"max_drop": 0.25})
    assert retrain().version == 3


def test_the_served_model_is_the_yardstick_after_a_crash_and_for_a_rebuild(caplog):
    def crash(stats, progress):
        if (STATE.candidate_path / "model-000001.safetensors").exists():
            raise KeyboardInterrupt

    caplog.set_level(logging.INFO)
    write_job(retrain=GATE, state={"path": "state", "checkpoint_documents": 500})
    retrain(a=topical(40))
    append("data/b.jsonl", topical(3000, first=40, shift=1))
    with pytest.raises(KeyboardInterrupt):
        retraining.retrain(read_job(Path("job.toml")), crash)
    for result in (retrain(), retrain(from_scratch=True)):
        assert (result.version, result.verdict.current.accuracy()) == (None, 1)
    assert "Going on after" in caplog.text


def test_a_refused_file_can_be_corrected_in_place():
    write_job(retrain=GATE)
    retrain(a=topical(40))
    assert not retrain(b=["bad", *topical(900, first=40, shift=1)]).version
    Path("data/b.jsonl").unlink()
    append("data/b.jsonl", topical(900, first=40))
    assert "have changed since" in cli("retrain", "job.toml", "--skip", code=2).stderr
    assert retrain().version == 2
    assert served() == digest_of(topical(940))
    assert not read("rejects.jsonl")


def test_the_validation_file_must_be_usable_and_not_be_learned():
    write_job(retrain={"validation": "data/a.jsonl"})
    with pytest.raises(SettingsError, match="would be learned"):
        retrain(a=topical(4))
    append("unlabelled.jsonl", [document(1)])
    write_job(retrain={"validation": "unlabelled.jsonl"})
    with pytest.raises(SettingsError, match="no labelled document: no field 'label'"):
        retrain()


def test_versions_are_listed_and_a_rollback_brings_back_the_positions():
    write_job(retrain=GATE | {"keep_versions": 3})
    for night in range(4):
        retrain(a=topical(10, first=10 * night))
    listed = [(each["version"], each["learned"], each["accuracy"]) for each in versions()]
    assert listed == [(2, 20, 1), (3, 30, 1), (4, 40, 1)]
    assert "4 (current)" in cli("inspect", "state").stdout
    assert len(list(STATE.path.glob("version-*"))) == 3

    assert "choose from [2, 3]" in cli("rollback", "job.toml", "--to", 1, code=2).stderr
    cli("rollback", "job.toml")
    assert served() == digest_of(topical(30))
    roll_back(2)
    assert served() == digest_of(topical(20))
    assert "no earlier version" in cli("rollback", "job.toml", code=2).stderr
    assert retrain().version == 5
    assert served() == digest_of(topical(40))


def test_what_was_rolled_back_can_be_skipped_for_good():
    write_job()
    retrain(a=topical(10))
    retrain(b=["bad", *topical(10, first=10, shift=1)])
    roll_back()
    cli("retrain", "job.toml", "--skip")
    retrain(c=topical(10, first=10))
    roll_back()
    retrain()
    assert served() == digest_of(topical(20))
    assert len(read("rejects.jsonl")) == 1


def test_a_rollback_undoes_what_the_ledger_took_in_since():
    tables = {"source": file("in.jsonl"), "labels": file("labels.jsonl")}
    write_job(**tables)
    append("in.jsonl", [document(1), document(2)])
    retrain(labels=[label(1, "x"), label(3, "early")])
    append("in.jsonl", [document(3), document(4, label="w")])
    retrain(labels=[label(1, "corrected"), label(2, "late")])
    run([document(5)], [label(1, "again"), label(5, "v")])
    expected = served()
    roll_back(1)
    assert describe(load("state")).classes == {"x": 1}
    retrain()
    assert served() == expected
    assert len(read("out.jsonl")) == 1


def test_a_refused_night_leaves_no_trace_in_the_ledger():
    write_job(retrain=GATE, learning={"dedupe": True})
    retrain(a=topical(40))
    assert not retrain(b=topical(900, first=40, shift=1)).version
    Path("data/b.jsonl").unlink()
    assert retrain(b=topical(900, first=40)).stats.corrected == 0
    assert served() == digest_of(topical(940))


def test_nothing_brings_a_forgotten_document_back_unasked():
    write_job(learning={"dedupe": True})
    retrain(a=(rows := records(20))[:10])
    retrain(a=rows[10:])
    assert "versions for rollback" in cli("forget", "--id", "0-3", "job.toml").stderr
    with pytest.raises(SettingsError, match="no earlier version"):
        roll_back()
    retrain(from_scratch=True)
    assert served() == digest_of(rows[:3] + rows[4:])
    cli("forget", "--id", "0-4", "job.toml", "--drop-checkpoints")
    assert len(list(STATE.path.glob("*.safetensors"))) == 1


def test_a_follower_takes_up_each_promoted_model_and_drops_nothing(daemon):
    Path("serving").mkdir()
    write_job(retrain=GATE | {"max_drop": 0.3})
    follower = daemon(
        folder="serving",
        source=file("live.jsonl", follow=True),
        sink=file("out.jsonl"),
        learning={"follow": "../state"},
    ).ready()
    sent = 0

    def answer():
        nonlocal sent
        append("serving/live.jsonl", [document(sent := sent + 1, "topic0")])
        follower.until(lambda: len(read("serving/out.jsonl")) == sent)
        return read("serving/out.jsonl")[-1]["label"]

    assert answer() is None
    retrain(a=topical(40))
    follower.until(lambda: answer() == "class 0")
    retrain(a=[row | {"label": "new"} for row in topical(4000, 500)[::4]])
    follower.until(lambda: answer() == "new")
    assert not retrain(b=topical(90_000, first=20_000, shift=1)).version
    assert answer() == "new"
    roll_back()
    follower.until(lambda: answer() == "class 0")
    assert follower.stop().count("Answering with version") == 3
    assert [each["id"] for each in read("serving/out.jsonl")] == list(range(1, sent + 1))


def test_a_follower_abstains_by_the_validation_file():
    write_job(retrain=GATE, model={"type": "hybrid"})
    retrain(a=topical(400))
    tables = {"learning": {"follow": "state"}, "model": {}}
    tables["answers"] = {"target_precision": 0.9, "unknown": 0}
    rows = [document(1, "topic1"), document(2, "topic1 topic2 topic3")]
    run(rows, state={"path": "serving"}, **tables)
    assert [each.get("reason") for each in read("out.jsonl")] == [None, "unsure"]


def test_a_skip_after_two_rollbacks_passes_both_nights():
    write_job()
    for night in range(3):
        retrain(a=topical(4, first=4 * night))
    roll_back(), roll_back()
    cli("retrain", "job.toml", "--skip")
    assert not retrain().stats.read


def test_a_skip_holds_for_a_model_that_has_only_its_start():
    append("seed.jsonl", topical(40))
    cli("learn", "seed.jsonl", "-m", "seed", "--type", "born")
    write_job(retrain=GATE, learning={"start_from": "seed"})
    retrain()
    assert not retrain(a=topical(900, first=40, shift=1)).version
    cli("retrain", "job.toml", "--skip")
    assert not retrain().stats.read


def test_a_skip_and_a_rollback_keep_the_documents_that_wait():
    write_job(retrain=GATE, labels=file("labels.jsonl"))
    retrain(a=topical(40), labels=[])
    retrain(a=[document("waits")])
    assert not retrain(a=topical(900, first=40, shift=1)).version
    cli("retrain", "job.toml", "--skip")
    retrain(a=topical(4, first=2000))
    roll_back()
    retrain(labels=[label("waits", "late")])
    assert describe(load("state")).classes["late"] == 1


def test_after_a_forced_rollback_only_what_came_back_is_forgotten_again(monkeypatch):
    """An earlier release kept the versions that held a forgotten document."""
    monkeypatch.setattr(Versions, "erase_forgotten", lambda self, drop_all: [])
    rows = [document(n, "the same words", label="a") for n in range(6)]
    write_job(learning={"dedupe": True})
    retrain(a=rows[:5])
    cli("forget", "--id", 0, "job.toml")
    retrain(a=rows[5:])
    cli("forget", "--id", 1, "job.toml")
    with pytest.raises(SettingsError, match="forgotten since"):
        roll_back()
    roll_back(force=True)
    append("gone.jsonl", rows[:2])
    cli("forget", "gone.jsonl", "-m", "state")
    assert served() == digest_of(rows[2:])
