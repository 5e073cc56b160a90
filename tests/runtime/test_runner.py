"""Jobs, run in this process."""

import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest

from streamborn import BornClassifier, HybridBornClassifier, load, save
from streamborn.plugins import SettingsError, Source, StreambornError
from streamborn.runtime.runner import run_job
from streamborn.runtime.status import Status
from streamborn.settings.job import read_job
from streamborn.state.folder import StateFolder
from streamborn_connectors.file.source import FileSource
from tests.support import JOB, append, describe, digest, parse, read, records, stream, trained

pytestmark = pytest.mark.usefixtures("here")

REJECTS = '\n[rejects]\ntype = "file"\npath = "rejects.jsonl"\n'


def run(text=JOB, watch=lambda stats, fraction: None):
    Path("job.toml").write_text(text)
    run_job(read_job(Path("job.toml")), watch, threading.Event(), status := Status())
    return status.stats


def test_a_job_gives_what_the_estimator_gives():
    append("in.jsonl", records(2500))
    stats, model = run(), HybridBornClassifier()
    expected = model.predict_learn_many(*stream(2500), proba=True)
    lines = read("out.jsonl")
    assert [line["id"] for line in lines] == [record["id"] for record in records(2500)]
    for line, probabilities in zip(lines, expected, strict=True):
        assert "reason" in line or probabilities[line["label"]] == line["probability"]
    assert stats.unanswered < 10
    assert digest(load("state")) == digest(model)


def test_every_record_gets_one_line():
    texts = ["card charged", "", "???", "two\nlines charged", "zorblat", "charged"]
    append("in.jsonl", [{"id": i, "text": text, "label": "a"} for i, text in enumerate(texts)])
    run()
    silent = {"label": None, "probability": None}
    assert read("out.jsonl") == [
        {"id": 0, **silent, "reason": "untrained"},
        {"id": 1, **silent, "reason": "no_known_words"},
        {"id": 2, **silent, "reason": "no_known_words"},
        {"id": 3, "label": "a", "probability": 1.0},
        {"id": 4, **silent, "reason": "no_known_words"},
        {"id": 5, "label": "a", "probability": 1.0},
    ]


def test_bad_records_are_rejected_and_the_rest_go_on():
    Path("in.jsonl").write_bytes(b'{"text":"a"}\n\xff\xfe\n{"text":\nnull\n[]\n{"text":"b"}\n')
    run(JOB + REJECTS)
    assert [line["id"] for line in read("out.jsonl")] == ["in.jsonl:1", "in.jsonl:6"]
    rejects = read("rejects.jsonl")
    assert [line["origin"] for line in rejects] == [f"in.jsonl:{n}" for n in (2, 3, 4, 5)]
    assert [line["raw"] for line in rejects] == [r"\xff\xfe", '{"text":', "null", "[]"]


def test_rejects_can_share_the_sink_in_order():
    append("in.jsonl", [{"text": "a"}, "bad", {"text": "b"}])
    run(JOB + REJECTS.replace("rejects.jsonl", "out.jsonl"))
    assert ["origin" in line for line in read("out.jsonl")] == [False, True, False]


def test_a_class_past_the_limit_is_rejected_and_its_neighbours_are_learned_once():
    append("in.jsonl", [{"text": "words", "label": label} for label in "abcadb"])
    run(JOB + "[model]\nmax_classes = 2" + REJECTS)
    assert [line["origin"] for line in read("rejects.jsonl")] == ["in.jsonl:3", "in.jsonl:5"]
    assert describe(load("state")).classes == {"a": 2, "b": 2}


def test_a_second_run_reads_only_what_is_new():
    append("in.jsonl", records(30))
    assert [run().read, run().read] == [30, 0]
    append("in.jsonl", records(5, seed=1))
    assert run().read == 5
    assert len(read("out.jsonl")) == describe(load("state")).documents == 35
    (learned,) = StateFolder(Path("state")).current_model().provenance["ranges"]
    assert learned["end"]["ranges"][0]["length"] == Path("in.jsonl").stat().st_size


@pytest.mark.parametrize(
    ("setting", "newest"),
    [("checkpoint_documents = 2000", 4), ("checkpoint_seconds = 1e-9", 3), ("", 2)],
)
def test_checkpoints_come_when_due_and_old_ones_go(setting, newest):
    append("in.jsonl", records(5000))
    run(JOB + setting)
    kept = sorted(path.name for path in Path("state").glob("model*"))
    assert kept == [f"model-{number:06}.safetensors" for number in (newest - 1, newest)]


@pytest.mark.parametrize("rejects", ["", REJECTS])
@pytest.mark.parametrize("n", [3, 3000])
def test_a_misnamed_text_field_gets_one_message_and_loses_nothing(capfd, n, rejects):
    append("in.jsonl", [{"body": "words", "label": "a"}] * n)
    job = JOB + "checkpoint_documents = 100" + rejects
    with pytest.raises(
        StreambornError, match="no field 'text'; the fields found are 'body', 'label'"
    ):
        run(job)
    assert capfd.readouterr().err == ""
    assert run(job + '\n[fields]\ntext = "body"').accepted == n


def test_records_without_text_are_reported_once_another_has_it(capfd):
    append("in.jsonl", [{"heartbeat": 1}] * 3 + [{"text": "a"}])
    run(JOB + "checkpoint_documents = 2")
    assert [line["origin"][-1] for line in parse(capfd.readouterr().err)] == ["1", "2", "3"]


def test_a_field_that_no_record_has_draws_a_warning(caplog):
    append("in.jsonl", [{"text": "a", "queue": "b"}])
    run()
    assert "no field 'label'; the fields found are 'text', 'queue'" in caplog.text
    run(JOB + '[fields]\nlabel = "queue"')
    assert "use a new state folder" in caplog.text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ('[model]\ntype = "born"', "model.type was 'hybrid' and is now 'born'"),
        ("[model]\na = 1", "model.a was 0.5 and is now 1.0"),
        ('[model]\ntokenizer = {type = "words", max_token_bytes = 9}', "model.tokenizer was"),
        ('[fields]\nlabel = "id"', "fields.label was 'label' and is now 'id'"),
        ("[model]\nalpha = 1", "model.alpha: unknown setting"),
    ],
)
def test_a_change_that_would_corrupt_the_model_is_refused(change, message):
    append("in.jsonl", records(9))
    run()
    with pytest.raises(SettingsError, match=message):
        run(JOB + change)


def test_a_harmless_change_takes_effect():
    append("in.jsonl", records(9))
    run(JOB + '[model]\ntype = "born"')
    run(JOB + '[model]\ntype = "born"\na = 1\n[fields]\ntext = "TEXT"')
    assert (load("state").a, describe(load("state")).documents) == (1, 9)


def test_start_from_is_read_once_and_gives_the_type():
    model = trained(BornClassifier(h=2), *stream(20, seed=1))
    save(model, "seed")
    append("in.jsonl", records(9))
    run(JOB + '[learning]\nstart_from = "seed"')
    Path("seed").unlink()
    for job in (JOB + '[learning]\nstart_from = "seed"', JOB, JOB):
        run(job)
    assert (load("state").h, digest(load("state"))) == (2, digest(trained(model, *stream(9))))


@pytest.mark.parametrize(("known", "warnings"), [("in.jsonl", 1), ("other.jsonl", 0)])
def test_a_source_that_cannot_tell_what_the_first_model_knew_draws_a_warning(
    known, warnings, caplog, monkeypatch
):
    monkeypatch.setattr(FileSource, "recognizer", Source.recognizer)
    append("in.jsonl", records(9))
    append("other.jsonl", records(9, 1))
    run(JOB.replace("in.jsonl", known))
    Path("state").rename("seed")
    run(JOB + 'checkpoint_documents = 2\n[learning]\nstart_from = "seed"')
    assert caplog.text.count("count them twice") == warnings


def test_with_learning_off_it_only_predicts():
    model = trained(HybridBornClassifier(), *stream(200))
    save(model, "seed")
    append("in.jsonl", records(200))
    run(JOB + '[learning]\nstart_from = "seed"\nenabled = false')
    assert [line["label"] for line in read("out.jsonl")] == model.predict_many(stream(200)[0])
    run(JOB + "[learning]\nenabled = false")
    assert digest(load("state")) == digest(model)


def test_unlabelled_stretches_do_not_multiply_the_ranges():
    append("in.jsonl", [{"text": "a", "label": "x"}, {"text": "b"}] * 5)
    run(JOB + "checkpoint_documents = 1")
    assert len(StateFolder(Path("state")).current_model().provenance["ranges"]) == 1


def test_labels_from_a_file_name_the_classes_of_a_python_model():
    save(trained(BornClassifier(), ["three", "yes"], [3, True]), "seed")
    append("in.jsonl", [{"text": "three", "label": "3"}, {"text": "yes", "label": True}])
    assert run(JOB + '[learning]\nstart_from = "seed"').right == 2
    assert list(load("state").predict_proba_one("three")) == [3, True]


def test_a_second_process_is_kept_out():
    append("in.jsonl", records(1))
    with (
        StateFolder(Path("state")).locked(),
        pytest.raises(StreambornError, match="another process"),
    ):
        run()


@pytest.mark.parametrize("source", ["out.jsonl", ".", "*.jsonl"])
def test_a_job_cannot_read_its_own_output(source):
    append("out.jsonl", records(3))
    with pytest.raises(SettingsError, match=r"both \[source\] and \[sink\]"):
        run(JOB.replace("in.jsonl", source))
    assert read("out.jsonl") == records(3)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.unlink(), "missing or empty"),
        (lambda path: path.write_text("not a database" * 99), "cannot use state/state.db"),
        (lambda path: execute(path, "PRAGMA user_version = 99"), "format version 99"),
    ],
)
def test_a_damaged_state_is_refused_and_its_models_are_kept(damage, message):
    append("in.jsonl", records(9))
    run()
    damage(Path("state/state.db"))
    with pytest.raises(StreambornError, match=message):
        run()
    assert describe(load("state/model-000002.safetensors")).documents == 9


def execute(path, statement):
    with closing(sqlite3.connect(path)) as database:
        database.execute(statement)
