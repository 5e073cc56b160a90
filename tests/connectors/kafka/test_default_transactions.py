"""Exactly once is the default wherever it can hold, and a job starts wherever it cannot."""

from pathlib import Path

from confluent_kafka.admin import AclOperation, ResourceType

from brokers.apache import JARS, USER, ApacheBroker
from brokers.mock import MockBroker
from streamborn import load
from tests.command_line import cli
from tests.runtime.support import file
from tests.support import describe, parse, records, skip_outside_ci, toml

CANNOT = "A kill can repeat lines, since exactly_once cannot hold"


def own_broker(**properties):
    if not JARS.exists():
        skip_outside_ci("needs Apache Kafka: make kafka-jars")
    return ApacheBroker(properties=properties)


def ids(broker, topic):
    return sorted(line["id"] for line in broker.records(topic))


def test_20ng_is_classified_and_learned_through_a_kill_with_each_line_once(apache, daemon, real):
    rows = parse(real.content(*real.files("20ng")).decode())
    rows = [row | {"id": n} for n, row in enumerate(rows)]
    source, sink = apache.topic(3), apache.topic(3)
    tables = {"source": apache.settings(source), "sink": apache.settings(sink)}
    apache.send(source, rows[:9000])
    running = daemon(**tables)
    running.until(lambda: apache.records(sink))
    running.kill()
    apache.send(source, rows[9000:])
    running = daemon(**tables)
    running.until(lambda: running.metrics().get("lag_records") == 0)
    assert CANNOT not in running.stop()
    lines = apache.records(sink)
    assert sorted(line["id"] for line in lines) == list(range(len(rows)))
    assert describe(load("state")).documents == len(rows)
    assert sum(line["label"] == rows[line["id"]]["label"] for line in lines) > 0.87 * len(rows)


def test_a_job_that_rules_it_out_says_so_once(broker, daemon):
    source, sink = broker.topic(), broker.topic()
    broker.send(source, records(5))
    Path("labels.jsonl").touch()
    tables = {"source": broker.settings(source), "sink": broker.settings(sink)}
    tables |= {"labels": file("labels.jsonl"), "rejects": broker.settings(broker.topic())}
    assert daemon(**tables).has_read(5).stop().count(CANNOT) == 1
    assert len(broker.records(sink)) == 5


def test_labels_on_another_cluster_do_not_rule_it_out(apache, daemon):
    apache.send(source := apache.topic(), records(5))
    tables = {"source": apache.settings(source), "sink": apache.settings(sink := apache.topic())}
    with MockBroker() as other:
        log = daemon(**tables, labels=other.settings(other.topic())).has_read(5).stop()
    assert CANNOT not in log
    assert len(apache.records(sink)) == 5


def test_a_corrected_job_answers_the_messages_that_it_had_all_rejected(apache, daemon):
    source, sink, rejects = apache.topic(), apache.topic(), apache.topic()
    apache.send(source, rows := records(5))
    tables = {"source": apache.settings(source), "sink": apache.settings(sink)}
    tables |= {"rejects": apache.settings(rejects)}
    daemon(**tables, fields={"text": "body"}).has_read(5).stop()
    daemon(**tables).has_read(5).stop()
    assert len(apache.records(rejects)) == 5
    assert ids(apache, sink) == [row["id"] for row in rows]


def test_a_broker_with_no_transactions(daemon):
    """As by Kafka's own defaults, one broker cannot make the log of transactions."""
    with own_broker(transaction_state_log_replication_factor=3) as broker:
        source, sink = broker.topic(), broker.topic()
        broker.send(source, records(5), producer=broker.producer(**{"enable.idempotence": False}))
        table = broker.settings(sink, client={"max_block_ms": 2000})
        log = daemon(source=broker.settings(source), sink=table).has_read(5).stop()
        assert log.count(CANNOT) == 1
        assert len(broker.records(sink)) == 5


def test_access_lists_that_grant_more_and_more(daemon):
    authorizer = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"
    with own_broker(authorizer_class_name=authorizer, super_users="User:ANONYMOUS") as broker:
        source, sink, rows = broker.topic(), broker.topic(), records(15)
        login = {"mechanism": "PLAIN", "username": USER, "password": broker.password}
        access = {"bootstrap_servers": broker.addresses["SASL_PLAINTEXT"], "sasl": login}
        tables = {
            "source": broker.settings(source, **access),
            "sink": broker.settings(sink, **access),
        }
        broker.allow(ResourceType.TOPIC, source, AclOperation.READ)
        broker.allow(ResourceType.TOPIC, sink, AclOperation.WRITE)

        insisting = tables | {"sink": tables["sink"] | {"exactly_once": True}}
        Path("insisting.toml").write_text(toml(**insisting, state={"path": "other"}))
        assert "does not allow" in cli("run", "insisting.toml", code=1).stderr

        missing = [
            (ResourceType.TRANSACTIONAL_ID, AclOperation.WRITE),
            (ResourceType.GROUP, AclOperation.READ),
        ]
        for n, (kind, operation) in enumerate(missing):
            broker.send(source, rows[5 * n : 5 * n + 5])
            log = daemon(**tables).has_read(5).stop()
            assert log.count(CANNOT) == log.count("access lists") == 1
            broker.allow(kind, "streamborn-", operation)

        broker.send(source, rows[10:])
        running = daemon(**tables)
        running.until(lambda: len(broker.records(sink)) == 15)
        running.kill()
        assert CANNOT not in daemon(**tables).has_read(5).stop()
        assert ids(broker, sink) == sorted(row["id"] for row in rows)
