"""The labels that no source can give again: keeping, exporting and taking them back."""

import time
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

import pytest

from streamborn import load
from tests.command_line import cli
from tests.labels.test_erasing import SECRET, WORD, holders
from tests.retrain.support import digest_of, served, topical
from tests.runtime.support import document, file, label, run
from tests.serve.support import kill_and_restore, service
from tests.support import append, clouds, describe, digest, eventually, records, toml

pytestmark = pytest.mark.usefixtures("here")
BORN = {"type": "born"}
FEW = {"keep_documents": 10}
ROWS = records(30)


def by(name, rows):
    return [row | {"by": name} for row in rows]


def days_later(monkeypatch, days):
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + days * 86_400)


def test_traffic_pushes_out_no_label():
    with service(model=BORN, learning=FEW) as client:
        client.call("labels", [ROWS[0], label("early", "class 0")])
        client.call("predict", records(150, seed=1))
    with service(model=BORN, learning=FEW) as client:
        assert client.call("labels", ROWS[0])["status"] == "repeated"
        assert client.call("labels", label("0-0", "other"))["status"] == "corrected"
        client.call("predict", document("early"))
        assert client.labels() == {"0-0": "other", "early": "class 0"}
        assert client.call("review/overview")["labelled"] == 2
    assert served() == digest_of([ROWS[0] | {"label": "other"}, document("early", label="class 0")])


def test_a_sources_label_is_kept_if_its_document_came_over_http():
    Path("labels.jsonl").touch()
    with service(model=BORN, learning=FEW, labels=file("labels.jsonl", follow=True)) as client:
        client.call("predict", ROWS[0])
        append("labels.jsonl", ROWS[:1])
        eventually(client.labels)
        client.call("predict", records(50, seed=1))
    cli("retrain", "state", "--from-scratch")
    assert served() == digest_of(ROWS[:1])


def test_labels_from_a_pipe_are_kept():
    tables = {"source": {"type": "stdin"}, "state": {"path": "state"}, "learning": FEW}
    Path("job.toml").write_text(toml(**tables, model=BORN))
    append("in.jsonl", ROWS)
    cli("run", "job.toml", input=Path("in.jsonl").read_text())
    cli("forget", "--id", "0-0", "job.toml")
    cli("retrain", "job.toml", "--from-scratch")
    assert served() == digest_of(ROWS[1:])


def test_a_label_of_any_age_can_be_erased(monkeypatch):
    with service() as client:
        client.call("labels", [SECRET, *ROWS])
    days_later(monkeypatch, 31)
    with service() as client:
        client.call("predict", "some traffic")
        assert len(client.labels()) == 31
        cli("forget", "--id", "secret", "state")
        assert holders(WORD) == []


def test_days_that_the_user_has_set_hold_for_all(monkeypatch):
    with service(learning={"keep_days": 30}) as client:
        client.call("labels", [SECRET, label("early", "class 0")])
        client.call("labels", SECRET | {"label": "corrected"})
    days_later(monkeypatch, 20)
    with service(learning={"keep_days": 30}) as client:
        client.call("labels", [*ROWS, SECRET])
    days_later(monkeypatch, 11)
    with service(learning={"keep_days": 30}) as client:
        eventually(lambda: len(client.labels()) == 30)
    assert holders(SECRET["text"].encode()) == []
    with service(learning={"keep_days": 30}) as client:
        client.call("labels", document("spam", label="x", by="bot"))
    assert "was not rebuilt" in cli("undo", "state", "--by", "bot").stderr
    assert describe(load("state")).documents == 31
    assert "1 labels are older than keep_days" in cli("retrain", "state", "--from-scratch").stderr
    assert describe(load("state")).documents == 30


def test_who_when_and_what_it_replaced_outlive_a_kill():
    append("in.jsonl", ROWS[:2])
    tables = {"source": file("in.jsonl"), "sink": file("out.jsonl")}
    with ExitStack() as running:
        client = running.enter_context(service(**tables))
        eventually(client.labels)
        client.call("labels", [label("0-0", "x") | {"by": " Ada "}, ROWS[2]])
        before = client.export("details=true")
        kill_and_restore(running)
    assert [(each["by"], each["replaced"]) for each in before] == [
        (None, None),
        ("Ada", "class 0"),
        (None, None),
    ]
    assert abs(datetime.fromisoformat(before[1]["time"]).timestamp() - time.time()) < 60
    with service(**tables) as client:
        assert client.export("details=true") == before
        assert client.export()[1:] == [ROWS[0] | {"label": "x", "by": "Ada"}, ROWS[2]]
        assert "'by'" in client.call("labels", ROWS[3] | {"by": "a\nb"}, 422)["error"]


def _with_columns(rows):
    extra = [
        {"plan": ["Pro", None, "+1", ["a", "b"]][n % 4], "amount": 12.5 * n - 40}
        for n in range(len(rows))
    ]
    return [row | more for row, more in zip(rows, extra, strict=True)]


def _with_vectors(rows):
    vectors, _ = clouds(len(rows), length=3)
    return [row | {"v": each} for row, each in zip(rows, vectors.tolist(), strict=True)]


@pytest.mark.parametrize("format_", ["json", "csv"])
@pytest.mark.parametrize(
    ("rows", "fields", "flags"),
    [
        (
            _with_columns(ROWS),
            {"categories": ["plan"], "numbers": ["amount"]},
            ["--category", "plan", "--number", "amount"],
        ),
        (_with_vectors(records(200)), {"vector": "v"}, ["--vector", "v"]),
    ],
    ids=["columns", "vectors"],
)
def test_the_export_teaches_the_same_model(rows, fields, flags, format_):
    with service(fields=fields, learning=FEW) as client:
        client.call("predict", rows[:5])
        client.call("labels", [label(row["id"], row["label"]) for row in rows[4::-1]])
        client.call("labels", rows[5:])
        Path(f"export.{format_}").write_text(client.send("GET", f"/v1/labels?format={format_}")[1])
        assert client.export()[-1].get("amount") == rows[-1].get("amount")
    cli("learn", f"export.{format_}", "-m", "again", *flags)
    assert digest(load("again")) == served()
    cli("retrain", "state", "--from-scratch")
    assert digest(load("again")) == served()


def test_all_labels_of_one_client_are_taken_back():
    good = topical(200)
    wrong = topical(300, shift=1)
    wrong[0]["text"] = "an edited text"
    with service(learning={"keep_documents": 50}) as client:
        client.call("labels", by("ada", good))
        client.call("labels", by("bot", [*wrong, label("early", "class 0")]))
        client.call("review/undo", {"id": 1, "by": "bot"})
        client.call("labels", by("bob", wrong[2:3]))
        assert "'bot'" in cli("undo", "state", "--by", "bots", code=2).stderr
        said = cli("undo", "state", "--by", "bot").stderr
        assert "300 documents" in said
        assert "rebuilt" in said
        expected = [*by("ada", good[:2]), *by("bob", wrong[2:3]), *by("ada", good[3:])]
        found = sorted(client.export(), key=lambda each: int(each["id"]))
        assert found == [row | {"id": str(row["id"])} for row in expected]
        answers = client.call("predict", topical(40, first=1000))
        assert [each["label"] for each in answers] == [r["label"] for r in topical(40, first=1000)]
        assert client.call("predict", document("early"))
        assert "early" not in client.labels()
        assert "No document has" in cli("undo", "state", "--by", "bot").stderr
    cli("undo", "state", "--by", "ada")
    assert describe(load("state")).documents == 1


def test_all_labels_since_a_time_are_taken_back_to_the_sources_own():
    append("in.jsonl", ROWS[:10])
    with service(source=file("in.jsonl"), sink=file("out.jsonl"), model=BORN) as client:
        eventually(client.labels)
        client.call("labels", ROWS[10:20])
        since = datetime.now(UTC).isoformat()
        client.call("labels", [row | {"label": "wrong"} for row in ROWS])
    assert "is no time" in cli("undo", "state", "--since", "noon", code=2).stderr
    cli("undo", "state", "--since", since)
    assert served() == digest_of(ROWS[:20])


def test_taking_back_spares_what_others_have_said():
    Path("in.jsonl").touch()
    rows = [document("twice", text, label=text) for text in ("one", "two")]
    rows.append(document("later", label="own"))
    tables = {"source": file("in.jsonl", follow=True), "sink": file("out.jsonl")}
    with service(**tables, model=BORN) as client:
        append("in.jsonl", rows[:2])
        eventually(client.labels)
        client.call("labels", by("bot", [label("twice", "x"), label("later", "x"), ROWS[0]]))
        client.call("labels", ROWS[0])
        append("in.jsonl", rows[2:])
        eventually(lambda: "later" in client.labels())
    cli("undo", "state", "--by", "bot")
    assert served() == digest_of([*rows, ROWS[0]])


def test_a_rebuild_gives_a_waiting_label_its_expired_document():
    append("in.jsonl", ROWS)
    tables = {"source": file("in.jsonl"), "sink": file("out.jsonl")}
    with service(**tables, model=BORN, learning=FEW) as client:
        eventually(lambda: len(client.labels()) == 10)
        assert client.call("labels", label("0-0", "mine"))["status"] == "waiting"
    cli("retrain", "state", "--from-scratch")
    assert served() == digest_of([ROWS[0] | {"label": "mine"}, *ROWS[1:]])


def test_a_rollback_revives_no_label_of_a_document_that_has_expired():
    run(ROWS[:5], learning=FEW)
    cli("retrain", "state", "--from-scratch")
    with service(model=BORN, learning=FEW) as client:
        client.call("labels", label("0-0", "mine"))
        client.call("predict", records(30, seed=1))
    cli("rollback", "state")
    assert served() == digest_of([ROWS[0] | {"label": "mine"}, *ROWS[1:5]])


def test_a_job_that_keeps_no_labels_has_none_to_take_back():
    run(ROWS)
    assert "keeps none" in cli("undo", "job.toml", "--by", "ada", code=2).stderr
