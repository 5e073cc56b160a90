"""The daemon from topic to topic, on Apache Kafka."""

import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial

import numpy as np
from confluent_kafka import TopicPartition

from benchmarks.jobs import STREAMBORN, call, newsgroups
from benchmarks.timing import ROUNDS, against
from brokers.apache import ApacheBroker
from tests.daemon import Daemon
from tests.support import as_lines, eventually, toml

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

    def at_least_once(self, **tables):
        return self.daemon(sink=self._broker.settings(self.output, exactly_once=False), **tables)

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
        """Wait until `count` messages have followed the first, where a reader would see them."""
        partitions = [TopicPartition(self.output, n) for n in range(PARTITIONS)]
        with closing(self._broker.consumer()) as consumer:
            ends = consumer.get_watermark_offsets  # which count transactions' markers too
            eventually(lambda: sum(ends(each, 30)[1] for each in partitions) > count)
        eventually(lambda: len(self._broker.messages(self.output)) > count)

    def times(self, topic):
        messages = self._broker.messages(topic)
        return {json.loads(each.value())["id"]: each.timestamp()[1] for each in messages}

    def arrivals(self, count):
        """Note when each output message reaches a consumer that reads only what is committed."""
        times = {}
        with closing(self._broker.consumer()) as consumer:
            consumer.assign([TopicPartition(self.output, n, 0) for n in range(PARTITIONS)])
            while len(times) <= count:
                if not (message := consumer.poll(60)).error():
                    times[json.loads(message.value())["id"]] = 1000 * time.time()
        return times


def rate(scratch):
    """The 20ng stream from topic to topic, against a loop that only copies it"""
    lines = newsgroups().splitlines()
    with cluster() as broker:
        for pinned in (False, True) if CORES else (False,):
            seconds = {Route.copy_loop: [], Route.at_least_once: [], Route.daemon: []}
            for _ in range(ROUNDS):
                for contender, taken in seconds.items():
                    route = Route(broker, scratch, pinned)
                    taken.append(_seconds_to_drain(broker, route, contender, lines))
            copying, classifying, once = map(statistics.median, seconds.values())
            yield {
                "cores": "one" if pinned else "all",
                "copy loop docs/s": f"{len(lines) / copying:,.0f}",
                "at least once, docs/s": f"{len(lines) / classifying:,.0f}",
                "ratio (target)": against(copying / classifying, 0.8, "{:.2f}×"),
                "exactly once, docs/s": f"{len(lines) / once:,.0f}",
                "its ratio (target)": against(copying / once, 0.7, "{:.2f}×"),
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
    """From sending a document to a consumer having its prediction, at 500 a second"""
    lines = newsgroups().splitlines()
    state = {"path": "state", "checkpoint_seconds": 3600, "checkpoint_documents": len(lines) + 9}
    contenders = {
        "copy loop": Route.copy_loop,
        "at least once": partial(Route.at_least_once, state=state),
        "exactly once": partial(Route.daemon, state=state),
    }
    with cluster() as broker:
        plain = None
        for name, contender in contenders.items():
            with contender(route := Route(broker, scratch)):
                cuts = _percentiles(broker, route, lines)
            added = against(cuts[98] - plain, 250, "{:.0f} ms", at_most=True) if plain else ""
            yield {
                "": name,
                "p50": f"{cuts[49]:.0f} ms",
                "p99": f"{cuts[98]:.0f} ms",
                "added (limit)": added,
            }
            plain = cuts[98] if name == "at least once" else None


def _percentiles(broker, route, lines):
    producer = broker.producer(**{"linger.ms": 0})
    producer.list_topics(route.input, 30)
    with ThreadPoolExecutor() as threads:
        arrivals = threads.submit(route.arrivals, len(lines))
        started = time.monotonic() + 1
        for n, line in enumerate(lines):
            time.sleep(max(0, started + n / FEED_RATE - time.monotonic()))
            producer.produce(route.input, line, partition=n % PARTITIONS)
        producer.flush()
    sent, answered = route.times(route.input), arrivals.result()
    return statistics.quantiles([answered[k] - sent[k] for k in sent if k != "first"], n=100)


def pause(scratch):
    """The longest that a job answers nothing while it saves a large hybrid"""
    rng = np.random.default_rng(0)
    with (scratch / "words.jsonl").open("w") as out:
        for words in rng.integers(0, 1_900_000, (54_000, 150)).tolist():
            out.write(
                as_lines([{"text": " ".join(f"w{n}" for n in words), "label": words[0] % 100}])
            )
    call(
        STREAMBORN,
        "learn",
        scratch / "words.jsonl",
        "-m",
        scratch / "model",
        "--set",
        "max_features=0",
    )
    if CORES:
        os.sched_setaffinity(0, CORES)
    yield {
        "model": f"{(scratch / 'model').stat().st_size / 1e6:.0f} MB",
        "pause": f"{1000 * _median_pause(scratch / 'job'):.0f} ms",
    }


def _median_pause(folder):
    """Ask over a pipe, a document at a time. Note the longest wait around each checkpoint."""
    folder.mkdir()
    state = {"path": "state", "checkpoint_seconds": 3}
    tables = {"source": {"type": "stdin"}, "learning": {"start_from": "../model"}, "state": state}
    (folder / "job.toml").write_text(toml(**tables))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([STREAMBORN, "run", folder / "job.toml"], **pipes) as job:

        def wait():
            started = time.perf_counter()
            job.stdin.write(b'{"text": "word1 word2", "label": "1"}\n')
            job.stdin.flush()
            assert job.stdout.readline()
            return time.perf_counter() - started

        for _ in range(100):
            wait()
        longest = []
        for _ in range(ROUNDS):
            end = time.monotonic() + 4
            longest.append(max(wait() for _ in iter(lambda end=end: time.monotonic() < end, False)))
        job.kill()
    return statistics.median(longest)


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
