"""Predictions and labels over HTTP."""

import json
import random
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path

import pytest

from streamborn import BornClassifier, HybridBornClassifier, load, save
from streamborn.runtime.inbox import Needs
from streamborn.serve.api import Api
from streamborn.settings.job import HttpSettings
from tests.command_line import cli
from tests.retrain.support import digest_of, topical
from tests.runtime.support import file
from tests.serve.support import service
from tests.support import ROOT, append, digest, eventually, parse, read, tickets, trained

pytestmark = pytest.mark.usefixtures("here")
ROWS = topical(300)
BORN = {"type": "born"}


def unlabelled(rows):
    return [{"id": row["id"], "text": row["text"]} for row in rows]


def labels(rows):
    return [{"id": row["id"], "label": row["label"]} for row in rows]


def save_model(path="model", kind=HybridBornClassifier, rows=ROWS):
    save(trained(kind(), [r["text"] for r in rows], [r["label"] for r in rows]), path)


def test_answers_are_the_records_that_a_sink_would_get(serve):
    save_model()
    rows = [row | {"plan": 10**30} for row in unlabelled(ROWS[:20])] + [{"id": "x", "text": "?"}]
    append("in.jsonl", rows)
    flags = "--top", 2, "--explain", "--keep", "plan", "--min-probability", 0.9
    expected = parse(cli("predict", "in.jsonl", "-m", "model", *flags).stdout)
    answers = {"top": 2, "explain": 5, "min_probability": 0.9}
    client = serve(learning={"start_from": "model"}, answers=answers, fields={"keep": ["plan"]})
    assert client.call("predict", rows) == expected
    assert client.call("predict", rows[0]) == expected[0]
    assert client.call("predict", []) == []


def test_a_label_comes_with_its_text_or_by_id_and_counts_once(serve):
    client = serve(model=BORN)

    def status(**record):
        return client.call("labels", record)["status"]

    assert client.call("predict", {"text": "charged twice"})["label"] is None
    assert status(id=1, text="charged twice", label="billing") == "learned"
    assert status(id=1, text="charged twice", label="billing") == "repeated"
    asked = client.call("predict", {"text": "the app crashed twice", "label": "ignored"})
    assert asked["label"] == "billing"
    assert status(id=asked["id"], label="bugs") == "learned"
    assert status(id=asked["id"], label="bug") == "corrected"
    assert client.call("predict", {"text": "it crashed"})["label"] == "bug"
    assert status(id="later", label="sales") == "waiting"
    client.call("predict", {"id": "later", "text": "a quote please"})
    assert client.labels() == {"1": "billing", asked["id"]: "bug", "later": "sales"}


def test_a_bad_record_is_named_and_the_others_are_answered(serve):
    client = serve(model={"classes": ["a", "b"], "closed_classes": True})
    lines = client.call("predict", [{"text": "a"}, {"body": "a"}, 7, "b"])
    assert [each.get("label") or each["index"] for each in lines] == ["a", 1, 2, "b"]
    assert "no field 'text'" in lines[1]["error"]
    taught = [{"text": "x", "label": "c"}, {"text": "y"}, {"text": "z", "label": "a"}]
    first, second, third = client.call("labels", taught)
    assert "classes are closed" in first["error"]
    assert (second["index"], third["status"]) == (1, "learned")
    assert "'text'" in client.call("predict", {"text": {"a": 1}}, code=422)["error"]
    assert "truncated" in client.call("predict", b'{"text":', code=400)["error"]
    assert "byte 8" in client.call("predict", b'{"text" 1}', code=400)["error"]


def test_labels_meet_the_documents_of_a_source():
    append("in.jsonl", unlabelled(ROWS[:200]))
    tables = {"source": file("in.jsonl"), "sink": file("out.jsonl"), "model": BORN}
    with service(**tables) as client:
        eventually(lambda: client.status.stats.read == 200)
        client.call("predict", unlabelled(ROWS[200:]))
        assert {each["status"] for each in client.call("labels", labels(ROWS))} == {"learned"}
    assert digest(load("state")) == digest_of(ROWS)
    assert len(read("out.jsonl")) == 200


def test_unsure_answers_also_go_to_their_sink():
    save_model()
    tables = {"answers": {"min_probability": 1}, "unsure": file("unsure.jsonl")}
    with service(learning={"start_from": "model"}, **tables) as client:
        client.call("predict", unlabelled(ROWS[:3]))
    assert [each["text"] for each in read("unsure.jsonl")] == [each["text"] for each in ROWS[:3]]


def test_every_acknowledged_label_outlives_kills_and_counts_once(daemon):
    append("in.jsonl", unlabelled(ROWS[::2]))
    state = {"path": "state", "checkpoint_documents": 70}
    tables = {"source": file("in.jsonl"), "sink": file("out.jsonl"), "state": state, "model": BORN}
    lessons = [labels([row])[0] if n % 2 == 0 else row for n, row in enumerate(ROWS)]
    acknowledged, rng = {}, random.Random(0)
    for is_last in (False, False, True):
        running = daemon(http={"port": 0}, **tables).ready()
        client = running.client()
        running.until(lambda client=client: client.labels().items() >= acknowledged.items())
        fatal = len(acknowledged) + rng.randrange(40, 120)
        with suppress(OSError, HTTPException):
            for n in range(max(len(acknowledged) - 5, 0), len(lessons)):
                if n == fatal and not is_last:
                    threading.Timer(0.005, running.process.kill).start()
                client.call("labels", lessons[n])
                acknowledged[str(lessons[n]["id"])] = lessons[n]["label"]
        running.stop() if is_last else running.process.wait()
    assert digest(load("state")) == digest_of(ROWS)
    assert len(read("out.jsonl")) == len(ROWS[::2])


def test_serve_needs_no_job_file_and_leaves_its_model_as_it_is(daemon):
    save_model(kind=BornClassifier, rows=ROWS[:100])
    before = Path("model").read_bytes()
    running = daemon("-m", "model", "--port", 0, "--top", 2, command="serve").ready()
    assert len(running.client().call("predict", {"text": ROWS[0]["text"]})["top"]) == 2
    running.client().call("labels", ROWS[100:])
    assert running.metrics()["learned_total"] == 200
    running.stop()
    assert digest(load("model.state")) == digest_of(ROWS)
    assert Path("model").read_bytes() == before


def test_a_job_that_only_predicts_follows_its_model_and_takes_no_label(serve):
    save_model()
    client = serve(learning={"follow": "model"})
    assert "only predicts" in client.call("labels", ROWS[0], code=409)["error"]
    save_model(rows=[{"text": "topic1", "label": "new"}])
    eventually(lambda: client.call("predict", {"text": "topic1"})["label"] == "new")


def test_a_full_inbox_says_so_and_loses_nothing_that_it_took(serve):
    client, hold = serve(http={"max_waiting": 10}), threading.Event()
    client.loops[0].inbox.submit(hold.wait, Needs.NOTHING)
    with ThreadPoolExecutor() as threads:
        bodies = json.dumps(ROWS[:8]), json.dumps(ROWS[8:16])
        calls = [threads.submit(client.send, "POST", "/v1/labels", body) for body in bodies]
        eventually(lambda: any(each.done() for each in calls))
        hold.set()
        assert sorted(each.result()[0] for each in calls) == [200, 429]
    assert len(client.labels()) == 8


def test_a_label_that_cannot_be_written_is_not_acknowledged(serve):
    client = serve()
    Path("state/journal").mkdir()
    assert "send it again" in client.call("labels", ROWS[0], code=507)["error"]
    Path("state/journal").rmdir()
    client.call("labels", ROWS[0])
    assert Path("state/journal").read_bytes().count(ROWS[0]["text"].encode())


def test_the_description_has_every_route(serve):
    paths = json.loads(serve().send("GET", "/openapi.json")[1])["paths"]
    described = {(path, method.upper()) for path in paths for method in paths[path]}
    routes = Api(None, HttpSettings()).routes()
    own = {(each.path, method) for each in routes for method in each.methods - {"HEAD"}}
    assert {each for each in described if each[0].startswith("/v1")} == own


def test_the_manuals_requests_get_what_it_shows(serve):
    save_model(rows=tickets())
    client = serve(learning={"start_from": "model"})
    page = (ROOT / "docs/guides/serve.md").read_text()
    steps = re.findall(r"^\$ curl localhost:8080(\S+)(?: -d '(.*)')?\n(.*)", page, re.M)
    assert len(steps) == page.count("$ curl") > 8
    for path, body, shown in steps:
        answer = client.send("POST" if body else "GET", path, body or None)[1]
        assert re.match(".*".join(map(re.escape, shown.split("..."))), answer), answer


def test_a_prediction_under_a_used_id_teaches_nothing(serve):
    client = serve(model=BORN)
    client.call("labels", [{"id": 1, "text": "card", "label": "a"}, {"text": "app", "label": "b"}])
    for id_ in (1, 2):
        assert client.call("predict", {"id": id_, "text": "app"})["probability"] == 1


def test_after_a_kill_a_correction_stands_and_only_the_job_may_use_its_folder(daemon):
    append("in.jsonl", ROWS[:20])
    tables = {"source": file("in.jsonl", follow=True), "model": BORN, "http": {"port": 0}}
    running = daemon(**tables).has_read(20)
    running.client().call("labels", corrected := ROWS[0] | {"label": "other"})
    running.kill()
    assert "Start it once" in cli("forget", "in.jsonl", "-m", "state", code=1).stderr
    running = daemon(**tables).has_read(21)
    running.stop()
    assert digest(load("state")) == digest_of([corrected, *ROWS[1:20]])
    cli("retrain", "job.toml", "--from-scratch")
    assert digest(load("state")) == digest_of([corrected, *ROWS[1:20]])


def test_a_journal_of_the_second_format_is_taken_in(serve):
    Path("state").mkdir()
    Path("state/journal").write_bytes((ROOT / "tests/fixtures/journal-2").read_bytes())
    append(
        "in.jsonl", [{"id": 1, "text": "card fee", "label": "billing"}, {"id": 2, "text": "app"}]
    )
    client = serve(source={"type": "file", "path": "in.jsonl"}, learning={"keep_documents": 3})
    assert client.labels() == {"2": "bug", "4": "sales"}


def test_a_journal_of_the_first_format_is_taken_in_up_to_its_torn_end(serve):
    Path("state").mkdir()
    Path("state/journal").write_bytes((ROOT / "tests/fixtures/journal-1").read_bytes())
    client = serve()
    assert client.labels() == {"2": "bug"}
    assert client.call("labels", {"id": 1, "label": "billing"})["status"] == "learned"
