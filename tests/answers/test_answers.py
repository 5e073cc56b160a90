"""Abstaining, explanations and drift."""

import csv
import json
import random
from pathlib import Path

import pytest

from streamborn import BornClassifier
from streamborn.answers import drift
from streamborn.answers.thresholds import Threshold
from streamborn.plugins import SettingsError
from tests.command_line import cli
from tests.runtime.support import document, file, run
from tests.support import append, parse, read, records, stream

pytestmark = pytest.mark.usefixtures("here")
SURE = {"answers": {"target_precision": 0.97}, "model": {"type": "hybrid"}}


@pytest.mark.parametrize(("name", "least"), [("20ng", 0.8), ("r52", 0.87), ("banking77", 0.54)])
def test_answers_meet_the_target(real, name, least):
    rows = parse(real.content(*real.files(name)).decode())
    run(rows, **SURE)
    pairs = zip(read("out.jsonl"), rows, strict=True)
    answers = [line["label"] == row["label"] for line, row in pairs if line["label"]]
    assert sum(answers) / len(answers) >= 0.965
    assert len(answers) / len(rows) >= least


def test_the_threshold_is_the_lowest_that_meets_the_target_and_splits_no_tie():
    threshold = Threshold(0.9)
    assert threshold.value > 1
    for probability, right, wrong in [(0.9, 40, 0), (0.8, 14, 6), (0.7, 20, 20)]:
        threshold.observe([probability] * right + [-probability] * wrong)
    assert threshold.value == 0.8


def test_an_unsure_line_has_its_guess_and_a_copy_with_the_text():
    rows = records(600)
    stats = run(rows, answers=SURE["answers"] | {"audit": 0}, unsure=file("unsure.jsonl"))
    pairs = zip(read("out.jsonl"), rows, strict=True)
    unsure = [line | {"text": row["text"]} for line, row in pairs if line.get("guess")]
    assert 0 < stats.unknown < stats.unsure
    assert stats.unsure + stats.unknown == len(unsure) < 599
    assert all(line["label"] is None and line["guess"] for line in unsure)
    assert read("unsure.jsonl") == unsure


def test_an_unsure_sink_needs_a_target():
    with pytest.raises(SettingsError, match="target_precision"):
        run(unsure=file("unsure.jsonl"))


def test_a_resumed_job_repeats_its_thresholds_and_evaluate_agrees():
    rows = records(900)
    for part in (rows[:333], rows[333:]):
        run(part, **SURE)
    stats = run(**SURE, state={"path": "whole"}, sink=file("whole.jsonl"))
    assert read("out.jsonl") == read("whole.jsonl")
    [found] = json.loads(cli("evaluate", "in.jsonl", "--target-precision", 0.97, "--json").stdout)
    assert found["coverage"] == stats.answered / 900


def test_a_job_that_starts_from_a_state_folder_takes_its_threshold():
    run(records(900), **SURE)
    append("new.jsonl", [{"text": row["text"]} for row in records(50)])
    learning = {"start_from": "state", "enabled": False}
    stats = run(**SURE, source=file("new.jsonl"), state={"path": "other"}, learning=learning)
    assert stats.unsure < 25


def test_explanations_are_those_before_learning_and_change_no_prediction():
    run(records(60), answers={"explain": 2})
    model = BornClassifier()
    for line, text, name in zip(read("out.jsonl"), *stream(60), strict=True):
        assert line["explanation"] == [list(pair) for pair in model.explain_one(text)[:2]]
        assert line["label"] in (None, model.predict_one(text))
        model.learn_one(text, name)
    [line] = parse(
        cli("predict", "-m", "state", "--explain", input=json.dumps({"text": text})).stdout
    )
    assert line["explanation"] == [list(pair) for pair in model.explain_one(text)[:5]]


def test_a_table_has_columns_for_guesses_and_explanations():
    answers = {"target_precision": 0.9, "explain": 1}
    run([document(n, "red", label="a") for n in range(3)], answers=answers, sink=file("out.csv"))
    last = list(csv.DictReader(Path("out.csv").read_text().splitlines()))[-1]
    assert (last["guess"], json.loads(last["explanation"])[0][0]) == ("a", "red")


@pytest.mark.parametrize("delay", [1, 7, 1500])
def test_evaluate_simulates_late_labels(delay):
    append("in.jsonl", records(2000))
    texts, labels = stream(2000)
    model, right = BornClassifier(), 0
    for n, (text, name) in enumerate(zip(texts, labels, strict=True)):
        right += model.predict_one(text) == name
        if n >= delay:
            model.learn_one(texts[n - delay], labels[n - delay])
    done = cli("evaluate", "in.jsonl", "--type", "born", "--delay", delay, "--json")
    assert json.loads(done.stdout)[0]["accuracy"] == right / 2000


def test_drift_is_a_rise_in_errors_and_not_a_fall(daemon):
    texts = ["red", "blue"] * 500
    append("in.jsonl", [{"text": text, "label": text} for text in texts])
    running = daemon(source=file("in.jsonl", follow=True), model={"type": "born"}).has_read(1000)
    assert running.metrics()["drifts_total"] == 0
    append(
        "in.jsonl",
        [{"text": a, "label": b} for a, b in zip(texts, reversed(texts), strict=True)] * 2,
    )
    assert running.has_read(3000).metrics()["drifts_total"] == 1
    assert running.stop().count("warning: Drift: errors have risen") == 1


def test_errors_that_rise_with_the_next_class_of_a_sorted_file_are_no_drift():
    def drifts(labels):
        errors, detector = [n >= 1000 for n in range(len(labels))], drift.DriftDetector("", [])
        assert not detector.observe(errors[:1010], labels[:1010])
        resumed = drift.DriftDetector(*json.loads(json.dumps(detector.state())))
        return resumed.observe(errors[1010:], labels[1010:])

    assert drifts("a" * 1000 + "b" * 100) == 0
    assert drifts("ac" * 500 + "b" * 100) == 1


def test_a_resumed_detector_raises_the_same_alarms(monkeypatch):
    monkeypatch.setattr(drift, "_LONGEST_HISTORY", 1000)
    rng = random.Random(0)
    errors = [rng.random() < rate for rate in (0.1, 0.4, 0.05, 0.5) for _ in range(1700)]
    steady, resumed, alarms = drift.DriftDetector("", []), drift.DriftDetector("", []), 0
    for n, is_wrong in enumerate(errors):
        if n % 77 == 0:
            resumed = drift.DriftDetector(*resumed.state())
        alarms += (alarm := steady.observe([is_wrong], [""]))
        assert resumed.observe([is_wrong], [""]) == alarm
    assert alarms >= 2
