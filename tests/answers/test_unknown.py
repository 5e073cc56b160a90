"""Texts that belong to no class: their probabilities, and the answer `unknown`."""

import logging
import pickle
import random
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

from streamborn import (
    BornClassifier,
    HybridBornClassifier,
    SemanticBornClassifier,
    ThresholdClassifier,
    load,
    save,
)
from streamborn.answers.novelty import NoveltyWatch
from tests.command_line import cli
from tests.runtime.support import file, run
from tests.serve.support import kill_and_restore, service
from tests.subjects import about, strange
from tests.support import ROOT, append, clouds, parse, read, trained

pytestmark = pytest.mark.usefixtures("here")
HYBRID = {"type": "hybrid"}
LESSONS = about(600)


def taught(model, rows=LESSONS):
    return trained(model, [each["text"] for each in rows], [each["label"] for each in rows])


def texts(rows):
    return [each["text"] for each in rows]


def questions(rows):
    return [{"id": each["id"], "text": each["text"]} for each in rows]


def share_unknown(lines):
    return np.mean([each.get("reason") == "unknown" for each in lines])


def test_messages_of_another_corpus_are_caught_and_not_answered_with_confidence(real):
    train, (own, _) = (real.read(path) for path in real.files("banking77"))
    foreign = real.read(*real.files("sms"))[0][:1500]
    model = trained(HybridBornClassifier(), *train)
    assert 0.03 <= np.mean(np.less_equal(model.familiarity_many(own), 0.05)) <= 0.07
    assert np.mean(np.less_equal(model.familiarity_many(foreign), 0.05)) >= 0.95
    assert np.mean([max(model.predict_proba_one(x).values()) > 0.9 for x in foreign]) <= 0.02


def test_a_ceiling_keeps_the_best_class_and_leaves_familiar_texts_alone():
    model = taught(HybridBornClassifier())
    naive = pickle.loads(pickle.dumps(model))
    naive._learner.familiarity.clear()
    lowered = 0
    for text in texts(strange(40) + about(40, seed=1)):
        honest, bold = model.predict_proba_one(text), naive.predict_proba_one(text)
        assert sum(honest.values()) == pytest.approx(1)
        assert sorted(honest, key=honest.get) == sorted(bold, key=bold.get)
        assert honest == bold or model.familiarity_one(text) < 0.1
        lowered += max(honest.values()) < max(bold.values()) - 0.1
    assert lowered >= 30


@pytest.mark.parametrize("type_", [BornClassifier, HybridBornClassifier])
def test_the_evidence_is_the_same_however_it_was_learned_or_stored(type_):
    at_once, singly = taught(type_()), type_()
    for each in LESSONS:
        singly.learn_one(each["text"], each["label"])
    save(at_once, "model")
    asked = texts(about(30, seed=1) + strange(5))
    expected = at_once.familiarity_many(asked)
    assert len(set(expected)) > 20
    for model in (singly, load("model"), pickle.loads(pickle.dumps(at_once))):
        assert list(map(model.familiarity_one, asked)) == expected


def test_a_second_pass_does_not_make_new_texts_look_unknown():
    model = taught(taught(taught(HybridBornClassifier())))
    assert np.mean(np.less_equal(model.familiarity_many(texts(about(400, seed=1))), 0.05)) < 0.1


def test_vectors_far_from_every_class_are_unknown():
    vectors, labels = clouds(900, classes=5, length=32)
    is_known = np.not_equal(labels, "class 4")
    model = SemanticBornClassifier(encoder="given")
    model.learn_many(vectors[:600][is_known[:600]], np.array(labels)[:600][is_known[:600]].tolist())
    is_unknown = np.less_equal(model.familiarity_many(vectors[600:]), 0.05)
    assert is_unknown[~is_known[600:]].all()
    assert 0 < is_unknown[is_known[600:]].mean() < 0.12


@pytest.mark.parametrize("flags", [["--type", "born"], [], ["--multi-label"]], ids=str)
def test_a_model_file_tells_unknown_texts_at_once_if_it_is_asked_to(flags):
    append("in.jsonl", LESSONS)
    append("asked.jsonl", questions(strange(50) + about(400, seed=1)))
    cli("learn", "in.jsonl", "-m", "model", *flags)
    assert not share_unknown(parse(cli("predict", "asked.jsonl", "-m", "model").stdout))
    lines = parse(cli("predict", "asked.jsonl", "-m", "model", "--unknown", 0.05).stdout)
    assert share_unknown(lines[:50]) > 0.9
    assert 0.01 < share_unknown(lines[50:]) < 0.1
    assert all(
        each["guess"] and not (each.get("label") or each.get("labels")) for each in lines[:5]
    )

    careful = ThresholdClassifier(load("model"), unknown=0.05)
    reasons = [careful.reason_one(each["text"]) for each in read("asked.jsonl")]
    assert reasons == [each.get("reason") for each in lines]


@pytest.mark.parametrize(
    ("tables", "is_on"),
    [
        ({}, False),
        ({"answers": {"min_probability": 0.1}}, True),
        ({"answers": {"min_probability": 0.1, "unknown": 0}}, False),
        ({"unsure": file("unsure.jsonl"), "answers": {"audit": 0.1}}, True),
    ],
)
def test_it_is_on_wherever_a_job_holds_answers_back(tables, is_on):
    run(LESSONS + strange(50), model=HYBRID, **tables)
    assert (share_unknown(read("out.jsonl")[-50:]) > 0.9) == is_on
    if "unsure" in tables:
        assert share_unknown(read("unsure.jsonl")[-50:]) > 0.9


def test_a_target_recall_outranks_it():
    answers = {"unknown": 0.05, "classes": {"subject0": {"target_recall": 0.9}}}
    run(LESSONS + strange(50), model=HYBRID, answers=answers)
    lines = read("out.jsonl")[-50:]
    assert {each["label"] for each in lines} <= {None, "subject0"}
    assert share_unknown(lines)


def test_with_too_few_labels_nothing_is_unknown_and_the_job_says_so_once(caplog):
    state = {"path": "state", "checkpoint_documents": 10}
    stats = run(about(80) + strange(20), model=HYBRID, answers={"unknown": 0.5}, state=state)
    assert not stats.unknown
    assert caplog.text.count("No text is called unknown yet") == 1


def test_a_model_of_the_last_release_answers_as_before_until_it_has_evidence():
    model = load(ROOT / "tests/fixtures/format-2/hybrid.safetensors")
    assert model.familiarity_one("w1") is None
    assert taught(model).familiarity_one(strange(1)[0]["text"]) < 0.05


def test_a_type_that_cannot_tell_refuses_the_setting_but_not_the_default():
    append("in.jsonl", LESSONS[:20])
    evaluate = ["evaluate", "in.jsonl", "--type", "naive-bayes"]
    cli(*evaluate, "--min-probability", 0.5)
    assert "cannot tell unknown texts" in cli(*evaluate, "--unknown", 0.05, code=2).stderr


def test_a_rising_share_draws_one_warning_each_time(caplog):
    watch, rng = NoveltyWatch(0.05), random.Random(0)
    counts = []
    for share in (0.05, 0.4, 0.05, 0.4):
        watch.observe(["unknown" if rng.random() < share else None for _ in range(4000)])
        counts.append(len(caplog.records))
    assert counts == [0, 1, 1, 2]


def test_a_service_counts_and_warns_and_knows_the_same_after_a_kill(caplog):
    tables = {"model": HYBRID, "answers": {"unknown": 0.05}}
    asked = strange(200) + questions(about(40, seed=1))
    with ExitStack() as running, caplog.at_level(logging.WARNING):
        client = running.enter_context(service(**tables))
        client.call("labels", LESSONS)
        before = client.call("predict", asked)
        assert share_unknown(before[:200]) > 0.9
        assert client.status.stats.unknown >= 180
        assert "`streamborn topics` shows" in caplog.text
        kill_and_restore(running)
    with service(**tables) as client:
        assert client.call("predict", asked) == before


def test_kills_change_no_line():
    rows = random.Random(0).sample(about(2000) + strange(100), 2100)
    tables = {"model": HYBRID, "answers": {"unknown": 0.05}}
    run(rows, sink=file("calm.jsonl"), state={"path": "calm"}, **tables)
    state = {"path": "state", "checkpoint_documents": 150}
    job = Path("job.toml").read_text().replace("calm.jsonl", "out.jsonl")
    Path("job.toml").write_text(job.replace('"calm"', '"state", checkpoint_documents = 150'))
    for step in ("25", "40"):
        command = [sys.executable, ROOT / "tests/runtime/doomed.py", "checkpoint", step]
        assert subprocess.run(command, capture_output=True).returncode < 0
    run(state=state, **tables)
    assert share_unknown(read("out.jsonl")) > 0.05
    assert Path("out.jsonl").read_bytes() == Path("calm.jsonl").read_bytes()
