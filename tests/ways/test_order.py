"""What a job has acknowledged keeps its place among the records, through a kill."""

import logging
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

import pytest

from streamborn import load
from streamborn.runtime import commands
from streamborn.state.folder import StateFolder
from tests.command_line import cli
from tests.runtime.support import document, file, label
from tests.serve.support import kill_and_restore, service
from tests.support import append, describe, digest, eventually, read, records

pytestmark = pytest.mark.usefixtures("here")

FOLLOWED = {"source": file("in.jsonl", follow=True), "sink": file("out.jsonl")}
ROWS = records(100)


def exported(client):
    return client.send("GET", "/v1/labels")[1]


def test_an_undo_and_an_edit_of_a_files_rows_outlive_a_real_kill(daemon):
    append("in.jsonl", [document(1, label="a"), document(2), document(3, label="b")])
    job = daemon(**FOLLOWED, http={"port": 0}).has_read(3)
    client = job.client()
    assert client.call("review/undo", {"id": 1})["was_labelled"]
    assert client.call("labels", document(2, "an edited text", label="a"))["status"] == "learned"
    assert client.call("labels", document(3, "another edit", label="b"))["status"] == "corrected"
    calm = exported(client)
    assert calm.splitlines() == [
        '{"id":"2","text":"an edited text","label":"a"}',
        '{"id":"3","text":"another edit","label":"b"}',
    ]
    job.kill()
    assert exported(daemon(**FOLLOWED, http={"port": 0}).ready().client()) == calm
    assert [line["id"] for line in read("out.jsonl")] == [1, 2, 3]


def calm_and_killed(play, **tables):
    """Give the labels and the digest of a job that has stopped, and then of one that was killed."""
    with ExitStack() as running:
        client = running.enter_context(service(**tables))
        play(client)
        calm_labels = exported(client)
        shutil.copytree("state", "killed")
    calm = calm_labels, digest(load("state"))
    shutil.rmtree("state")
    Path("killed").rename("state")
    with service(**tables) as client:
        labels = exported(client)
    return calm, (labels, digest(load("state")))


def test_the_rows_of_several_files_and_the_labels_between_them_keep_their_order():
    def play(client):
        for n, row in enumerate(ROWS[:12]):
            append(f"in-{n % 3}.jsonl", [row])
            eventually(lambda: client.status.stats.accepted > n)  # noqa: B023
            client.call("labels", label(ROWS[n // 2]["id"], f"class {n % 4}"))

    for n in range(3):
        append(f"in-{n}.jsonl", [])
    calm, killed = calm_and_killed(play, source=file("in-*.jsonl", follow=True))
    assert killed == calm


def test_a_label_stays_with_its_row_though_the_file_is_rotated_before_the_restart():
    append("in.jsonl", [{"text": "the first row"}])
    with service(**FOLLOWED) as client:
        eventually(lambda: client.status.stats.accepted)
    with ExitStack() as running:
        client = running.enter_context(service(**FOLLOWED))
        append("in.jsonl", [{"text": "charged twice"}])
        eventually(lambda: client.status.stats.accepted)
        client.call("labels", label("in.jsonl:2", "billing"))
        calm = exported(client)
        kill_and_restore(running)
        Path("in.jsonl").rename("in.jsonl.1")
        append("in.jsonl", [{"text": "a new first row"}, {"text": "a lost parcel"}])
        client = running.enter_context(service(**FOLLOWED))
        eventually(lambda: client.status.stats.accepted == 3)
        assert exported(client) == calm


def test_a_label_whose_document_had_expired_still_waits():
    def play(client):
        client.call("predict", ROWS[:10])
        eventually(lambda: client.status.stats.expired_documents)
        assert client.call("labels", label(ROWS[0]["id"], "late"))["status"] == "waiting"
        client.call("labels", label(ROWS[9]["id"], "in time"))

    calm, killed = calm_and_killed(play, learning={"keep_documents": 5})
    assert killed == calm


def test_a_refused_label_pushes_no_document_out():
    def play(client):
        client.call("labels", [document(1, label="a"), document(2, label="a")])
        client.call("labels", document(3, label="one too many"), code=422)
        client.call("labels", document(4, label="a"))

    tables = {"learning": {"keep_documents": 3}, "model": {"max_classes": 1}}
    with service(**tables) as client:
        play(client)
    with service(**tables) as client:
        assert set(client.labels()) == {"1", "2", "4"}


def test_the_unsure_lines_of_questions_are_written_again():
    tables = {"unsure": file("unsure.jsonl"), "answers": {"min_probability": 0.999}}
    tables |= {"fields": {"keep": ["plan"]}}
    with ExitStack() as running:
        client = running.enter_context(service(**tables))
        client.call("labels", ROWS[:50])
        client.call("predict", [row | {"id": n, "plan": 2**70} for n, row in enumerate(ROWS[50:])])
        calm = read("unsure.jsonl")
        kill_and_restore(running)
        running.enter_context(service(**tables))
    assert read("unsure.jsonl") == calm != []


def test_labels_are_taken_in_though_the_source_has_lost_its_records(caplog):
    append("in.jsonl", ROWS[:10])
    with ExitStack() as running:
        client = running.enter_context(service(**FOLLOWED))
        eventually(lambda: client.status.stats.accepted == 10)
        client.call("labels", ROWS[50])
        kill_and_restore(running)
        Path("in.jsonl").unlink()
        append("in.jsonl", [])
        assert running.enter_context(service(**FOLLOWED)).labels() == {"0-50": ROWS[50]["label"]}
    assert "does not give again" in caplog.text


@pytest.fixture
def journal():
    """That of a job which was killed after a hundred labels, in two calls."""
    with ExitStack() as running:
        client = running.enter_context(service())
        for rows in (ROWS[:60], ROWS[60:]):
            client.call("labels", rows)
        kill_and_restore(running)
    return Path("state/journal")


def labels_after(journal, data):
    journal.write_bytes(data)
    with service() as client:
        return set(client.labels())


@pytest.mark.parametrize("place", [b'"0-5"', b'"0-99"'])
def test_a_flipped_bit_in_the_journal_is_reported_and_costs_one_label(journal, caplog, place):
    data = bytearray(journal.read_bytes())
    data[data.index(place) + 20] ^= 1
    lost = {row["id"] for row in ROWS} - labels_after(journal, data)
    assert lost == {place.decode().strip('"')}
    assert [each.levelno for each in caplog.records if "damaged" in each.message] == [logging.ERROR]


def test_a_flipped_bit_in_a_length_costs_nothing(journal):
    data = bytearray(journal.read_bytes())
    data[data.index(b"\n") + 2] ^= 4
    assert len(labels_after(journal, data)) == 100


@pytest.mark.parametrize("end", [b"", bytes(4096)], ids=["cut", "zeros"])
def test_a_torn_end_is_no_damage(journal, caplog, end):
    assert len(labels_after(journal, journal.read_bytes()[:-9] + end)) == 99
    assert "damaged" not in caplog.text


def test_a_command_on_a_killed_job_comes_after_its_journal(journal):
    assert "had been killed" in cli("classes", "retire", "class 1", "-m", "state").stderr
    with service() as client:
        assert client.labels() == {r["id"]: r["label"] for r in ROWS if r["label"] != "class 1"}


def test_a_command_that_fails_on_a_killed_job_changes_nothing(journal, monkeypatch):
    monkeypatch.setattr("streamborn.cli.jobs._prints_answers", lambda job: True)
    for command in (["classes", "retire", "class 1", "-m"], ["forget", "--id", "0-1"]):
        assert "nothing was changed" in cli(*command, "state", code=1).stderr
    with service() as client:
        assert client.labels() == {row["id"]: row["label"] for row in ROWS}
    assert "class 1" in describe(load("state")).classes


def test_a_command_that_runs_out_of_time_is_withdrawn(monkeypatch):
    with service() as client:
        client.call("labels", ROWS)
    monkeypatch.setattr(commands, "_PATIENCE_SECONDS", 0)
    with StateFolder(Path("state")).locked():
        assert (
            "nothing was changed"
            in cli("classes", "retire", "class 1", "-m", "state", code=1).stderr
        )
    with service() as client:
        assert "class 1" in client.call("review/overview")["names"]


def test_commands_that_wait_keep_their_order():
    with service() as client:
        client.call("labels", ROWS)
    folder, names = StateFolder(Path("state")), ["class 1", *"abcdef"]
    with ThreadPoolExecutor(len(names)) as threads:
        with folder.locked():
            replies = []
            for n, (old, new) in enumerate(pairwise(names), 1):
                edit = commands.EditClasses([old], new, is_rename=True)
                replies.append(
                    threads.submit(commands.send_command, StateFolder(folder.path), edit, {})
                )
                eventually(lambda: len(list(folder.path.glob("*.waiting"))) == n)  # noqa: B023
        assert [each.result().failure for each in replies] == [None] * 6
    assert "f" in describe(load("state")).classes


def test_an_undo_under_a_cap_on_words_gives_one_model_with_or_without_a_restart():
    rows = records(400)
    tables = {"model": {"max_features": 600}}

    def first_half(client):
        client.call("labels", rows[:60])
        client.call("review/undo", [{"id": row["id"]} for row in rows[:10]])

    def second_half(client):
        client.call("labels", rows[60:80] + rows[:10] + rows[80:])

    with service(**tables, state={"path": "calm"}) as client:
        first_half(client)
        second_half(client)
    for half in (first_half, second_half):
        with service(**tables) as client:
            half(client)
    assert describe(load("state")).features <= 600
    assert digest(load("state")) == digest(load("calm"))


def test_others_are_answered_between_the_slices_of_a_long_list(monkeypatch):
    monkeypatch.setattr("streamborn.runtime.pipeline.BATCH_RECORDS", 8)
    with service() as client, ThreadPoolExecutor(1) as other:
        requests = client.loops[0].requests
        process, has_begun, has_asked = requests.process, threading.Event(), threading.Event()

        def slowly(messages, kind):
            has_begun.set()
            has_asked.wait(0.05)
            return process(messages, kind)

        monkeypatch.setattr(requests, "process", slowly)
        long_list = other.submit(client.call, "labels", records(2000))
        has_begun.wait()
        client.call("predict", "a question")
        assert not long_list.done()
        has_asked.set()
        assert [each["status"] for each in long_list.result()] == ["learned"] * 2000
