"""Seeded faults on three brokers, under a job that must lose nothing and double nothing.

The job reads Avro with an OAuth login, keeps each message's key, and routes it by class.
Usage: python -m brokers.chaos [FAULTS [SEED]]
"""

import random
import signal
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

from brokers.apache import ApacheBroker
from brokers.services import Services
from streamborn import BornClassifier, load
from streamborn.documents.answers import WITHHELD, is_audited
from streamborn.state.folder import StateFolder
from tests.daemon import Daemon
from tests.support import digest, eventually, records, trained

BATCH, PAUSE = 40, 0.2  # documents, and seconds between them
CLASSES = ["class_0", "class_1", "class_2", "class_3"]  # and one with no topic
MOST_PARTITIONS, AUDIT = 12, 0.05


class Trial:
    """Each fault is a method that returns once its cause is gone."""

    def __init__(self, cluster, services, folder, seed):
        self.cluster, self.services, self.folder = cluster, services, folder
        self.rng, self.rows, self.bad, self.daemon = random.Random(seed), [], 0, None
        self.input, self.partitions = cluster.topic(3), 3
        self.others, self.unsure, self.rejects = (cluster.topic(2) for _ in range(3))
        self.routed = [f"{self.input}.{name}" for name in CLASSES]
        for name in self.routed:
            cluster.create(name, 2)

    def table(self, topic, **others):
        servers = self.cluster.addresses["SASL_PLAINTEXT"]
        login = {"bootstrap_servers": servers, "sasl": self.services.login()}
        return self.cluster.settings(topic, **login, **others)

    def start_daemon(self):
        avro = {"codec": "avro", "registry": self.services.url}
        routing = {"fallback_topic": self.others, "keep_key": True, "exactly_once": True}
        self.daemon = Daemon(
            folder=self.folder,
            source=self.table(self.input, **avro),
            sink=self.table(f"{self.input}.{{label}}", **avro, **routing),
            unsure=self.table(self.unsure),
            rejects=self.table(self.rejects),
            model={"type": "born"},
            answers={"min_probability": 0.3, "audit": AUDIT},
            state={"path": "state", "checkpoint_seconds": 4},
        )

    def feed(self, stop):
        producer, key = self.cluster.producer(), "key of {id}".format
        while not stop.wait(PAUSE):
            rows = records(BATCH, seed=len(self.rows))
            for row, value in zip(rows, self.services.avro(self.input, rows), strict=True):
                producer.produce(self.input, value, key(**row))
            producer.produce(self.input, b"no Avro", f"bad {self.bad}")
            self.rows, self.bad = self.rows + rows, self.bad + 1
            producer.poll(0)
        assert not producer.flush(120)

    def node(self):
        """As often as not, the coordinator of the transactions or of their offsets."""
        topic = self.rng.choice(["__transaction_state", "__consumer_offsets", None, None])
        anyone = self.rng.choice(self.cluster.nodes)
        return self.cluster.leader_of(topic) if topic else anyone

    def kill_daemon(self):
        self.daemon.kill()
        self.start_daemon()

    def freeze_daemon(self):
        self.daemon.process.send_signal(signal.SIGSTOP)
        time.sleep(self.rng.choice([1, 2, 4, 4, 16, 45]))  # the last outlasts its transaction
        self.daemon.process.send_signal(signal.SIGCONT)

    def kill_broker(self):
        self.node().kill()
        self.cluster.start()

    def kill_both(self):
        self.node().kill()
        self.kill_daemon()
        self.cluster.start()

    def freeze_broker(self):
        with self.node().frozen():
            time.sleep(self.rng.choice([1, 5, 12]))
        self.cluster.settle()

    def start_beside_a_frozen_broker(self):
        with self.node().frozen():
            self.kill_daemon()
            self.wait_for_progress()
        self.cluster.settle()

    def restart_in_turn(self):
        for node in self.cluster.nodes:
            node.stop()
            self.cluster.start()

    def cut_connections(self):
        for _ in range(self.rng.randint(1, 8)):
            self.rng.choice(self.cluster.nodes).proxy.cut()
            time.sleep(self.rng.uniform(0, 0.3))

    def add_a_partition(self):
        if self.partitions >= MOST_PARTITIONS:
            return self.cut_connections()
        self.partitions += 1
        return self.cluster.add_partitions(self.input, self.partitions)

    def wait_for_progress(self):
        """A checkpoint shows that all three sinks have delivered."""

        def saved():
            return max(Path(self.folder, "state").glob("model-*"), default=None)

        self.daemon.ready()
        before = saved()
        self.daemon.until(lambda: saved() != before)

    def verdict(self):
        topics = [*self.routed, self.others]
        messages = [message for each in topics for message in self.cluster.messages(each)]
        lines = self.services.from_avro(messages)
        counts, ids = Counter(each["id"] for each in lines), [row["id"] for row in self.rows]
        rejects = Counter(each.key().decode() for each in self.cluster.messages(self.rejects))
        counts.update(rejects)
        unsure = sorted(
            each["id"]
            for each in lines
            if each["reason"] in WITHHELD or (not each["reason"] and is_audited(each["id"], AUDIT))
        )
        texts, labels = ([row[key] for row in self.rows] for key in ("text", "label"))

        def is_in_place(message, line):
            topic = f"{self.input}.{str(line['label']).replace(' ', '_')}"
            has_key = message.key().decode() == f"key of {line['id']}"
            return has_key and message.topic() == (topic if topic in self.routed else self.others)

        return {
            "lost": sum(
                not counts[each] for each in [*ids, *(f"bad {n}" for n in range(self.bad))]
            ),
            "doubled": counts.total() - len(counts),
            "misplaced": sum(not is_in_place(*pair) for pair in zip(messages, lines, strict=True)),
            "unsure lines differ": sorted(e["id"] for e in self.cluster.records(self.unsure))
            != unsure,
            "digest differs": digest(load(Path(self.folder, "state")))
            != digest(trained(BornClassifier(), texts, labels)),
        }


WEIGHTS = {
    Trial.kill_daemon: 6,
    Trial.cut_connections: 6,
    Trial.freeze_daemon: 1.5,
    Trial.kill_broker: 2,
    Trial.kill_both: 1,
    Trial.freeze_broker: 2,
    Trial.start_beside_a_frozen_broker: 0.5,
    Trial.add_a_partition: 1,
    Trial.restart_in_turn: 0.4,
}


def run(cluster, faults, seed, say=lambda text: None):
    """Return what went wrong, by its kind."""
    with (
        Services() as services,
        tempfile.TemporaryDirectory() as folder,
        ThreadPoolExecutor() as pool,
    ):
        trial, stop = Trial(cluster, services, folder, seed), Event()
        feeding = pool.submit(trial.feed, stop)
        trial.start_daemon()
        try:
            trial.wait_for_progress()
            for number, fault in enumerate(faults, 1):
                started = time.monotonic()
                fault(trial)
                before = trial.daemon.ready().metrics()["read_total"]
                trial.daemon.has_read(before + 2 * BATCH)
                say(f"{number}: {fault.__name__}, {time.monotonic() - started:.0f} s")
                time.sleep(trial.rng.uniform(0, 1))
            stop.set()
            feeding.result()
            total = len(trial.rows)
            eventually(lambda: _learned(folder) >= total, 180)
            trial.daemon.stop()
            say(f"{total:,} documents and {trial.bad:,} bad messages")
            return trial.verdict()
        finally:
            stop.set()
            trial.daemon.kill()


def _learned(folder):
    return StateFolder(Path(folder, "state")).last().learned


def main(count=200, seed=0):
    faults = random.Random(seed).choices(list(WEIGHTS), list(WEIGHTS.values()), k=count)
    with ApacheBroker(nodes=3) as cluster:
        verdict = run(cluster, faults, seed, lambda text: print(text, flush=True))
    print(dict(Counter(each.__name__ for each in faults)), verdict, sep="\n")
    sys.exit(any(verdict.values()))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
