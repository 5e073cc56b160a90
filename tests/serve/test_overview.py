"""The overview says how good the present model is on what has no label."""

import threading
from contextlib import ExitStack
from statistics import fmean

import pytest

from streamborn.serve.review import overview
from tests.serve.support import answer, kill_and_restore, next_id, service
from tests.serve.test_fair_figures import rows
from tests.subjects import about
from tests.support import append, eventually

pytestmark = pytest.mark.usefixtures("here")
EXPORT = {"source": {"type": "file", "path": "export.jsonl"}, "learning": {"dedupe": True}}


def unlabelled(some):
    return [{"id": row["id"], "text": row["text"]} for row in some]


def overview_of(client, documents):
    eventually(lambda: client.status.stats.accepted >= documents)
    return client.call("review/overview")


def test_the_queues_labels_give_the_true_accuracy_through_a_kill_and_an_undo():
    truth = {row["id"]: row["label"] for row in rows(1500, seed=0)}
    append("export.jsonl", unlabelled(rows(1500, seed=0)))
    with ExitStack() as running:
        client = running.enter_context(service(**EXPORT))
        assert "there are 0" in overview_of(client, 1500)["why_no_accuracy"]
        for _ in range(200):
            id_ = next_id(client)
            client.call("labels", {"id": id_, "label": truth[id_]})
        before = client.call("review/overview")
        guesses = {row["id"]: row["guess"] for row in client.result() if not row["label"]}
        kill_and_restore(running)
    low, high = before["accuracy_range"]
    assert low < fmean(truth[id_] == guess for id_, guess in guesses.items()) < high < low + 0.25
    assert (before["measured_on"], before["trials"]) == ("unlabelled", 200)
    assert [each["labels"] for each in before["growth"]] == [25, 50, 100, 200]
    assert before["growth"][0]["accuracy"] < before["accuracy"] - 0.1
    for each in before["classes"]:
        found = [
            guess == each["label"] for id_, guess in guesses.items() if truth[id_] == each["label"]
        ]
        assert each["recall"] == pytest.approx(fmean(found), abs=0.15)

    with service(**EXPORT) as client:
        assert client.call("review/overview") == before
        id_ = next_id(client)
        answer(client, id_, ["rare"], was_asked=True)
        changed = client.call("review/overview")
        assert changed["trials"] == 201
        assert changed["classes"][-1].items() >= {"labels": 1, "recall": None}.items()
        answer(client, id_, None, has_seen=True, is_undo=True)
        after = client.call("review/overview")
    assert (after["trials"], after["growth"][:-1]) == (200, before["growth"][:-1])
    assert after["accuracy"] == pytest.approx(before["accuracy"], abs=0.01)


def test_a_sorted_export_with_every_label_counts_them_all(serve):
    append("export.jsonl", sorted(rows(6000, seed=0), key=lambda row: row["label"]))
    client = serve(**EXPORT)
    figures = overview_of(client, 6000)
    assert (figures["measured_on"], figures["trials"]) == ("labelled", 6000)
    assert min(each["labels"] for each in figures["classes"]) > 1400
    others = rows(2000, seed=1)
    lines = zip(others, client.call("predict", others), strict=True)
    truth = fmean(row["label"] == line["label"] for row, line in lines)
    assert figures["accuracy"] == pytest.approx(truth, abs=0.03)
    assert client.call("review/overview")["accuracy"] == pytest.approx(truth, abs=0.03)


@pytest.mark.parametrize(("known", "cause"), [([0], "of one class"), ([0, 1], "unlike")])
def test_labels_of_some_classes_say_nothing_of_the_others(serve, known, cause):
    append("export.jsonl", about(300, subjects=known) + unlabelled(about(300, 1, [2, 3])))
    figures = overview_of(serve(**EXPORT), 600)
    assert figures["accuracy"] is None
    assert cause in figures["why_no_accuracy"]


def test_a_prediction_does_not_wait_for_the_figures(serve, monkeypatch):
    has_begun, may_end = threading.Event(), threading.Event()
    figures = overview.figures

    def slowly(job):
        has_begun.set()
        may_end.wait(60)
        return figures(job)

    monkeypatch.setattr(overview, "figures", slowly)
    client = serve()
    client.call("labels", about(100))
    assert not client.call("review/overview?wait=0")["is_current"]
    assert has_begun.wait(60)
    assert client.call("predict", "s1x0 s1x1")["label"] == "subject1"
    may_end.set()
    assert client.call("review/overview")["is_current"]


def test_repeats_of_an_answered_text_do_not_count_as_unlabelled(serve):
    client = serve(answers={"fair_labels": True})
    client.call("labels", rows(200, seed=0, signal=0.2))
    client.call("predict", unlabelled(rows(300, seed=1, signal=0.2)))
    before = client.call("review/overview")["accuracy"]
    client.call("predict", [{"id": n, "text": "out of the office"} for n in range(600)])
    answer(client, "0", ["away"])
    figures = client.call("review/overview")
    assert figures["repeats"] == 599
    assert figures["accuracy"] == pytest.approx(before, abs=0.05)
