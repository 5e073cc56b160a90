"""`exactly_once`, on one broker. `test_cluster.py` has it through faults."""

from pathlib import Path

import pytest

from tests.command_line import cli
from tests.runtime.support import file
from tests.support import records, toml


def topic(name, **others):
    return {"type": "kafka", "bootstrap_servers": "127.0.0.1:1", "topic": name, **others}


@pytest.mark.parametrize(
    ("tables", "reason"),
    [
        ({"source": file("in.jsonl")}, "[source] must be Kafka"),
        ({"sink": topic("out"), "rejects": topic("bad", exactly_once=True)}, "belongs in a Kafka"),
        ({"labels": file("labels.csv"), "rejects": topic("bad")}, "offsets of their own"),
        ({"unsure": topic("unsure"), "answers": {"audit": 1}, "http": {}}, "has no offset"),
        ({"rejects": topic("bad", tls=True)}, "the same login"),
        ({"state": {"path": "state", "replicas": True}}, "replicas"),
    ],
)
def test_a_job_for_which_it_cannot_hold_is_refused(here, tables, reason):
    job = {"source": topic("in"), "sink": topic("out", exactly_once=True)}
    Path("job.toml").write_text(toml(**job | {"state": {"path": "state"}} | tables))
    assert reason in cli("check", "job.toml", code=2).stderr


def test_it_needs_one_cluster_under_whatever_address(apache, here, request):
    sink = apache.settings(apache.topic(), exactly_once=True)
    alias = apache.settings(apache.topic(), bootstrap_servers=apache.addresses["SSL"])
    files = {"ca_file": apache.certificate, "cert_file": apache.certificate, "key_file": apache.key}
    alias["tls"] = {name: str(path) for name, path in files.items()}
    (other := request.getfixturevalue("_running_mock")).start()
    for source, code in ((alias, 0), (other.settings(other.topic()), 2)):
        Path("job.toml").write_text(toml(source=source, sink=sink, state={"path": "state"}))
        assert ("another cluster" in cli("check", "job.toml", code=code).stderr) == bool(code)


def test_a_replay_repeats_nothing_and_a_recreated_topic_loses_nothing(apache, daemon):
    source, sink, rows = apache.topic(2), apache.topic(max_message_bytes=3000), records(300)
    rejects = apache.topic(max_message_bytes=5000)
    tables = {"source": apache.settings(source, on_gap="skip"), "rejects": apache.settings(rejects)}
    tables |= {"sink": apache.settings(sink, exactly_once=True, client={"batch_size": 6000})}
    tables |= {"state": {"path": "state", "checkpoint_seconds": 3600}}
    tables |= {"unsure": apache.settings(unsure := apache.topic()), "answers": {"audit": 0.1}}
    apache.send(source, [*rows[:100], "x" * 9000])
    running = daemon(**tables)
    running.until(lambda: len(apache.records(sink)) == 100 and apache.records(rejects))
    running.kill()
    apache.send(source, rows[100:250])
    running = daemon(**tables).has_read(251)
    running.until(lambda: len(apache.records(sink)) >= 250)
    apache.delete(source)
    apache.create(source, 2)
    apache.send(source, rows[250:])
    running.has_read(301).stop()
    assert sorted(each["id"] for each in apache.records(sink)) == sorted(r["id"] for r in rows)
    audited = [each["id"] for each in apache.records(unsure)]
    assert len(audited) == len(set(audited)) > 10
    assert [each["cut"] for each in apache.records(rejects)] == [True]
