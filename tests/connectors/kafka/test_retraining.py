"""Retraining from topics."""

from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from streamborn.plugins import Source
from streamborn.plugins.registry import resolve
from tests.command_line import cli
from tests.retrain.support import digest_of, retrain, served, write_job
from tests.support import drained, read, records

pytestmark = pytest.mark.usefixtures("here")


@pytest.mark.parametrize("workers", [{}, {"workers": 2}], ids=["serial", "dask"])
def test_each_night_reads_the_new_offsets(broker, workers):
    topic, rows = broker.topic(3), records(3000)
    write_job(source=broker.settings(topic), retrain=workers)
    broker.send(topic, [*rows[:2000], b"bad"], partition=0)
    assert f"{topic}:0:0-2000" in cli("retrain", "job.toml").stderr
    broker.send(topic, rows[2000:])
    cli("retrain", "job.toml")
    assert served() == digest_of(rows)
    assert [each["origin"] for each in read("rejects.jsonl")] == [f"{topic}:0:2000"]
    assert not retrain().stats.read


def test_a_backlog_ends_where_the_topic_ended_at_the_start(broker):
    source = resolve(Source, broker.settings(topic := broker.topic(2)))
    broker.send(topic, [b"old"] * 5000)
    reader, splits = source.open_backlog(None), source.split(None, 3)
    broker.send(topic, [b"new"] * 10)
    in_pieces = [each for piece in splits.pieces for each in drained(source.open_piece(piece))]
    assert sorted(map(repr, drained(reader))) == sorted(map(repr, in_pieces))
    assert [each.payload for each in in_pieces] == [b"old"] * 5000
    for position in (reader.position(), splits.span.end):
        assert [each.payload for each in drained(source.open_backlog(position))] == [b"new"] * 10


def test_latest_is_fixed_by_the_first_night(broker):
    write_job(source=broker.settings(topic := broker.topic(), start="latest"))
    broker.send(topic, records(5, 1))
    assert not retrain().stats.read
    broker.send(topic, records(5))
    retrain()
    assert served() == digest_of(records(5))


def test_a_backlog_that_ends_in_a_transaction_marker_ends(apache):
    write_job(source=apache.settings(topic := apache.topic()))
    producer = apache.producer(**{"transactional.id": topic})
    producer.init_transactions(60)
    for seed, finish in enumerate([producer.commit_transaction, producer.abort_transaction]):
        producer.begin_transaction()
        apache.send(topic, records(5, seed), producer=producer)
        finish(60)
    retrain()
    assert served() == digest_of(records(5))


def test_models_merge_unless_their_offsets_overlap(broker):
    topic, rows = broker.topic(), records(30)
    broker.send(topic, rows[:20])
    for name, start in [("first", "earliest"), ("second", "latest")]:
        write_job(source=broker.settings(topic, start=start), state={"path": name})
        retrain()
    broker.send(topic, rows[20:])
    retrain()
    cli("merge", "first", "second", "-o", "state")
    assert served() == digest_of(rows)
    assert "offsets 20 to 29" in cli("merge", "state", "second", "-o", "m", code=2).stderr


def test_a_daemon_is_rebuilt_while_its_topic_goes_on(broker, daemon):
    topic, rows = broker.topic(3), records(900)
    broker.send(topic, rows[:300])
    running = daemon(source=broker.settings(topic), http={"port": 0}).has_read(300)
    running.client().call("labels", corrected := rows[0] | {"label": "other"})
    with ThreadPoolExecutor() as threads:
        sending = [
            threads.submit(broker.send, topic, rows[n : n + 100]) for n in range(300, 900, 100)
        ]
        cli("retrain", "state", "--from-scratch", "--type", "born")
        wait(sending)
    running.has_read(901).stop()
    assert served() == digest_of([corrected, *rows[1:]])
