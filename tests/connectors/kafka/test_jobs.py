"""Whole jobs from topic to topic."""

import random
import shutil
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path

import pytest

from streamborn import BornClassifier, SemanticBornClassifier, iter_source, load
from streamborn.state.folder import StateFolder
from tests.command_line import cli
from tests.late_labels import survive_kills
from tests.mails import corpus, write_files
from tests.support import (
    ROOT,
    digest,
    eventually,
    parse,
    read,
    records,
    stream,
    tickets,
    toml,
    trained,
)


class Topics:
    def __init__(self, broker, partitions=1):
        self.input, self.output = broker.topic(partitions), broker.topic(partitions)
        self.job = {
            "source": broker.settings(self.input),
            "sink": broker.settings(self.output),
            "model": {"type": "born"},
        }


def learned():
    return StateFolder(Path("state")).last().learned


def has_learned_once(count):
    return digest(load("state")) == digest(trained(BornClassifier(), *stream(count)))


def test_a_semantic_daemon_learns_what_a_batch_does(broker, daemon):
    topics, rows = Topics(broker), tickets()[:60]
    broker.send(topics.input, rows)
    state = {"path": "state", "checkpoint_seconds": 0.2}
    daemon(**topics.job | {"model": {"type": "semantic"}}, state=state).until(
        lambda: learned() == 60
    )
    texts, labels = [row["text"] for row in rows], [row["label"] for row in rows]
    assert digest(load("state")) == digest(trained(SemanticBornClassifier(), texts, labels))


def test_raw_mails_on_a_topic_teach_what_their_files_do(broker, here):
    topic, mails = broker.topic(1), corpus(12)
    broker.send(topic, [data for data, _ in mails])
    fields = {"label": "x-gmail-labels", "categories": ["from.domain"]}
    job = {"source": broker.settings(topic), "model": {"type": "born"}, "fields": fields}
    Path("job.toml").write_text(toml(**job, state={"path": "state"}))
    cli("retrain", "job.toml")
    write_files("eml", mails, ".eml")
    cli("learn", "eml", "--type", "born", "--category", "from.domain", "-m", "model")
    assert digest(load("state")) == digest(load("model"))


def survive(broker, daemon, rows, kills):
    """Feed rows in pieces, kill the daemon in the middle of each, and restart the broker once."""
    topics, rng = Topics(broker, partitions=4), random.Random(0)
    state = {"path": "state", "checkpoint_documents": len(rows) // 23, "checkpoint_seconds": 1}
    piece = len(rows) // kills + 1
    for kill in range(kills):
        running = daemon(**topics.job, state=state).ready()
        if kill == kills // 2:
            broker.send(topics.input, rows[kill * piece : (kill + 1) * piece])
            broker.stop()
            running.until(lambda running=running: running.get("/readyz")[0] == 503)
            broker.start()
            running.until(lambda kill=kill: learned() == (kill + 1) * piece)
        else:
            broker.send(topics.input, rows[kill * piece : (kill + 1) * piece])
            running.has_read(rng.randrange(1, piece // 2))
        time.sleep(rng.uniform(0, 0.03))
        running.kill()
    running = daemon(**topics.job, state=state).ready()
    running.until(lambda: learned() >= len(rows))
    running.stop()

    texts, labels = [row["text"] for row in rows], [row["label"] for row in rows]
    assert digest(load("state")) == digest(trained(BornClassifier(), texts, labels))
    assert {each["id"] for each in broker.records(topics.output)} == {row["id"] for row in rows}


def test_kills_and_an_outage_change_nothing(broker, daemon):
    survive(broker, daemon, records(2000), kills=3)


def test_r8_with_ten_kills_and_a_restart_of_the_broker(apache, daemon, real):
    survive(apache, daemon, parse(real.content(*real.files("r8")).decode()), kills=10)


@pytest.mark.parametrize("to_topic", [True, False], ids=["topic", "file"])
def test_bad_messages_are_dead_lettered_and_their_neighbours_are_handled(broker, daemon, to_topic):
    topics, dead, good = Topics(broker), broker.topic(), records(5)
    bad = [b"\xff\xfe", None, b"x" * 2_000_000, b"\x01" * 900_000]
    broker.send(topics.input, [*(each for pair in zip(good, bad) for each in pair), good[4]])  # noqa: B905
    topics.job["source"]["max_record_bytes"] = 1_000_000
    rejects = broker.settings(dead) if to_topic else {"type": "file", "path": "dead.jsonl"}
    daemon(**topics.job, rejects=rejects).has_read(9).stop()

    found = broker.records(dead) if to_topic else read("dead.jsonl")
    assert [each["origin"] for each in found] == [f"{topics.input}:0:{n}" for n in (1, 3, 5, 7)]
    for each, cause in zip(found, ["UTF-8", "null", "max_record_bytes", "JSON"], strict=True):
        assert cause in each["reason"]
    assert found[3].get("cut", False) == to_topic
    assert [each.key().decode() for each in broker.messages(topics.output)] == [
        row["id"] for row in good
    ]
    assert has_learned_once(5)


def test_plain_text_values_are_predicted(broker, daemon):
    topics = Topics(broker)
    broker.send(topics.input, ["hello"])
    topics.job["source"]["codec"] = "text"
    daemon(**topics.job).has_read(1).stop()
    assert [each["id"] for each in broker.records(topics.output)] == [f"{topics.input}:0:0"]


def test_an_outage_stops_the_reading_and_a_signal_then_keeps_the_last_checkpoint(broker, daemon):
    topics = Topics(broker, partitions=4)
    job = topics.job | {"source": {"type": "file", "path": "in.jsonl", "follow": True}}
    running = daemon(**job).ready()
    broker.stop()
    Path("in.jsonl").write_text(
        "".join(f'{{"text": "a", "label": {n % 2}}}\n' for n in range(30_000))
    )
    running.until(lambda: "no contact with the broker" in running.has_read(1).get("/readyz")[1])
    assert running.get("/healthz")[0] == 200
    assert running.metrics()["read_total"] < 15_000
    assert "kept the last checkpoint" in running.stop()
    assert learned() == 0

    broker.start()
    daemon(**job).has_read(30_000).stop()
    assert learned() == len({each["id"] for each in broker.records(topics.output)}) == 30_000


def test_an_idle_daemon_notices_a_frozen_broker_and_can_be_stopped(apache, daemon):
    topics = Topics(apache)
    apache.send(topics.input, records(20))
    running = daemon(**topics.job).has_read(20)
    eventually(lambda: len(apache.messages(topics.output)) == 20)
    with apache.frozen():
        running.until(lambda: running.get("/readyz")[0] == 503)
        metrics = running.metrics()
        assert metrics["last_broker_contact_timestamp_seconds source"] < time.time() - 4
        assert metrics["lag_records"] == 0
        assert "Stopped at a checkpoint" in running.stop()
    assert has_learned_once(20)


def test_a_gap_stops_the_daemon_with_all_that_it_read_saved(apache, daemon):
    topics = Topics(apache)
    apache.send(topics.input, records(20))
    running = daemon(**topics.job).has_read(20)
    apache.delete(topics.input)
    apache.create(topics.input)
    assert "deleted and recreated" in running.ended(1)
    assert has_learned_once(20)


def test_check_shows_records_and_sends_nothing(broker, here):
    topics = Topics(broker)
    broker.send(topics.input, records(3))
    Path("job.toml").write_text(toml(**topics.job, state={"path": "state"}))
    assert "\n0-2 " in cli("check", "job.toml").stdout
    assert not broker.messages(topics.output)
    assert list(Path().iterdir()) == [Path("job.toml")]


def test_iter_source_yields_a_topic(broker):
    broker.send(topic := broker.topic(), records(30))
    assert list(islice(iter_source(broker.settings(topic)), 30)) == list(
        zip(*stream(30), strict=True)
    )


def test_the_river_example_scores_a_live_topic(apache):
    apache.send(topic := apache.topic(), read(ROOT / "examples/tickets.jsonl"))
    command = [sys.executable, ROOT / "examples/live_topic.py", apache.address, topic, "--stop=200"]
    done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120)
    assert "[200] Accuracy" in done.stdout


def survive_with_late_labels(broker, daemon, rows, kills):
    topics = {role: broker.topic(2) for role in ("source", "labels")}

    def send(role, some):  # an id's labels keep their order only within a partition
        for partition in range(2):
            own = [each for each in some if sum(each["id"].encode()) % 2 == partition]
            broker.send(topics[role], own, partition)

    sources = {role: broker.settings(topic) for role, topic in topics.items()}
    survive_kills(daemon, rows, sources, send, kills)


def test_late_and_corrected_labels_with_kills(broker, daemon):
    survive_with_late_labels(broker, daemon, records(1000), kills=2)


def test_r8_with_late_and_corrected_labels_and_kills(apache, daemon, real):
    rows = parse(real.content(*real.files("r8")).decode())
    survive_with_late_labels(apache, daemon, rows, kills=5)


def test_labels_over_http_meet_the_documents_of_a_topic(broker, daemon):
    topics, rows = Topics(broker), records(100)
    broker.send(topics.input, [row | {"label": None} for row in rows])
    running = daemon(**topics.job, http={"port": 0}).ready().has_read(100)
    running.client().call("labels", [{"id": row["id"], "label": row["label"]} for row in rows])
    running.stop()
    assert digest(load("state")) == digest(trained(BornClassifier(), *stream(100)))


def test_what_the_first_model_has_learned_of_a_topic_is_only_predicted(broker, daemon):
    topics, rows = Topics(broker, partitions=2), records(40)
    broker.send(topics.input, rows[:20])
    daemon(**topics.job | {"sink": {"type": "stdout"}}, state={"path": "first"}).has_read(20).stop()
    broker.send(topics.input, rows[20:])
    daemon(**topics.job, learning={"start_from": "first"}).has_read(40).stop()
    assert len(broker.records(topics.output)) == 40
    assert has_learned_once(40)


def test_a_restart_repeats_the_order_of_partitions_and_of_labels_over_http(broker, daemon):
    topics, rows = Topics(broker, partitions=3), records(90)
    tables = topics.job | {"model": {"type": "hybrid"}, "http": {"port": 0}}
    job = daemon(**tables).ready()
    for at in range(0, 90, 10):
        broker.send(topics.input, rows[at : at + 10])
        job.until(lambda: job.metrics()["predicted_total"] == at + 10)  # noqa: B023
        job.client().call("labels", {"id": rows[at]["id"], "label": "mended"})
        job.client().call("review/undo", {"id": rows[at + 1]["id"]})
    shutil.copytree("state", "killed")
    job.stop()
    calm = digest(load("state"))
    shutil.rmtree("state")
    Path("killed").rename("state")
    assert "does not give again" not in daemon(**tables).ready().stop()
    assert digest(load("state")) == calm
