"""A job with a teacher: what it asks, what it keeps, and whose label counts."""

import json
import signal
import subprocess
import threading
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest

from streamborn import load
from streamborn.plugins import SettingsError
from tests.command_line import STREAMBORN, cli
from tests.runtime.support import document, file, label
from tests.serve.support import kill_and_restore, service
from tests.subjects import about, strange
from tests.support import append, describe, eventually, read
from tests.teachers import Raw
from tests.teaching.support import CLASSES, MODEL, feed, teach, truth


def facts():
    return json.loads(cli("inspect", "state", "--json").stdout)


def test_from_names_alone_it_answers_every_line_in_order_and_asks_less_and_less(server):
    rows = feed(1500)
    stats = teach(server, rows)
    lines = read("out.jsonl")
    assert [each["id"] for each in lines] == [each["id"] for each in rows]
    assert [each["label"] for each in lines] == [truth(each["text"]) for each in rows]
    asked = [each for each in lines if each.get("by") == "teacher"]
    assert asked[:96] == lines[:96]
    assert asked[0] == {"id": "0-0", "label": "subject3", "probability": None, "by": "teacher"}
    assert 0 < sum(each in asked for each in lines[-500:]) < 40
    assert len(asked) == len(server.calls) == stats.teacher.asked == facts()["labels_by"]["teacher"]
    assert 0 < stats.teacher.agreed <= stats.teacher.sampled < 60
    assert stats.overall() == (None, None)

    teach(server, strange(1))
    assert server.texts()[-1] == strange(1)[0]["text"]


def test_the_summary_and_a_rebuild_never_call_agreement_accuracy(server):
    teach(server, teacher={"sample": 0.5}, sink=file("out.csv"))
    append("in.jsonl", feed(200))
    said = cli("run", "job.toml").stderr
    assert "The model agreed with it on" in said
    assert Path("out.csv").read_text().startswith("id,label,probability,by,")
    before, calls = describe(load("state")).documents, len(server.calls)
    done = cli("retrain", "job.toml", "--from-scratch")
    assert "accuracy" not in (said + done.stdout + done.stderr).lower()
    assert (describe(load("state")).documents, len(server.calls)) == (before, calls)


def test_an_identical_text_is_paid_for_once_also_in_another_run(server):
    text = feed(1)[0]["text"]
    teach(server, [document(n, text) for n in (1, 2, 3, 3)] + [document(4, "no class")])
    teach(server, [document(5, text), document(6, "no class")])
    assert sorted(server.texts()) == ["no class", text]
    by = [each.get("by") for each in read("out.jsonl")]
    assert by == [*["teacher"] * 4, None, "teacher", None]


def test_a_labelled_or_forgotten_document_is_never_sent(server):
    teach(server, [document("secret", label="subject1")], labels=[label("early", "subject2")])
    cli("forget", "--id", "secret", "job.toml")
    teach(server, [document("secret"), document("early"), document("blank", " ")], labels=[])
    assert not server.calls


@pytest.mark.parametrize("way", ["late", "inline"])
@pytest.mark.parametrize("name", ["subject0", "subject1"], ids=["confirms", "corrects"])
def test_a_person_outranks_the_teacher(server, way, name):
    row = document("a", "s0x1 s0x2")
    teach(server, [row], labels=[])
    if way == "late":
        stats = teach(server, labels=[label("a", name)])
    else:
        stats = teach(server, [row | {"label": name}], labels=[])
    assert stats.scored == 1
    teach(server, [row, row | {"id": "twin"}], labels=[])
    assert len(server.calls) == 1
    twins = int(name == "subject0")  # which get the teacher's answer, unless that was overruled
    assert [each["id"] for each in read("out.jsonl")[1:] if "by" in each] == ["twin"] * twins
    assert facts()["classes"] == dict.fromkeys(CLASSES, 1) | {name: 2 + twins}
    assert facts().get("labels_by", {}).get("teacher", 0) == twins


def test_a_rebuild_does_not_pass_over_labels_that_were_added_to_its_source(server):
    teach(server, [document("a", "s0x1"), document("b", "s1x1")])
    Path("in.jsonl").unlink()
    append("in.jsonl", [document("a", "s0x1", label="subject2"), document("b", "s1x1")])
    rebuild = ["retrain", "job.toml", "--from-scratch"]
    assert "Run the job first" in cli(*rebuild, code=1).stderr
    Path("in.jsonl").rename("new.jsonl")
    teach(server, source=file("new.jsonl"))
    cli(*rebuild)
    assert facts()["classes"] == dict.fromkeys(CLASSES, 1) | {"subject1": 2, "subject2": 2}


def test_labels_that_are_posted_as_the_teachers_replace_no_persons_and_are_no_accuracy(here):
    with service(answers={"fair_labels": True}) as client:
        client.call("labels", [each | {"by": "teacher"} for each in about(60)])
        assert client.status.stats.scored == 0
        assert not any(each["precision"] for each in client.call("review/overview")["classes"])
        client.call("labels", [label("early", "subject1"), document("kept", label="subject1")])
        theirs = {"label": "subject2", "by": "teacher"}
        client.call("labels", [{"id": "early", **theirs}, document("kept", "edited", **theirs)])
        client.call("predict", document("early"))
        assert (client.labels()["early"], client.labels()["kept"]) == ("subject1", "subject1")


def test_a_retired_class_is_not_answered_again_and_repeats_leave_a_model_young(server):
    teach(server, [document(n, "s1x1") for n in range(150)] + feed(20))
    assert all("by" in each for each in read("out.jsonl")[-20:])
    cli("classes", "retire", "subject1", "--job", "job.toml")
    teach(server, [document("again", "s1x1")])
    assert read("out.jsonl")[-1]["label"] != "subject1"


def test_a_revised_text_is_asked_about_anew(server):
    teach(server, [document("a", "s0x1")])
    teach(server, [document("a", "s1x1")])
    assert [each["label"] for each in read("out.jsonl")] == ["subject0", "subject1"]
    assert facts()["classes"] == dict.fromkeys(CLASSES, 1) | {"subject1": 2}


def test_its_labels_can_be_taken_back_and_are_then_asked_for_again(server):
    teach(server, feed(200))
    cli("undo", "job.toml", "--by", "teacher")
    assert facts()["classes"] == dict.fromkeys(CLASSES, 1)
    assert teach(server, feed(80)).teacher.asked == 80
    assert "does not keep" not in cli("forget", "--id", "0-0", "job.toml").stderr


def test_its_labels_are_no_accuracy_after_a_restart_either(server):
    teach(server, feed(100), labels=[])
    stats = teach(server, labels=[label("0-99", "subject0")])
    assert stats.recent()["accuracy"] is None


def test_a_target_precision_is_judged_by_its_answers(server):
    stats = teach(server, feed(800), answers={"target_precision": 0.9})
    assert stats.teacher.asked < 250


def test_several_labels_and_renamed_classes(server):
    server.answer = lambda text: [truth(text), "SUBJECT3"]
    model = MODEL | {"multi_label": True, "classes": dict.fromkeys(CLASSES, "described")}
    teach(server, [document(1, "s0x1")], model=model)
    assert read("out.jsonl")[0]["labels"] == ["subject0", "subject3"]
    cli("classes", "rename", "subject1", "other", "--job", "job.toml")
    teach(server, [document(2, "s2x1")], model=model, teacher={"type_": "openai"})
    assert "- other: described\n- subject0" in server.calls[-1][1]["messages"][0]["content"]
    assert read("out.jsonl")[1]["labels"] == ["subject2", "subject3"]


def test_over_http_through_a_kill(server):
    tables = {"model": MODEL, "teacher": server.table()}
    with ExitStack() as running:
        client = running.enter_context(service(**tables))
        lines = client.call("predict", feed(30))
        assert {each["by"] for each in lines} == {"teacher"}
        server.answer = lambda text: Raw(400)
        assert client.call("predict", document("refused"))["reason"]
        client.call("labels", {"id": "0-0", "label": "subject1", "by": "Ana"})
        client.call("labels", {"id": "0-0", "label": "subject2", "by": "teacher"})
        before = client.labels()
        assert before == {each["id"]: each["label"] for each in lines} | {"0-0": "subject1"}
        kill_and_restore(running)
    with service(**tables) as client:
        assert client.labels() == before
    assert len(server.calls) == 31


def test_after_a_kill_only_the_calls_in_flight_are_made_again(server):
    rows, go_on = feed(400), threading.Event()
    server.answer = lambda text: (len(server.calls) <= 50 or go_on.wait(60)) and truth(text)
    teach(server, teacher={"calls_at_once": 4})
    append("in.jsonl", rows)
    with subprocess.Popen([*STREAMBORN, "run", "job.toml"], stderr=subprocess.DEVNULL) as job:
        eventually(lambda: len(server.calls) >= 52)
        job.send_signal(signal.SIGKILL)
    go_on.set()
    teach(server, teacher={"calls_at_once": 4})
    counts = Counter(server.texts())
    assert 0 < counts.total() - len(counts) <= 4
    assert [each["label"] for each in read("out.jsonl")] == [truth(each["text"]) for each in rows]
    assert facts()["labels_by"]["teacher"] == len(counts)
    assert b"subject" not in Path("state/teacher.db").read_bytes()


def test_a_model_that_has_learned_elsewhere_is_not_young(server):
    append("old.jsonl", about(600, seed=5))
    cli("learn", "old.jsonl", "-m", "old")
    stats = teach(server, feed(100), model={}, learning={"start_from": "old"})
    assert stats.teacher.asked < 15


@pytest.mark.parametrize(
    ("tables", "why"),
    [
        ({"model": {"type": "hybrid"}}, "needs classes to choose from"),
        ({"model": MODEL | {"type": "born"}}, "would be asked about all"),
        ({"learning": {"enabled": False}}, "needs a job that learns"),
        ({"fields": {"keep": ["by"]}}, "a field 'by' of its own"),
        ({"teacher": {"url": "http://example.invalid", "api_key": "k"}}, "unencrypted"),
    ],
)
def test_what_it_refuses(server, tables, why):
    with pytest.raises(SettingsError, match=why):
        teach(server, feed(3), **tables)
    assert not server.calls
