"""Keys, headers, and a topic for each class."""

import json
import re

import pytest

from streamborn_connectors.kafka.sink.messages import topics_of
from tests.support import eventually


@pytest.mark.parametrize("template", ["{label}", "tickets.{label}.v1"])
@pytest.mark.parametrize("label", ["..", ".", "a/b c", "请", "x" * 300, "{label}", "a\n", None])
def test_no_label_makes_an_illegal_name(template, label):
    [topic] = topics_of({"label": label}, template)
    assert re.fullmatch(r"[a-zA-Z0-9._-]{1,249}", topic)
    assert topic not in (".", "..")


def test_each_of_several_labels_has_its_topic():
    assert [*topics_of({"labels": ["a b", "c", "a/b"]}, "t.{label}")] == ["t.a_b", "t.c"]
    assert [*topics_of({"labels": []}, "t.{label}")] == ["t.unanswered"]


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
