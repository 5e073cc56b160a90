"""Thresholds by class."""

import json
import random
from pathlib import Path

import pytest

from streamborn import BornClassifier, HybridBornClassifier, ThresholdClassifier
from streamborn.answers.policy import AnswerPolicy
from streamborn.documents.answers import Answers
from streamborn.plugins import Prediction
from tests.command_line import cli
from tests.runtime.support import file, label, run
from tests.support import append, parse, read, records

pytestmark = pytest.mark.usefixtures("here")
ROWS = records(1500)
TARGETS = {"class 1": {"target_recall": 0.9}, "class 2": {"target_precision": 0.9}}


def test_a_resumed_job_and_python_answer_as_a_calm_job_does():
    tables = {"model": {}, "answers": {"classes": TARGETS, "min_probability": 0.5}}
    run(ROWS[:777], **tables)
    run(ROWS[777:], **tables)
    run(state={"path": "calm"}, sink=file("calm.jsonl"), **tables)
    assert Path("out.jsonl").read_bytes() == Path("calm.jsonl").read_bytes()

    model, answers = ThresholdClassifier(HybridBornClassifier(), 0.5, classes=TARGETS), []
    for row in ROWS:
        answers.append(model.predict_one(row["text"]))
        model.learn_one(row["text"], row["label"])
    lines = read("out.jsonl")
    assert answers == [line["label"] for line in lines]
    assert any(line["label"] == "class 1" and line["probability"] < 0.3 for line in lines)
    assert all(line["probability"] >= 0.5 for line in lines if line["label"] == "class 0")


def test_late_labels_are_judged_by_the_probabilities_of_their_time():
    tables = {"model": {}, "answers": {"classes": {"class 0": {"target_recall": 0.98}}}}
    mixed = random.Random(0).sample(ROWS, len(ROWS))
    for start in range(0, 1500, 150):
        rows, earlier = mixed[start : start + 150], mixed[max(start - 150, 0) : start]
        run(
            [row | {"label": None} for row in rows],
            [label(r["id"], r["label"]) for r in earlier],
            **tables,
        )
    pairs = list(zip(mixed, read("out.jsonl"), strict=True))[750:]
    caught = [line["label"] == "class 0" for row, line in pairs if row["label"] == "class 0"]
    assert sum(caught) / len(caught) >= 0.96


def test_predict_takes_a_target_that_learn_was_not_told_of():
    append("in.jsonl", ROWS[:1200])
    append("new.jsonl", [{"text": row["text"]} for row in ROWS[1200:]])
    cli("learn", "in.jsonl", "-m", "model")

    def answered(*flags):
        lines = parse(cli("predict", "new.jsonl", "-m", "model", *flags).stdout)
        return [line["label"] for line in lines].count("class 1")

    fewer, more = ["--target-precision", "class 1=0.95"], ["--target-recall", "class 1=0.97"]
    assert 0 < answered(*fewer) < answered() < answered(*more)


@pytest.mark.parametrize(
    ("flags", "report"),
    [
        (["--target-recall", "clas 1=0.9"], "which is no class: did you mean 'class 1'"),
        (
            ["--target-recall", "class 1=0.99", "--target-precision", "class 1=0.9"],
            "conflicts with its",
        ),
        (["--target-recall", "class 1=0.99", "--min-probability", "0.8"], "with min_probability"),
        (["--target-recall", "class 1=0.999", "--target-recall", "class 2=0.999"], "cannot be met"),
        (["--target-precision", "class 4=0.9999"], "needs more labels"),
    ],
)
def test_targets_that_conflict_or_are_out_of_reach_are_reported(flags, report):
    append("in.jsonl", ROWS)
    assert report in cli("evaluate", "in.jsonl", *flags).stderr


def test_a_precision_that_no_threshold_reaches_is_reported_once(caplog):
    policy = AnswerPolicy(
        Answers(classes={"a": {"target_precision": 0.9}}), BornClassifier()._learner
    )
    guess = Prediction("a", 0.6, None, {"a": 0.6, "b": 0.4})
    assert policy.decide([guess] * 100, ["a", "b"] * 50)[-1].reason == "unsure"
    for _ in range(2):
        policy.warn(["a", "b"])
    assert caplog.text.count("The target precision of 'a' cannot be met") == 1


@pytest.mark.parametrize("flag", ["0.9", "a=98", "a=x"])
def test_a_wrong_target_is_refused(flag):
    assert "--target-recall" in cli("evaluate", "-", "--target-recall", flag, code=2).stderr


@pytest.mark.parametrize(
    ("corpus", "kind", "targets"),
    [
        ("sms", "recall", {"spam": 0.98}),
        ("sms", "precision", {"spam": 0.99}),
        ("r52", "recall", {"earn": 0.99, "acq": 0.95, "crude": 0.9}),
        ("r52", "precision", {"earn": 0.99, "acq": 0.98}),
    ],
)
def test_real_streams_end_near_their_targets(real, corpus, kind, targets):
    flags = [f"--target-{kind}={name}={share}" for name, share in targets.items()]
    [result] = json.loads(cli("evaluate", *real.files(corpus), *flags, "--json").stdout)
    assert {name: result["classes"][name][kind] for name in targets} == pytest.approx(
        targets, abs=0.015
    )
