"""The review queue, and the answers that people give."""

from collections import Counter
from contextlib import ExitStack

import pytest

from streamborn import load
from tests.command_line import cli
from tests.retrain.support import topical
from tests.serve.support import answer, kill_and_restore, next_id, service
from tests.subjects import about
from tests.support import append, describe, eventually

pytestmark = pytest.mark.usefixtures("here")
ROWS = topical(60)
DOCUMENTS = [{"id": row["id"], "text": f"{row['text']} n{row['id']}"} for row in ROWS]


def test_each_answer_reorders_the_queue(serve):
    client = serve()
    client.call("labels", [{"text": "card fee", "label": "a"}, {"text": "app crash", "label": "b"}])
    texts = ["card fee", "app crash"] * 5 + ["parcel late"] * 10
    client.call("predict", [{"id": f"{n} {text}", "text": text} for n, text in enumerate(texts)])
    client.call("predict", {"id": "mixed", "text": "card crash"})

    first = next_id(client)
    assert "parcel" in first
    client.call("labels", {"id": first, "label": "c"})
    assert next_id(client) == "mixed"


def test_with_thresholds_only_unanswered_documents_and_the_audit_wait(serve):
    client = serve(answers={"min_probability": 0.6, "audit": 0.2})
    client.call("labels", ROWS[:30])
    lines = client.call("predict", [*DOCUMENTS[30:], {"id": "odd", "text": "unheard"}])
    shown = {}
    while document := client.call("review/next", {"reviewer": "one"})["document"]:
        shown[document["id"]] = document["is_audit"]
        client.call("labels", {"id": document["id"], "label": "class 0"})
    unanswered = {str(each["id"]) for each in lines if each["label"] is None}
    assert {id_ for id_, is_audit in shown.items() if not is_audit} == unanswered >= {"odd"}
    assert 0 < sum(shown.values()) < 15


def test_an_undo_queues_the_document_again_as_it_was(serve):
    client = serve(answers={"audit": 0.5})
    client.call("predict", DOCUMENTS[:12])

    def answer_all():
        shown = {}
        while document := client.call("review/next", {"reviewer": "one"})["document"]:
            shown[document["id"]] = document["is_audit"]
            answer(client, document["id"], ["a"])
        return shown

    first = answer_all()
    client.call("review/undo", [{"id": id_} for id_ in first])
    assert client.call("review/next", {"reviewer": "one"})["waiting"] == 12
    assert answer_all() == first


def test_equal_texts_are_asked_once_also_after_a_kill():
    with ExitStack() as running:
        client = running.enter_context(service())
        client.call("predict", [{"id": n, "text": "..."} for n in range(20)])
        first = next_id(client)
        assert next_id(client, "two") is None
        assert client.call("review/next", {"reviewer": "one", "skip": first})["document"] is None
        first = next_id(client)
        client.call("labels", {"id": first, "label": "empty"})
        assert next_id(client) is None
        kill_and_restore(running)
    with service() as client:
        assert client.call("review/next", {"reviewer": "one"})["waiting"] == 0
        assert {each["label"] for each in client.result()} == {"empty"}
        client.call("review/undo", {"id": first})
        assert client.call("review/next", {"reviewer": "one"})["waiting"] == 20


def test_an_answer_replaces_only_what_was_seen(serve):
    client = serve()
    client.call("predict", DOCUMENTS[:3])
    ids = [str(each["id"]) for each in DOCUMENTS[:3]]
    client.call("labels", {"id": ids[1], "label": "t", "by": "teacher"})
    for _ in range(2):  # as when the reply was lost
        assert answer(client, ids[0], ["a"])["saved"]
    for labels in (["b"], ["a"], [], None):
        [conflict] = answer(client, ids[0], labels, by="Ben")["conflicts"]
        assert (conflict["labels"], conflict["by"]) == (["a"], "Ana")
    done = client.call("review/answer", {"ids": [*ids, "x"], "labels": ["b"], "by": "Ben"})
    assert ([each["id"] for each in done["saved"]], done["gone"]) == (ids[1:], ["x"])
    answer(client, ids[0], ["c"], by="Ben", has_seen=True)
    assert list(client.labels().values()) == ["b", "b", "c"]


def test_an_answer_goes_to_no_text_that_was_not_seen(serve):
    client = serve()
    client.call("predict", {"id": "1", "text": "a first text"})
    shown = client.call("review/next", {"reviewer": "one"})["document"]
    client.call("predict", {"id": "1", "text": "another text"})
    assert answer(client, "1", ["a"], seen={"1": shown["version"]})["revised"] == ["1"]
    assert client.labels() == {}


def test_an_undo_brings_back_the_answer_before_and_withdraws_its_own():
    def undo(client, saved, by):
        return answer(client, "1", None, by, seen={"1": saved[0]["version"]}, is_undo=True)

    with ExitStack() as running:
        client = running.enter_context(service())
        client.call("labels", [{"text": "other", "label": "b"}])
        client.call("predict", {"id": "1", "text": "a text"})
        hers = answer(client, "1", ["a"])["saved"]
        his = answer(client, "1", ["oops"], "Ben", has_seen=True)["saved"]
        assert undo(client, hers, "Ana")["conflicts"] == his
        [restored] = undo(client, his, "Ben")["saved"]
        assert (restored["labels"], restored["by"]) == (["a"], "Ana")
        kill_and_restore(running)
    cli("undo", "state", "--by", "Ana")
    assert describe(load("state")).classes == {"b": 1}


def test_twins_are_asked_once_the_answer_for_their_text_is_erased(serve, monkeypatch):
    monkeypatch.setattr("streamborn.serve.review.queue._LARGER_DRAWS", ())
    client = serve()
    client.call("predict", [{"id": n, "text": "the same"} for n in range(700)])
    first = next_id(client)
    client.call("predict", {"id": "other", "text": "the same again"})
    answer(client, first, ["a"])
    assert next_id(client) == "other"
    answer(client, "other", ["b"])
    assert client.call("review/next", {"reviewer": "one"})["waiting"] == 0
    cli("forget", "state", "--id", first)
    assert next_id(client) not in (None, first)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"by": " "}, "a person's name"),
        ({"by": "teacher"}, "a person's name"),
        ({"labels": [" "]}, "needs a name"),
        ({"labels": ["a", "b"]}, "one label"),
        ({"labels": ["c"]}, "closed"),
    ],
)
def test_a_bad_answer_changes_nothing(serve, body, cause):
    client = serve(model={"classes": ["a", "b"], "closed_classes": True})
    client.call("predict", {"id": "1", "text": "a text"})
    body = {"ids": ["1"], "labels": ["a"], "by": "Ana"} | body
    assert cause in client.call("review/answer", body, code=422)["error"]
    assert next_id(client) == "1"


def test_none_of_these_is_kept_and_never_learned():
    rows = about(40)
    labelled, waiting = rows[0]["id"], "new"
    with ExitStack() as running:
        client = running.enter_context(service(model={"type": "born"}))
        client.call("labels", rows)
        client.call("predict", {"id": waiting, "text": "something else"})
        answer(client, waiting, [])
        answer(client, labelled, [], by="Ben", has_seen=True)
        client.call("labels", {"id": waiting, "label": "subject0", "by": "teacher"})
        kill_and_restore(running)
    cli("retrain", "state", "--from-scratch")
    assert describe(load("state")).documents == 39

    def of_no_class():
        with service(model={"type": "born"}) as client:
            assert next_id(client) is None
            return {e["id"] for e in client.call("review/labels?none_of_these=true")["labels"]}

    assert of_no_class() == {labelled, waiting}
    with service(model={"type": "born"}) as client:
        answer(client, waiting, ["subject1"], by="Ben", has_seen=True)
    cli("undo", "state", "--by", "Ben")
    assert of_no_class() == {waiting}
    assert describe(load("state")).documents == 40


def test_a_suspect_that_was_kept_is_listed_no_more(serve):
    client = serve()
    rows = about(120, subjects=[0, 1])
    client.call("labels", [*rows, {"id": "odd", "text": "s0x0 s0x1 s0x2", "label": "subject1"}])
    assert client.call("review/suspects")["labels"][0]["suggested"] == ["subject0"]
    answer(client, "odd", ["subject1"], has_seen=True)
    assert "odd" not in [each["id"] for each in client.call("review/suspects")["labels"]]


def test_the_list_of_labels_has_each_once_whatever_its_pages(serve, monkeypatch):
    monkeypatch.setattr("streamborn.state.ledger_pages.SCANNED", 70)
    monkeypatch.setattr("streamborn.state.ledger_pages._PAGE", 30)
    rows = about(300)
    append("in.jsonl", [row if n % 3 else row | {"label": None} for n, row in enumerate(rows)])
    client = serve(source={"type": "file", "path": "in.jsonl"})
    eventually(lambda: client.call("review/classes")["labelled"] == 200)
    client.call("labels", [{"id": row["id"], "label": "new"} for row in rows[::2]])
    page = client.call("review/labels")
    listed = page["labels"]
    while page["next"] is not None:
        page = client.call(f"review/labels?start={page['next']}")
        listed += page["labels"]
    assert len(listed) == page["labelled"] == 250
    assert {each["id"]: each["labels"][0] for each in listed} == client.labels()
    assert dict(client.call("review/classes")["counts"]) == Counter(client.labels().values())
