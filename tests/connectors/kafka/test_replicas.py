"""Several daemons in one consumer group, on one state folder."""

import re
import shutil
import signal
import time
from contextlib import closing
from pathlib import Path

import pytest
from kafka.coordinator.consumer import ConsumerCoordinator

from streamborn import HybridBornClassifier, load, save
from streamborn.plugins import Source
from streamborn.plugins.registry import resolve
from tests.command_line import cli
from tests.retrain.support import digest_of, retrain, served, write_job
from tests.runtime.support import file
from tests.subjects import about, strange
from tests.support import describe, eventually, read, records, stream, trained


class Group:
    def __init__(self, broker, daemon, partitions=4, **tables):
        self.broker, self._daemon, self._count = broker, daemon, 0
        self.input, self.output = broker.topic(partitions), broker.topic()
        client = {"session_timeout_ms": 6000}
        self.job = {
            "source": broker.settings(self.input, group_id=self.input, client=client),
            "sink": broker.settings(self.output),
            "model": {"type": "born"},
            "state": {"path": "../state", "replicas": True, "checkpoint_seconds": 0.5},
        } | tables

    def start(self, **tables):
        self._count += 1
        Path(folder := f"replica-{self._count}").mkdir()
        return self._daemon(folder=folder, **self.job | tables)

    def send(self, rows):
        self.broker.send(self.input, rows)

    def answered(self):
        return {each["id"]: each["label"] for each in self.broker.records(self.output)}


def parts(replica):
    said = re.findall(r"now reads (.*)\.", replica.log())
    return said[-1].count(":") if said else 0


def share(*replicas, partitions=4):
    def is_shared_out():
        counts = list(map(parts, replicas))
        return all(counts) and sum(counts) == partitions

    replicas[-1].until(is_shared_out)


def learned(replica, count):
    replica.until(lambda: describe(load("state")).documents >= count)


def test_joining_leaving_kills_and_freezes_change_nothing(apache, daemon):
    group, rows = Group(apache, daemon), records(12_000)
    pieces = (rows[at : at + 2000] for at in range(0, len(rows), 2000))
    first = group.start()
    share(first)
    group.send(next(pieces))
    second, third = group.start(), group.start()
    share(first, second, third)
    group.send(next(pieces))
    first.stop()
    group.send(next(pieces))
    second.has_read(1).kill()
    fourth = group.start()
    share(third, fourth)

    group.send(next(pieces))
    third.process.send_signal(signal.SIGSTOP)
    share(fourth)  # so the group has evicted the frozen one
    group.send(next(pieces))
    learned(fourth, 10_000)
    third.process.send_signal(signal.SIGCONT)
    share(third, fourth)
    group.send(next(pieces))
    learned(fourth, len(rows))
    third.stop(), fourth.stop()

    assert served() == digest_of(rows)
    assert group.answered().keys() == {row["id"] for row in rows}
    assert (
        '"label":"class'
        in cli("predict", "-m", "state", input=rows[0]["text"].join(('{"text": "', '"}'))).stdout
    )


def test_a_leader_takes_up_a_new_partition_though_sharing_out_outlasts_a_poll(apache, monkeypatch):
    def share_out_slowly(*arguments, share_out=ConsumerCoordinator._perform_assignment):
        time.sleep(0.3)
        return share_out(*arguments)

    topic = apache.topic(1)
    with closing(resolve(Source, apache.settings(topic, group_id=topic)).join_group()) as member:
        eventually(member.parts)
        monkeypatch.setattr(ConsumerCoordinator, "_perform_assignment", share_out_slowly)
        apache.add_partitions(topic, 2)
        eventually(lambda: member.parts() == {f"{topic}:0", f"{topic}:1"})


def test_a_stale_shard_is_written_again_and_each_replica_knows_the_others(apache, daemon):
    # The mock often refuses a second member's sync, and so can rebalance for minutes.
    group, rows = Group(apache, daemon, partitions=2), records(400)
    one, other = group.start(), group.start()
    share(one, other, partitions=2)
    group.send(rows[:200])
    learned(one, 200)
    shutil.copy(shard := next(Path("state").glob("shard-*")), "stale")
    group.send(rows[200:])
    learned(one, 400)
    Path("stale").replace(shard)
    one.until(lambda: served() == digest_of(rows))

    apache.send(group.input, [{"text": "zorblat", "label": "new"}], partition=0)

    def is_known_on_the_other_partition():
        apache.send(group.input, [{"id": "asked", "text": "zorblat"}], partition=1)
        return group.answered().get("asked") == "new"

    one.until(is_known_on_the_other_partition)


def test_replicas_go_on_where_a_single_job_stopped(broker, daemon):
    group, rows = Group(broker, daemon, learning={"start_from": "../single"}), records(200)
    group.send(rows[:100])
    write_job(source=broker.settings(group.input), state={"path": "single"})
    retrain()
    group.send(rows[100:])
    replica = group.start().has_read(100)
    replica.stop()
    assert served() == digest_of(rows)
    write_job(source=broker.settings(group.input))
    for command in (["run"], ["rollback"], ["forget", "--id", "1"]):
        assert "belongs to replicas" in cli(*command, "job.toml", code=2).stderr


def test_replicas_that_only_predict_serve_any_type_and_resume(broker, daemon):
    save(trained(HybridBornClassifier(), *stream(200)), "model")
    learning, rows = {"enabled": False, "start_from": "../model"}, records(200)
    group = Group(broker, daemon, model={}, learning=learning, sink=file("../out.jsonl"))
    for half in (rows[:100], rows[100:]):
        group.send(half)
        replica = group.start().has_read(100)
        assert "another replica writes" in group.start().ended(2)
        replica.stop()
    assert sorted(each["id"] for each in read("out.jsonl")) == sorted(row["id"] for row in rows)
    assert all(each["label"] for each in read("out.jsonl"))


@pytest.mark.parametrize(
    ("tables", "reason"),
    [
        ({"model": {"type": "hybrid"}}, "'hybrid'"),
        ({"model": {"type": "born", "half_life": 9}}, "half-life"),
        ({"model": {"type": "born", "max_features": 900}}, "max_features"),
        ({"learning": {"dedupe": True}}, "keep no documents"),
        ({"source": file("job.toml")}, "cannot be shared"),
    ],
)
def test_what_replicas_refuse(broker, daemon, tables, reason):
    assert reason in Group(broker, daemon, **tables).start().ended(2)
    assert not Path("state").exists()


def test_replicas_send_unknown_texts_to_their_own_topic_also_after_a_restart(broker, daemon):
    group, unknown = Group(broker, daemon, partitions=2, answers={"unknown": 0.05}), broker.topic()
    group.job["sink"] |= {"unknown_topic": unknown}
    first = group.start().ready()
    group.send(about(400))
    learned(first, 400)
    first.stop()
    group.send(strange(20))
    second = group.start().has_read(20)
    assert second.metrics()["unknown_total"] == 20
    second.stop()
    lines = broker.records(unknown)
    assert {each["id"] for each in lines} >= {each["id"] for each in strange(20)}
    assert len(lines) < 70
    assert not {each["id"] for each in lines} & set(group.answered())
