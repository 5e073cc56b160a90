"""Groups of unknown documents, from a file, a job and Python."""

import numpy as np
import pandas as pd
import pytest

import streamborn
from streamborn import HybridBornClassifier, SemanticBornClassifier, SphereLogisticRegression
from streamborn.evaluation import topics as module
from tests.command_line import cli
from tests.runtime.support import run
from tests.serve.support import service
from tests.subjects import about
from tests.support import append, clouds, digest, parse, trained

pytestmark = pytest.mark.usefixtures("here")
LESSONS = about(500)
MIXED = about(100, seed=1) + about(60, 2, subjects=[7]) + about(40, 3, subjects=[8])
FEED = [{"id": each["id"], "text": each["text"]} for each in MIXED]


def model():
    texts, labels = ([each[key] for each in LESSONS] for key in ("text", "label"))
    return trained(HybridBornClassifier(), texts, labels)


def subjects_of(groups):
    """Also check that each group and its best word belong to one subject."""
    labels = {each["id"]: each["label"] for each in MIXED}
    found = []
    for group in groups:
        [subject] = {labels[each] for each in group["ids"]}
        assert group["size"] == len(group["ids"])
        assert group["words"][0].startswith(f"s{subject[-1]}x")
        found.append(subject)
    return set(found)


def test_a_file_a_job_and_a_frame_give_the_same_groups():
    run(LESSONS + FEED, model={"type": "hybrid"})
    append("feed.jsonl", FEED)
    of_file = parse(cli("topics", "feed.jsonl", "-m", "state").stdout)
    assert subjects_of(of_file[:3]) == {"subject7", "subject8"}
    assert parse(cli("topics", "job.toml").stdout) == of_file
    assert parse(cli("topics", "state", "--limit", 1).stdout) == of_file[:1]

    before = digest(own := model())
    frame = streamborn.topics(own, pd.DataFrame(FEED).set_index("id")["text"])
    assert frame.to_dict("records") == of_file
    assert digest(own) == before
    wrapped = streamborn.topics(streamborn.ThresholdClassifier(own), (e["text"] for e in FEED))
    assert [each["words"] for each in wrapped] == [each["words"] for each in of_file]


def test_a_running_job_shows_what_it_was_just_asked_until_that_is_labelled():
    with service(model={"type": "hybrid"}) as client:
        client.call("labels", LESSONS)
        client.call("predict", FEED)
        groups = parse(cli("topics", "state").stdout)
        assert subjects_of(groups[:3]) == {"subject7", "subject8"}
        client.call("labels", [{"id": each, "label": "new"} for each in groups[0]["ids"]])
        left = {id_ for each in parse(cli("topics", "state").stdout) for id_ in each["ids"]}
    assert left
    assert not left & set(groups[0]["ids"])


def test_vectors_are_grouped_by_their_distance():
    vectors, labels = clouds(1200, classes=6, length=32)
    labels = np.array(labels)
    known = np.flatnonzero(labels[:800] < "class 4")
    own = trained(SemanticBornClassifier(encoder="given"), vectors[known], labels[known].tolist())
    groups = streamborn.topics(own, vectors[800:])
    found = {frozenset(labels[800:][each["ids"]]) for each in groups[:4]}
    assert found == {frozenset({"class 4"}), frozenset({"class 5"})}


def test_too_many_documents_are_sampled(monkeypatch):
    monkeypatch.setattr(module, "MOST_DOCUMENTS", 50)
    streamborn.save(model(), "model")
    append("feed.jsonl", FEED)
    done = cli("topics", "feed.jsonl", "-m", "model")
    assert "in a sample of 50 of the" in done.stderr
    assert sum(each["size"] for each in parse(done.stdout)) <= 50
    assert {each["words"][0][:2] for each in parse(done.stdout)} >= {"s7", "s8"}


@pytest.mark.parametrize(
    ("texts", "why"),
    [
        ([], "no document to look at"),
        ([LESSONS[0]["text"]], "0 of the 1 documents are unknown"),
        (["zebra crossing", "quantum leap"], "no two of the 2 unknown documents are alike"),
    ],
)
def test_it_says_why_there_is_no_group(texts, why):
    with pytest.raises(ValueError, match=why):
        streamborn.topics(model(), texts)
    streamborn.save(model(), "model")
    append("feed.jsonl", [{"text": each} for each in texts])
    done = cli("topics", "feed.jsonl", "-m", "model")
    assert why in done.stderr
    assert not done.stdout


def test_a_model_that_cannot_judge_says_so():
    with pytest.raises(ValueError, match="too few labels"):
        streamborn.topics(trained(HybridBornClassifier(), ["a", "b"], ["x", "y"]), ["c"])
    with pytest.raises(ValueError, match="cannot tell unknown texts"):
        streamborn.topics(SphereLogisticRegression(), ["c"])
    assert "INPUT... -m MODEL" in cli("topics", "feed.jsonl", code=2).stderr
