"""Labels that are likely wrong, from a file, a job and Python."""

import random

import pandas as pd
import pytest

import streamborn
from streamborn import HybridBornClassifier
from streamborn.evaluation import suspects as module
from tests.command_line import cli
from tests.runtime.support import run
from tests.serve.support import service
from tests.subjects import about
from tests.support import append, parse

pytestmark = pytest.mark.usefixtures("here")
CLEAN = about(400)
TRUTH = {each["id"]: each["label"] for each in CLEAN[::40]}
ROWS = [
    each | {"label": "subject1" if each["label"] == "subject0" else "subject0"}
    if each["id"] in TRUTH
    else each
    for each in CLEAN
]


def suggestions(lines):
    return {each["id"]: each["suggested"] for each in lines[: len(TRUTH)]}


def test_a_tenth_of_changed_labels_is_found(real):
    texts, labels = real.read(real.files("banking77")[0])
    rng, names = random.Random(0), sorted(set(labels))
    changed = set(rng.sample(range(len(labels)), 1000))
    for d in changed:
        labels[d] = rng.choice([each for each in names if each != labels[d]])
    found = streamborn.suspects(texts, labels, limit=1000)
    assert sum(each["id"] in changed for each in found) >= 920


def test_a_file_a_job_and_a_frame_give_the_same_list():
    run(ROWS)
    of_file = parse(cli("suspects", "in.jsonl").stdout)
    assert suggestions(of_file) == TRUTH
    assert parse(cli("suspects", "job.toml").stdout) == of_file
    assert parse(cli("suspects", "state", "--limit", 3).stdout) == of_file[:3]
    table = pd.DataFrame(ROWS).set_index("id")
    assert streamborn.suspects(table[["text"]], table["label"]).to_dict("records") == of_file


def test_a_label_that_was_corrected_or_forgotten_is_no_longer_listed():
    [corrected, forgotten, *others] = TRUTH
    with service() as client:
        client.call("labels", ROWS)
        assert suggestions(parse(cli("suspects", "state").stdout)) == TRUTH
        client.call("labels", {"id": corrected, "label": TRUTH[corrected]})
        cli("forget", "--id", forgotten, "state")
        listed = {each["id"] for each in parse(cli("suspects", "state").stdout)}
    assert listed >= set(others)
    assert not listed & {corrected, forgotten}


def test_the_report_lists_them_by_id(here):
    append("in.jsonl", ROWS)
    cli("evaluate", "in.jsonl", "--report", "report.html")
    page = (here / "report.html").read_text()
    listed = page[page.index('class="suspect"') :]
    assert all(each in listed for each in TRUTH)


def test_several_labels_and_labels_that_are_not_text():
    texts = [each["text"] for each in ROWS]
    numbers = [int(each["label"][-1]) for each in ROWS]
    truth = {d: int(CLEAN[d]["label"][-1]) for d in range(0, 400, 40)}
    assert suggestions(streamborn.suspects(texts, numbers)) == truth
    several = HybridBornClassifier(multi_label=True)
    found = streamborn.suspects(texts, [[each] for each in numbers], model=several)
    assert suggestions(found) == {d: [each] for d, each in truth.items()}


def test_blocks_are_ranked_together_and_a_short_last_one_is_filled_up(monkeypatch):
    monkeypatch.setattr(module, "MOST_DOCUMENTS", 179)
    append("in.jsonl", ROWS)
    assert suggestions(parse(cli("suspects", "in.jsonl").stdout)) == TRUTH


@pytest.mark.parametrize(
    ("labels", "why"),
    [
        (["a"] * 30, "every document has the label 'a'"),
        (["a", "b"], "there are 2 labelled documents"),
        (list(map(str, range(30))), "a label of its own"),
    ],
)
def test_it_says_why_there_is_no_list(labels, why):
    texts = [each["text"] for each in ROWS[: len(labels)]]
    with pytest.raises(ValueError, match=why):
        streamborn.suspects(texts, labels)
    append("in.jsonl", [{"text": x, "label": y} for x, y in zip(texts, labels, strict=True)])
    done = cli("suspects", "in.jsonl")
    assert why in done.stderr
    assert not done.stdout
