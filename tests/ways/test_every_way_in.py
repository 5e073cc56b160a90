"""One story gives the same answers and the same model, by whichever way it comes in."""

import json
import random
import shutil
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path

import pytest

import streamborn
from tests.command_line import cli
from tests.runtime.support import file
from tests.serve.support import kill_and_restore, service
from tests.support import append, eventually, parse, read, toml
from tests.ways.story import CLASSES, Story

pytestmark = pytest.mark.usefixtures("here")

QUICK = range(10)
SEEDS = [*QUICK, *(pytest.param(n, marks=pytest.mark.exhaustive) for n in range(10, 60))]


@pytest.fixture(params=SEEDS)
def story(request):
    return Story(request.param)


def digest_at(path):
    return json.loads(cli("inspect", path, "--json").stdout)["digest"]


def digest_of(model):
    streamborn.save(model, "reference")
    return digest_at("reference")


def tables_of(story):
    model = {"type": story.type, **story.options}
    return {"model": model, "fields": story.fields, "answers": {"top": 99}}


def check_answers(lines, events):
    documents = [each for each in events if each.kind == "document"]
    assert [line["id"] for line in lines] == [each.id for each in documents]
    for line, document in zip(lines, documents, strict=True):
        if "reason" not in line:
            top = {each["label"]: each["probability"] for each in line["top"]}
            assert top == pytest.approx(document.answer, abs=1e-5), document.id
    assert sum("reason" not in line for line in lines) > len(lines) / 2


def give_command(event):
    if event.kind == "forget":
        cli("forget", "--id", event.id, "state")
        return
    old, new = event.names
    names = {"rename": [old, new], "merge": [old, "--into", new], "retire": [old]}[event.kind]
    cli("classes", event.kind, *names, "-m", "state")


def in_batches(story):
    """Put some neighbours of one kind together, since no result may depend on that."""
    rng = random.Random(0)
    for kind, run in groupby(story.events, lambda each: each.kind):
        events = list(run)
        while events:
            size = rng.randint(1, len(events)) if kind in ("document", "label", "undo") else 1
            yield kind, events[:size]
            del events[:size]


def play_on_a_service(story, send_documents, **tables):
    with ExitStack() as running:
        client = running.enter_context(service(**tables_of(story), **tables))
        for kind, events in in_batches(story):
            if kind == "document":
                send_documents(client, events)
            elif kind == "label":
                receipts = client.call("labels", [each.record for each in events])
                assert [each.get("status") for each in receipts] == [each.status for each in events]
            elif kind == "undo":
                client.call("review/undo", [{"id": each.id} for each in events])
            elif kind == "kill":
                kill_and_restore(running)
                client = running.enter_context(service(**tables_of(story), **tables))
            else:
                give_command(events[0])
        if story.type != "semantic":  # the page tries a bare text, which has no vector
            text = story.opening[0].record["text"]
            shown = client.call("review/try", {"text": text})["suggestions"]
            expected = story.answer({"text": text})
            for each in shown:
                assert each["probability"] == pytest.approx(expected[each["label"]], abs=1e-5)
    assert digest_at("state") == digest_of(story.model)


def test_over_http(story):
    """A labelled document is a question, and then a label that brings its text again or not."""
    lines, rng = [], random.Random(0)

    def send_documents(client, events):
        for event in events:
            lines.append(client.call("predict", event.record))
            if "label" in event.record:
                bare = {"id": event.id, "label": event.record["label"]}
                client.call("labels", rng.choice([event.record, bare]))

    play_on_a_service(story, send_documents)
    check_answers(lines, story.events)


def test_from_a_followed_file_and_over_http(story):
    def send_documents(client, events):
        append("in.jsonl", [each.record for each in events])
        eventually(lambda: events[-1].id in Path("out.jsonl").read_text())

    append("in.jsonl", [])
    source = file("in.jsonl", follow=True)
    play_on_a_service(story, send_documents, source=source, sink=file("out.jsonl"))
    check_answers(read("out.jsonl"), story.events)


@pytest.mark.parametrize("command", ["run", "retrain"])
def test_from_two_files(story, command):
    story = Story(story.seed, has_undos=False)  # which no file can hold
    sources = {"source": file("in.jsonl"), "labels": file("labels.jsonl")}
    sinks = {"sink": file("out.jsonl"), "rejects": file("rejects.jsonl")}
    state = {"path": "state"}
    Path("job.toml").write_text(toml(**tables_of(story), **sources, **sinks, state=state))
    append("labels.jsonl", [])
    for kind, events in in_batches(story):
        if kind in ("document", "label"):
            append("in.jsonl" if kind == "document" else "labels.jsonl", [e.record for e in events])
        if kind == "label" and not any(each.status for each in events):
            continue  # a night with nothing but rejects would fail
        if kind in ("document", "label"):
            cli(command, "job.toml")
        elif kind != "kill":
            give_command(events[0])
    assert digest_at("state") == digest_of(story.model)
    if command == "run":
        check_answers(read("out.jsonl"), story.events)


def test_through_the_commands_that_read_a_file_once(story):
    """These take only documents, so they get the story's opening."""
    records = [each.record for each in story.opening]
    labelled = [each for each in story.opening if "label" in each.record]
    append("in.jsonl", records)
    flags = ["--type", story.type]
    flags += [f"--set={key}={json.dumps(value)}" for key, value in story.options.items()]
    flags += ["--category", "plan"] if "categories" in story.fields else []
    flags += ["--vector", "vector"] if "vector" in story.fields else []

    def is_right(answer, label):
        best = [max(answer, key=answer.get)] if answer else []
        if story.multi_label:
            return sorted([name for name in answer if answer[name] > 0.5] or best) == label
        return best == [label]

    accuracy = sum(is_right(each.answer, each.record["label"]) for each in labelled) / len(labelled)
    [scores] = json.loads(cli("evaluate", "in.jsonl", *flags, "--json").stdout)
    assert scores["accuracy"] == pytest.approx(accuracy)
    model = CLASSES[story.type](**story.options, **story.fields)
    [in_python] = streamborn.evaluate(model, records, [each.get("label") for each in records])
    assert in_python["accuracy"] == pytest.approx(accuracy)

    story.model = story.after_opening
    getattr(story.model, "flush", lambda: None)()
    cli("learn", "in.jsonl", "-m", "model", *flags)
    assert digest_at("model") == digest_of(story.model)
    for each in story.opening:
        each.answer = story.answer(each.record)
    check_answers(
        parse(cli("predict", "in.jsonl", "-m", "model", "--top", 99).stdout), story.opening
    )

    shutil.copy("in.jsonl", "validation.jsonl")
    tables = {"source": file("in.jsonl"), "retrain": {"validation": "validation.jsonl"}}
    tables |= {"state": {"path": "state"}, "learning": {"start_from": "model"}}
    Path("job.toml").write_text(toml(**tables))
    accuracy = sum(is_right(each.answer, each.record["label"]) for each in labelled) / len(labelled)
    assert f"validation file is {accuracy:.2%}" in cli("retrain", "job.toml").stderr
