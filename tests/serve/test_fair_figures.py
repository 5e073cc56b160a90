"""Whatever an application chooses to label, a figure is near the truth or absent."""

import random
import re
from statistics import fmean

import pytest
from prometheus_client.parser import text_string_to_metric_families

from streamborn.cli import progress
from streamborn.documents.answers import is_audited
from tests.command_line import cli
from tests.runtime.support import file, label, run
from tests.serve.support import service
from tests.support import append, read

pytestmark = pytest.mark.usefixtures("here")
APPLICATIONS = {
    "corrections": lambda line, is_right: not is_right,
    "confirmations": lambda line, is_right: is_right,
    "unsure": lambda line, is_right: "reason" in line,
    "everything": lambda line, is_right: True,
    "audit": lambda line, is_right: "reason" in line or not is_right or is_audited(line["id"], 0.1),
}
FAIR = ("everything", "audit")


def rows(count, seed, signal=0.45):
    """Each of five words is one of its class's with the probability `signal`."""
    rng, made = random.Random(seed), []
    for n in range(count):
        k = rng.randrange(4)
        classes = [k if rng.random() < signal else rng.randrange(4) for _ in range(5)]
        text = " ".join(f"w{each}x{rng.randrange(20)}" for each in classes)
        made.append({"id": f"{seed}-{n}", "text": text, "label": f"class {k}"})
    return made


def use(client, application, documents):
    """Return whether each guess was right, and whether it was an answer."""
    truth = []
    for at in range(0, len(documents), 100):
        batch, labels = documents[at : at + 100], []
        for row, line in zip(batch, client.call("predict", batch), strict=True):
            is_right = (line["label"] or line.get("guess")) == row["label"]
            truth.append((is_right, "reason" not in line))
            if APPLICATIONS[application](line, is_right):
                labels.append(label(row["id"], row["label"]))
        client.call("labels", labels)
    return truth


def metrics_of(client):
    families = text_string_to_metric_families(client.send("GET", "/metrics")[1])
    return {each.name: each.value for family in families for each in family.samples}


def reported(client, caplog, monkeypatch):
    """Give the accuracy in the metrics, the log and the summary."""
    stats = client.status.stats
    monkeypatch.setattr(progress, "_STATUS_SECONDS", 0)
    with caplog.at_level("INFO"), progress.status_lines(client.status) as watch:
        watch(stats, None)
        progress.summarize(stats, 0, predicted=True, learned=True)
    found = [
        re.search(rf"{word} ([\d.]+)%", caplog.text) for word in ("rolling accuracy", "Accuracy")
    ]
    return [
        metrics_of(client).get("streamborn_rolling_accuracy"),
        *(each and float(each[1]) / 100 for each in found),
    ]


@pytest.mark.parametrize("application", APPLICATIONS)
def test_a_service_with_a_target(application, caplog, monkeypatch):
    append("history.jsonl", rows(3000, seed=0))
    cli("learn", "history.jsonl", "-m", "model")
    with service(learning={"start_from": "model"}, answers={"target_precision": 0.9}) as client:
        before = metrics_of(client)["streamborn_answer_threshold"]
        truth = use(client, application, rows(4000, seed=1))
        figures, metrics = reported(client, caplog, monkeypatch), metrics_of(client)
        overview = client.call("review/overview")
    if application in FAIR:
        rest = [right for right, is_answer in truth if is_answer or application == "everything"]
        assert overview["accuracy"] == pytest.approx(fmean(rest), abs=0.04)
        assert figures == pytest.approx([fmean(right for right, _ in truth)] * 3, abs=0.03)
        precision = fmean(right for right, is_answer in truth if is_answer)
        assert metrics["streamborn_rolling_answered_accuracy"] == pytest.approx(precision, abs=0.04)
        assert precision == pytest.approx(0.9, abs=0.025)
    else:
        assert [*figures, overview["accuracy"]] == [None] * 4
        assert "streamborn_rolling_answered_accuracy" not in metrics
        assert re.search("too few of the audited documents|only confirmations", caplog.text)
        assert "the thresholds stay as they are" in caplog.text
        assert metrics["streamborn_answer_threshold"] == pytest.approx(before, abs=0.01)
    assert metrics["streamborn_drifts_total"] == 0
    assert metrics["streamborn_rolling_coverage"] == fmean(answer for _, answer in truth[-1000:])


@pytest.mark.parametrize("signal", [0, 0.2])
def test_corrections_give_no_figure_even_if_most_answers_are_wrong(signal, caplog, monkeypatch):
    with service() as client:
        truth = use(client, "corrections", rows(1500, seed=1, signal=signal))
        assert fmean(right for right, _ in truth) < 0.5
        assert reported(client, caplog, monkeypatch) == [None] * 3
        assert {each["recall"] for each in client.call("review/overview")["classes"]} == {None}


def test_corrections_that_come_a_run_before_the_confirmations_still_steer_the_threshold():
    append("history.jsonl", rows(3000, seed=0))
    cli("learn", "history.jsonl", "-m", "model")
    tables = {"learning": {"start_from": "model"}, "answers": {"target_precision": 0.9}}
    tables |= {"model": {}}
    for day in range(1, 7):
        truth = {row["id"]: row["label"] for row in rows(500, seed=day)}
        run([{"id": row["id"], "text": row["text"]} for row in rows(500, seed=day)], [], **tables)
        lines = read("out.jsonl")[-500:]
        for are_right in (False, True):
            ids = [
                each["id"] for each in lines if (each["label"] == truth[each["id"]]) == are_right
            ]
            assert run([], [label(id_, truth[id_]) for id_ in ids], **tables).drifts == 0
    answers = [each["label"] == truth[each["id"]] for each in lines if each["label"]]
    assert fmean(answers) == pytest.approx(0.9, abs=0.04)


def test_an_application_that_stops_confirming_raises_no_alarm():
    with service() as client:
        use(client, "everything", rows(3000, seed=1))
        use(client, "corrections", rows(3000, seed=2))
        metrics = metrics_of(client)
    assert metrics["streamborn_drifts_total"] == 0
    assert "streamborn_rolling_accuracy" not in metrics


def test_the_accuracy_follows_a_label_that_is_corrected():
    documents = rows(1000, seed=1)
    with service() as client:
        use(client, "everything", documents)
        before = metrics_of(client)["streamborn_rolling_accuracy"]
        client.call("labels", [label(row["id"], "class 9") for row in documents[::2]])
        after = metrics_of(client)["streamborn_rolling_accuracy"]
    assert after == pytest.approx(before / 2, abs=0.03)


def test_labels_that_all_come_in_time_give_a_figure_that_outlives_a_restart():
    documents, rng = rows(3000, seed=1), random.Random(0)
    due = [n + rng.expovariate(1 / 300) for n in range(3000)]
    with service() as client:
        for at in range(0, 3000, 100):
            client.call("predict", documents[at : at + 100])
            now = [row for row, time in zip(documents, due, strict=True) if at <= time < at + 100]
            client.call("labels", [label(row["id"], row["label"]) for row in now])
        accuracy = metrics_of(client)["streamborn_rolling_accuracy"]
    assert 0.6 < accuracy < 0.85
    with service() as client:
        assert metrics_of(client)["streamborn_rolling_accuracy"] == accuracy


def test_a_file_of_corrections_that_is_ahead_of_its_documents():
    documents = rows(600, seed=1)
    labels = [label(row["id"], row["label"]) for row in documents if int(row["id"][2:]) % 4 == 0]
    unlabelled = [{"id": row["id"], "text": row["text"]} for row in documents]
    run([], labels)
    append("in.jsonl", unlabelled)
    said = cli("run", "job.toml").stderr
    assert "150 learned" in said
    assert "no accuracy to report: too few documents have a label" in said

    tables = {"answers": {"fair_labels": True}, "state": {"path": "other"}}
    assert run([], [], **tables).overall()[0].labels == 150


def test_unsure_gets_the_audit_unless_that_is_off():
    for audit, expected in (({}, True), ({"audit": 0}, False)):
        tables = {"unsure": file(f"{expected}.jsonl"), "state": {"path": f"{expected}"}}
        run(rows(100, seed=1), answers={"min_probability": 0.3} | audit, **tables)
        assert any(line["reason"] == "audit" for line in read(f"{expected}.jsonl")) == expected


def test_serve_has_the_flag(daemon):
    append("history.jsonl", rows(30, seed=0))
    cli("learn", "history.jsonl", "-m", "model")
    running = daemon("-m", "model", "--port", 0, "--audit", 0.5, command="serve")
    assert running.ready().client().call("review/overview")["audit"] == 0.5
