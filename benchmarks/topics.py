"""The daemon from topic to topic, on Apache Kafka."""

import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager

from confluent_kafka import TopicPartition

from benchmarks.jobs import newsgroups
from benchmarks.timing import ROUNDS, against
from brokers.apache import ApacheBroker
from tests.daemon import Daemon
from tests.support import eventually

CORES = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()
PARTITIONS = 4
FEED_RATE = 500
OUTAGE_SECONDS = 60


@contextmanager
def cluster():
    """A client has threads and the broker needs a share, so these benchmarks use every core."""
    if CORES:
        os.sched_setaffinity(0, CORES)
    with ApacheBroker() as broker:
        yield broker
    if CORES:
        os.sched_setaffinity(0, {max(CORES)})


class Route:
    """Two new topics, and a contender between them."""

    def __init__(self, broker, scratch, pinned=False):
        self._broker, self._folder, self._pinned = broker, tempfile.mkdtemp(dir=scratch), pinned
        self.input = broker.topic(PARTITIONS)
        self.output = broker.topic(PARTITIONS, message_timestamp_type="LogAppendTime")

    @contextmanager
    def daemon(self, **tables):
        source, sink = map(self._broker.settings, (self.input, self.output))
        with Daemon(folder=self._folder, **{"source": source, "sink": sink} | tables) as self.job:
            yield self._warmed_up(self.job.process, is_fed="source" not in tables)

    @contextmanager
    def copy_loop(self):
        command = ["-m", "benchmarks.copy_loop", self._broker.address, self.input, self.output]
        with subprocess.Popen([sys.executable, *command]) as process:
            try:
                yield self._warmed_up(process)
            finally:
                process.kill()

    def _warmed_up(self, process, is_fed=True):
        if self._pinned:
            os.sched_setaffinity(process.pid, {max(CORES)})
        if is_fed:
            self._broker.send(self.input, [{"id": "first", "text": "déjà vu"}])
            self.wait_for(0)
        return process

    def wait_for(self, count):
        """Wait until `count` messages have followed the first."""
        partitions = [TopicPartition(self.output, n) for n in range(PARTITIONS)]
        with closing(self._broker.consumer()) as consumer:
            ends = consumer.get_watermark_offsets
            eventually(lambda: sum(ends(each, 30)[1] for each in partitions) > count)

    def times(self, topic):
        messages = self._broker.messages(topic)
        return {json.loads(each.value())["id"]: each.timestamp()[1] for each in messages}


def rate(scratch):
    """The 20ng stream from topic to topic, against a loop that only copies it"""
    lines = newsgroups().splitlines()
    with cluster() as broker:
        for pinned in (False, True) if CORES else (False,):
            seconds = {Route.copy_loop: [], Route.daemon: []}
            for _ in range(ROUNDS):
                for contender, taken in seconds.items():
                    route = Route(broker, scratch, pinned)
                    taken.append(_seconds_to_drain(broker, route, contender, lines))
            copying, classifying = map(statistics.median, seconds.values())
            yield {
                "cores": "one" if pinned else "all",
                "copy loop docs/s": f"{len(lines) / copying:,.0f}",
                "daemon docs/s": f"{len(lines) / classifying:,.0f}",
                "ratio (target)": against(copying / classifying, 0.6, "{:.2f}×"),
            }


def _seconds_to_drain(broker, route, contender, lines):
    with contender(route) as process:
        process.send_signal(signal.SIGSTOP)  # so that the whole stream is waiting
        broker.send(route.input, lines, key=lambda line: json.loads(line)["id"])
        started = time.time()
        process.send_signal(signal.SIGCONT)
        route.wait_for(len(lines))
    return max(route.times(route.output).values()) / 1000 - started


def latency(scratch):
    """From sending a document to its prediction being in the broker, at 500 a second"""
    lines = newsgroups().splitlines()
    state = {"path": "state", "checkpoint_seconds": 3600, "checkpoint_documents": len(lines) + 1}
    with cluster() as broker:
        copied, classified = Route(broker, scratch), Route(broker, scratch)
        with copied.copy_loop():
            yield {"": "copy loop", **_percentiles(broker, copied, lines), "checkpoint": ""}
        with classified.daemon(state=state):
            row = _percentiles(broker, classified, lines)
            eventually(lambda: classified.job.metrics()["model_size_bytes"] > 1e6)
            metrics = classified.job.metrics()
            pause, size = metrics["checkpoint_pause_seconds"], metrics["model_size_bytes"] / 1e6
            yield {"": "daemon", **row, "checkpoint": f"{1000 * pause:.0f} ms for {size:.0f} MB"}


def _percentiles(broker, route, lines):
    producer = broker.producer(**{"linger.ms": 0})
    producer.list_topics(route.input, 30)
    started = time.monotonic()
    for n, line in enumerate(lines):
        time.sleep(max(0, started + n / FEED_RATE - time.monotonic()))
        producer.produce(route.input, line, partition=n % PARTITIONS)
    producer.flush()
    route.wait_for(len(lines))
    sent, answered = route.times(route.input), route.times(route.output)
    cuts = statistics.quantiles(
        [answered[id_] - sent[id_] for id_ in sent if id_ != "first"], n=100
    )
    return {
        "p50": f"{cuts[49]:.0f} ms",
        "p99 (aim)": against(cuts[98], 100, "{:.0f} ms", at_most=True),
    }


def outage(scratch):
    """Resident memory while the broker is away for 60 s, with a backlog of 20ng ten times over"""
    (feed := scratch / "feed.jsonl").write_bytes(newsgroups() * 10)
    sources = {"a topic": {}, "a file": {"source": {"type": "file", "path": str(feed)}}}
    with cluster() as broker:
        for name, tables in sources.items():
            route = Route(broker, scratch)
            broker.send(route.input, [] if tables else feed.read_bytes().splitlines())
            with route.daemon(**tables):
                route.job.has_read(20_000)
                broker.kill()
                megabytes = []
                for _ in range(OUTAGE_SECONDS // 10):
                    time.sleep(10)
                    megabytes.append(route.job.metrics()["process_resident_memory_bytes"] / 1e6)
                read = route.job.metrics()["read_total"]
                broker.start()
                started = time.monotonic()
                route.job.ready().has_read(read + 1)
                yield {
                    "source": name,
                    "MB every 10 s": " ".join(f"{each:.0f}" for each in megabytes),
                    "reading again after": f"{time.monotonic() - started:.1f} s",
                }
