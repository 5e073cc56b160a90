"""Documents with any number of labels."""

import csv
import json
import pickle
import random
from pathlib import Path

import pandas as pd
import pytest
from river import base, evaluate, metrics

from streamborn import HybridBornClassifier, SemanticBornClassifier, load
from tests.command_line import cli
from tests.retrain.support import retrain, write_job
from tests.runtime.support import file, label, run
from tests.support import append, describe, digest, parse, read, trained

pytestmark = pytest.mark.usefixtures("here")
SEVERAL = {"model": {"multi_label": True}}


def tagged(n, topics=12):
    """Topics keep arriving, past the width of a row."""
    rng, rows = random.Random(0), []
    for id_ in range(n):
        own = sorted(
            {f"t{rng.randrange(2 + topics * id_ // n)}" for _ in range(rng.randrange(1, 4))}
        )
        words = [f"{k}w{rng.randrange(4)}" for k in own * 3] + [f"w{rng.randrange(50)}"] * 2
        rows.append({"id": id_, "text": " ".join(words), "labels": own})
    return rows


ROWS = tagged(400)
TEXTS, LABELS = [row["text"] for row in ROWS], [row["labels"] for row in ROWS]


@pytest.mark.parametrize("estimator", [HybridBornClassifier, SemanticBornClassifier])
def test_it_is_one_of_rivers_multi_label_classifiers(estimator):
    model, metric = estimator(multi_label=True, half_life=900), metrics.multioutput.MicroAverage
    assert isinstance(model, base.MultiLabelClassifier)
    assert not isinstance(estimator(), base.MultiLabelClassifier)
    truths = [{f"t{k}": f"t{k}" in own for k in range(14)} for own in LABELS]
    score = evaluate.progressive_val_score(
        zip(TEXTS, truths, strict=True), model, metric(metrics.F1())
    )
    assert score.get() > 0.8
    assert digest(model) == digest(trained(model.clone(), TEXTS, LABELS))
    assert digest(model) == digest(trained(model.clone(), TEXTS, pd.DataFrame(truths)))

    text = "t1w0 t1w1 t1w2 t3w0 t3w1 t3w2"
    answer = pickle.loads(pickle.dumps(model)).predict_one(text)
    assert sorted(filter(answer.get, answer)) == ["t1", "t3"]
    assert (
        model.predict_proba_one(text)["t3"][True] > 0.5 > model.predict_proba_one(text)["t2"][True]
    )


def test_a_document_is_counted_for_each_label_and_forgotten_for_each():
    model = trained(HybridBornClassifier(multi_label=True), TEXTS, LABELS)
    before = describe(model)
    assert before.classes["t1"] == sum("t1" in each for each in LABELS)
    model.learn_one("zorblat t1w0", ["t1", "new", "newer"])
    model.forget_one("zorblat t1w0", {"t1", "new", "newer"})
    assert describe(model)[:3] == before[:3]


def test_a_job_answers_lists_and_resumes_to_the_same_bytes():
    run(ROWS[:150], **SEVERAL)
    assert run(ROWS[150:], **SEVERAL).right > 150
    lines, resumed = read("out.jsonl"), Path("out.jsonl").read_bytes()
    assert lines[0] == {"id": 0, "labels": [], "probability": None, "reason": "untrained"}
    assert sorted(lines[-1]["labels"]) == LABELS[-1]
    run(state={"path": "other"}, sink=file("other.jsonl"), **SEVERAL)
    assert Path("other.jsonl").read_bytes() == resumed
    assert digest(load("state")) == digest(
        trained(HybridBornClassifier(multi_label=True), TEXTS, LABELS)
    )


def test_late_sets_replace_earlier_ones_and_an_unsure_line_comes_back_through_a_table():
    tables = SEVERAL | {"answers": {"min_probability": 0.999}, "unsure": file("unsure.csv")}
    run(
        [*ROWS[:50], ROWS[50] | {"labels": None}],
        [label(0, ["x", "y"]), label(1, LABELS[1][::-1])],
        **tables,
    )
    with Path("unsure.csv").open(newline="") as table:
        *_, line = csv.DictReader(table)
    assert (line["id"], line["labels"]) == ("50", "[]")
    assert run([], [line | {"labels": '["x", "z"]'}, label(0, ["x"])], **tables).corrected == 1
    classes = describe(load("state")).classes
    assert (classes["x"], classes["z"], "y" in classes) == (2, 1, False)


def test_the_commands_take_cells_and_show_each_label():
    with Path("in.csv").open("w", newline="") as table:
        csv.writer(table).writerows(
            [["text", "tags"], *zip(TEXTS, map("|".join, LABELS), strict=True)]
        )
    assert '# label_separator = "|"' in (cli("init", "in.csv"), Path("job.toml").read_text())[1]
    flags = ["in.csv", "--label", "tags"]
    assert "set --label-separator" in cli("evaluate", *flags, "--multi-label").stderr
    flags += ["--label-separator", "|"]
    [result] = json.loads(cli("evaluate", *flags, "--json", "--report", "report.html").stdout)
    assert min(result["micro_f1"], result["macro_f1"], result["classes"]["t1"]["f1"]) > 0.7
    assert "Micro F1" in Path("report.html").read_text()
    assert "gives one label" in cli("evaluate", *flags, "--type", "hybrid,born", code=2).stderr
    assert "gives one label" in cli("learn", *flags, "--type", "born", "-m", "model", code=2).stderr
    cli("learn", *flags, "-m", "model")
    assert len(parse(cli("predict", "in.csv", "-m", "model", "--top", 2).stdout)[0]["top"]) == 2
    assert "Forgot 400" in cli("forget", "in.csv", "-m", "model").stderr


def test_a_retraining_is_gated_by_whole_sets():
    append("validation.jsonl", ROWS[300:])
    write_job(retrain={"validation": "validation.jsonl"}, **SEVERAL)
    assert 0.3 < retrain(a=ROWS[:300]).verdict.candidate.accuracy() < 1
