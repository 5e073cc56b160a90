"""`learn` and `merge` never count a document twice."""

import shutil
from pathlib import Path

import pytest

from streamborn import BornClassifier, HybridBornClassifier, load, save
from tests.command_line import cli
from tests.retrain.support import digest_of
from tests.support import append, as_lines, describe, digest, records, stream, trained

pytestmark = pytest.mark.usefixtures("here")


def learn(*inputs, model="m", code=0):
    return cli("learn", *inputs, "-m", model, "--type", "born", code=code).stderr


def test_learn_takes_only_the_new_rows_unless_told_again():
    append("a.jsonl", (rows := records(60))[:20])
    learn("a.jsonl", "a.jsonl")
    before = Path("m").read_bytes()
    assert "Nothing new" in learn("a.jsonl")
    assert Path("m").read_bytes() == before

    append("a.jsonl", rows[20:40])
    append("b.jsonl", rows[40:])
    shutil.move("a.jsonl", "renamed.jsonl")
    assert "up to line 20" in learn("b.jsonl", "renamed.jsonl")
    assert digest(load("m")) == digest_of(rows)
    learn("b.jsonl", "--again")
    assert digest(load("m")) == digest_of(rows + rows[40:])
    assert "Nothing new" in learn("*.jsonl")


def test_learn_reports_a_rewritten_file():
    append("a.jsonl", records(5))
    learn("a.jsonl")
    Path("a.jsonl").write_text(as_lines(records(7, 1)))
    assert "--again" in learn("a.jsonl", code=1)
    learn("a.jsonl", "--again")
    assert "Nothing new" in learn("a.jsonl")
    assert describe(load("m")).documents == 12


def test_merging_is_exact_and_the_sum_remembers_its_sources():
    rows = records(300)
    for n in range(3):
        append(f"{n}.jsonl", rows[100 * n : 100 * (n + 1)])
        learn(f"{n}.jsonl", model=n)
    cli("merge", 0, 1, 2, "-o", "m")
    assert digest(load("m")) == digest_of(rows)
    assert "Nothing new" in learn("*.jsonl")
    assert "1.jsonl" in cli("merge", "m", 1, "-o", "twice", code=2).stderr
    assert "twice" in cli("merge", 1, "./1", "-o", "twice", code=2).stderr
    assert not Path("twice").exists()


@pytest.mark.parametrize("first", [2, 100])
def test_a_file_that_has_grown_overlaps_its_beginning(first):
    append("a.jsonl", (rows := records(200))[:first])
    learn("a.jsonl", model="short")
    append("b.jsonl", rows)
    learn("b.jsonl", model="long")
    assert "overlap" in cli("merge", "long", "short", "-o", "m", code=2).stderr


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        (HybridBornClassifier, "'hybrid'"),
        (lambda: BornClassifier(a=1), "a is 0.5 and 1.0"),
        (lambda: BornClassifier(half_life=50), "half-life"),
        (lambda: BornClassifier(max_features=40), "evicted"),
    ],
    ids=["type", "settings", "decay", "eviction"],
)
def test_merge_refuses_with_the_reason(other, reason):
    save(trained(BornClassifier(), *stream(50)), "one")
    save(trained(other(), *stream(50, 1)), "other")
    assert reason in cli("merge", "one", "other", "-o", "m", code=2).stderr


def test_merge_replaces_no_file_but_a_model():
    save(BornClassifier(), "m")
    append("data.jsonl", records(1))
    assert "not a model" in cli("merge", "m", "-o", "data.jsonl", code=1).stderr
