"""Records as issue trackers, change feeds and labelling tools write them."""

import csv
import json
from pathlib import Path

import pandas as pd
import pytest

from streamborn import load
from tests.command_line import cli
from tests.documents.test_columns import labels_of
from tests.documents.test_parser import parse
from tests.serve.support import service
from tests.support import append, describe, digest, read, tickets

pytestmark = pytest.mark.usefixtures("here")


@pytest.mark.parametrize(
    ("record", "name"),
    [
        ({"after": '{"body": "app crashes"}'}, "after.body"),
        ({"Message": json.dumps({"Detail": '{"body": "app crashes"}'})}, "message.detail.body"),
        ({"o": {"a.b": "app crashes"}}, "o.a.b"),
        ({"o.a": {"b": "app crashes"}, "o": {"a": {}}}, "o.a.b"),
        ({"o": [{"a.b": "app crashes"}]}, "o.0.a.b"),
        ({"thread": '[{"body": "app crashes"}, {"event": "closed"}]'}, "thread.body"),
    ],
)
def test_a_name_leads_to_its_value(record, name):
    assert parse(record, text=name).text == "app crashes"


def test_a_name_leads_through_each_item_of_a_list():
    labels = [{"name": "bug"}, {"name": "urgent"}]
    assert labels_of({"labels": labels}, label="labels.name") == ("bug", "urgent")
    edges = {"edges": [{"node": each} for each in labels]}
    assert labels_of({"labels": edges}, label="labels.edges.node.name") == ("bug", "urgent")
    assert parse({"text": "a", "labels": labels[:1]}, label="labels.name").label == "bug"
    assert "--multi-label" in parse({"text": "a", "labels": labels}, label="labels.name").reason


def test_a_cell_of_a_table_may_hold_json():
    with Path("in.csv").open("w", newline="") as file:
        cells = [
            [json.dumps({"body": each["text"], "queue": each["label"]}), "c"] for each in tickets()
        ]
        csv.writer(file).writerows([["Change log"], ["after", "op"], *cells])
    cli("learn", "in.csv", "--text", "after.body", "--label", "after.queue", "-m", "model")
    assert describe(load("model")).documents == len(tickets())


@pytest.mark.parametrize("value", ["Infinity", "-Infinity", "NaN", "[1, Infinity]"])
def test_a_number_that_json_lacks_counts_as_null(value):
    append("in.jsonl", [f'{{"text": "To Infinity", "label": "a", "score": {value}}}'])
    assert [each.text for each in [parse(Path("in.jsonl").read_bytes())]] == ["To Infinity"]


def annotated(n, ticket, choices):
    result = [{"from_name": "queue", "type": "choices", "value": {"choices": choices}}]
    guess = [{"from_name": "queue", "type": "choices", "value": {"choices": ["guessed"]}}]
    return {
        "id": n,
        "annotations": [{"id": n, "result": result, "was_cancelled": False}] if n % 9 else [],
        "predictions": [{"result": guess}],
        "data": {"complaint": ticket["text"]},
        "created_at": f"2026-01-05T10:{n % 60:02}:00Z",
    }


@pytest.mark.parametrize("more", [[], ["urgent"]])
def test_init_reads_an_export_of_label_studio(more):
    rows = [annotated(n, each, [each["label"], *more]) for n, each in enumerate(tickets())]
    Path("export.json").write_text(json.dumps(rows))
    said = cli("init", "export.json").stderr
    assert 'text = "data.complaint"; label = "annotations.result.value.choices"; id = "id"' in said
    assert ("multi_label" in Path("job.toml").read_text()) == bool(more)
    cli("run", "job.toml")
    classes = describe(load("out/state")).classes
    assert classes.keys() == {each["label"] for each in tickets()} | set(more)
    assert len(read("out/predictions.jsonl")) == len(rows)


@pytest.mark.parametrize("name", ["min.json", "min.csv"])
def test_init_reads_label_studios_flat_exports(name):
    rows = []
    for n, each in enumerate(tickets()):
        several = {"choices": [each["label"], "urgent"]}
        choice = json.dumps(several) if name.endswith("csv") else several
        rows.append(
            {"id": n, "text": each["text"], "sentiment": each["label"] if n % 4 else choice}
        )
    frame = pd.DataFrame(rows)
    Path(name).write_text(frame.to_csv(index=False) if name.endswith("csv") else json.dumps(rows))
    assert 'label = "sentiment"' in cli("init", name).stderr
    assert f"{len(rows)} learned" in cli("run", "job.toml").stderr
    assert describe(load("out/state")).classes["urgent"] == len(rows) // 4


def test_init_takes_no_old_value_of_a_change_feed():
    rows = [
        {"before": {"body": "it was so"}, "after": {"body": e["text"], "queue": e["label"]}}
        for e in tickets()
    ]
    append("in.jsonl", rows)
    assert 'text = "after.body"; label = "after.queue"' in cli("init", "in.jsonl").stderr


def test_the_reviews_download_keeps_labels_that_lie_in_a_list():
    tags = [["billing", "urgent"], ["bug"], []]
    append(
        "in.jsonl",
        [{"text": f"t{n}", "labels": [{"name": k} for k in each]} for n, each in enumerate(tags)],
    )
    tables = {"fields": {"label": "labels.name"}, "model": {"multi_label": True}}
    with service(source={"type": "file", "path": "in.jsonl"}, **tables) as client:
        assert [each["labels.name"] for each in client.result()] == tags


def test_init_reads_an_export_of_an_issue_tracker():
    rows = [
        {"number": n, "body": each["text"], "labels": [{"name": each["label"], "color": "fff"}]}
        for n, each in enumerate(tickets())
    ]
    Path("issues.json").write_text(json.dumps(rows))
    assert 'label = "labels.name"' in cli("init", "issues.json").stderr
    assert "multi_label = true" in Path("job.toml").read_text()


def node(kind, *content, **attrs):
    content = [{"type": "text", "text": e} if isinstance(e, str) else e for e in content]
    return {"type": kind} | ({"content": content} if content else {"attrs": attrs})


def test_rich_text_counts_as_what_it_shows():
    greeting = node("paragraph", "Hi ", node("mention", id="5b1", text="@Ann"), node("hardBreak"))
    steps = node("bulletList", *(node("listItem", node("paragraph", e)) for e in ("open", "wait")))
    rich = node("doc", greeting, node("paragraph", "it cr", "ashes"), steps, node("rule"))
    assert parse({"text": rich}).text == "Hi @Ann\nit crashes\nopen\nwait"
    comments = [{"body": node("doc", node("paragraph", each))} for each in ("one", "two")]
    assert parse({"comments": comments}, text="comments.body").text == "one\ntwo"
    assert "holds an object" in parse({"text": {"type": "doc", "content": "hi"}}).reason


def test_an_export_of_jira_teaches_what_its_plain_texts_do():
    issues = []
    for n, each in enumerate(tickets()):
        fields = {
            "summary": f"Request {n}",
            "description": node("doc", node("paragraph", each["text"])),
            "labels": [each["label"]],
        }
        issues.append({"id": str(10_000 + n), "key": f"HELP-{n}", "fields": fields})
        append("plain.jsonl", [{"text": f"Request {n}\n{each['text']}", "labels": [each["label"]]}])
    Path("search.json").write_text(json.dumps({"isLast": True, "issues": issues}))
    assert '["fields.summary", "fields.description"]' in cli("init", "search.json").stderr
    cli("run", "job.toml")
    cli("learn", "plain.jsonl", "--multi-label", "-m", "plain")
    assert digest(load("out/state")) == digest(load("plain"))


def test_a_file_has_one_encoding_and_a_late_other_one_is_named():
    rows = "text,label\n" + "plain words,a\n" * 6000 + "Счёт,b\nОплата не прошла,b\n"
    Path("in.csv").write_bytes(rows.encode("cp1251"))
    said = cli("learn", "in.csv", "-m", "guessed").stderr
    assert said.count("--encoding") == 2
    assert describe(load("guessed")).classes == {"a": 6000}
    cli("learn", "in.csv", "--encoding", "cp1251", "-m", "told")
    assert load("told").predict_one("счёт") == "b"
