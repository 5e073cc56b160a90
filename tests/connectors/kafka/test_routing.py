"""Keys, headers, and a topic for each class."""

import json
import re

import pytest

from streamborn.plugins import Message, Sink, StreambornError
from streamborn.plugins.registry import resolve
from streamborn_connectors.kafka.sink.messages import lines_of
from tests.connectors.kafka.support import opened
from tests.support import eventually
from tests.teachers import teacher_server
from tests.teaching.support import MODEL, feed, truth


def topics_of(record, template, **others):
    sink = resolve(
        Sink, {"type": "kafka", "bootstrap_servers": "localhost", "topic": template} | others
    )
    return [line.topic for line in lines_of(Message(record, "origin"), sink)]


@pytest.mark.parametrize("template", ["{label}", "tickets.{label}.v1"])
@pytest.mark.parametrize("label", ["..", ".", "a/b c", "请", "x" * 300, "{label}", "a\n", None])
def test_no_label_makes_an_illegal_name(template, label):
    [topic] = topics_of({"label": label}, template)
    assert re.fullmatch(r"[a-zA-Z0-9._-]{1,249}", topic)
    assert topic not in (".", "..")


def test_each_of_several_labels_has_its_topic():
    record, shared = {"labels": ["a b", "c", "d", "e"]}, {"d": "both", "e": "both"}
    assert topics_of(record, "t.{label}", topics=shared) == ["t.a_b", "t.c", "both"]
    assert topics_of({"labels": [], "reason": "unsure"}, "t.{label}") == ["t.unanswered"]
    assert topics_of({"labels": []}, "t.{label}") == ["t._none_"]


@pytest.mark.parametrize(
    ("first", "second", "spelled"),
    [("退款", "账单", "__"), ("a b", "a_b", "a_b"), (None, "unanswered", "unanswered")],
)
def test_two_classes_share_no_topic_unawares_also_after_a_restart(apache, first, second, spelled):
    def write(label, position, **others):
        with opened(Sink, apache.settings(f"{own}.{{label}}", **others), position) as writer:
            writer.write([Message({"id": 1, "label": label}, "origin")])
            return writer.flush()

    own = apache.topic()
    apache.create(f"{own}.{spelled}")
    position = write(first, None)
    with pytest.raises(StreambornError, match=f"{second}' would share the topic"):
        write(second, position)
    write(second, position, topics={second: own})
    assert [line["label"] for line in apache.records(f"{own}.{spelled}")] == [first]
    assert [line["label"] for line in apache.records(own)] == [second]


def test_fields_come_from_the_key_and_headers_which_the_output_keeps(broker, daemon):
    source, sink, headers = broker.topic(), broker.topic(), [("x.queue", b"bug"), ("n", b"\xff")]
    broker.send(source, [{"text": "app froze"}] * 2, key=b"T-\xff", headers=headers)
    daemon(
        source=broker.settings(source),
        sink=broker.settings(sink, keep_key=True, keep_headers=True),
        fields={"id": "kafka.key", "label": "kafka.headers.x.queue", "keep": ["kafka.offset"]},
    ).has_read(2).stop()
    last = broker.messages(sink)[-1]
    assert (last.key(), last.headers()) == (b"T-\xff", headers)
    line = {"id": "T-\\xff", "label": "bug", "probability": 1.0, "kafka.offset": 1}
    assert json.loads(last.value()) == line


def test_a_job_waits_for_a_missing_topic_and_says_so(apache, daemon):
    source = apache.topic()
    apache.create(f"{source}.unanswered")
    apache.send(source, [{"text": "app froze", "label": "bug report"}] * 3)
    running = daemon(source=apache.settings(source), sink=apache.settings(f"{source}.{{label}}"))
    running.until(lambda: f"no topic '{source}.bug_report'" in running.get("/readyz")[1])
    assert "set fallback_topic" in running.log()
    apache.create(f"{source}.bug_report")
    eventually(lambda: len(apache.records(f"{source}.bug_report")) == 2)
    running.ready().stop()
    assert len(apache.records(f"{source}.unanswered")) == 1


def test_no_label_feeds_a_job_its_own_lines(apache, daemon):
    source, others = apache.topic(), apache.topic()
    apache.send(source, [{"text": "a", "label": source}, {"text": "a"}])
    sink = apache.settings("{label}", fallback_topic=others)
    daemon(source=apache.settings(source), sink=sink).has_read(2).stop()
    assert [each["label"] for each in apache.records(others)] == [None, source]


def test_a_teacher_routes_a_topic_from_the_names_of_its_classes(broker, daemon):
    source, answers, rows = broker.topic(), broker.topic(), feed(300)
    broker.send(source, rows)
    with teacher_server(truth) as server:
        tables = {"source": broker.settings(source), "sink": broker.settings(answers)}
        running = daemon(**tables, model=MODEL, teacher=server.table("openai")).has_read(300)
        metrics = running.metrics()
        running.stop()
    lines = broker.records(answers)
    assert {e["id"]: e["label"] for e in lines} == {e["id"]: truth(e["text"]) for e in rows}
    assert metrics["teacher_asked_share"] == len(server.calls) / 300 < 0.6
    assert metrics["teacher_tokens_total"] == 30 * len([each for each in lines if "by" in each])
