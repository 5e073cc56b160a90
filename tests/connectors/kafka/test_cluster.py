"""Three brokers. One test has it all, since each worker would start a cluster of its own."""

from pathlib import Path

from brokers import chaos
from brokers.apache import JARS, ApacheBroker
from streamborn import BornClassifier, load
from tests.daemon import Daemon
from tests.support import describe, digest, records, skip_outside_ci, stream, trained

FAULTS = [
    chaos.Trial.kill_daemon,
    chaos.Trial.cut_connections,
    chaos.Trial.add_a_partition,
    chaos.Trial.kill_both,
]


def test_each_message_comes_out_once_through_faults_and_replicas_wait_for_a_frozen_node(here):
    if not JARS.exists():
        skip_outside_ci("needs Apache Kafka: make kafka-jars")
    with ApacheBroker(nodes=3) as cluster:
        verdict = chaos.run(cluster, FAULTS, seed=0)
        assert not any(verdict.values()), verdict

        topic, rows = cluster.topic(6), records(200)
        tables = {"source": cluster.settings(topic, group_id=topic), "model": {"type": "born"}}
        tables["state"] = {"path": "../state", "replicas": True, "checkpoint_seconds": 1}
        for name in ("one", "two"):
            Path(name).mkdir()
        cluster.send(topic, rows[:100])
        coordinator = cluster.leader_of("__consumer_offsets")
        other = next(each for each in cluster.nodes if each is not coordinator)
        with Daemon(folder="one", **tables).has_read(100) as one, other.frozen():  # noqa: SIM117
            with Daemon(folder="two", **tables) as two:
                two.until(lambda: f"now reads {topic}" in two.log())
                cluster.send(topic, rows[100:])
                one.until(lambda: describe(load("state")).documents == 200)
    assert digest(load("state")) == digest(trained(BornClassifier(), *stream(200)))
