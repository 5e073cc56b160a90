"""`make demo-kafka`: the example tickets, through a real broker and a daemon that gets killed."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from brokers.apache import ApacheBroker

EXAMPLES = Path(__file__).parent.parent / "examples"
STREAMBORN = [sys.executable, "-m", "streamborn"]


def announce(step):
    print(f"\n== {step}", flush=True)


@contextmanager
def running(*command):
    with subprocess.Popen(command) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for_predictions(broker, daemon, count):
    while len({message.key() for message in broker.messages("predictions")}) < count:
        if daemon.poll() is not None:
            sys.exit("The daemon has stopped.")
        time.sleep(0.2)


def demonstrate(broker):
    job, state = EXAMPLES / "kafka.toml", broker.folder / "state"
    tickets = len((EXAMPLES / "tickets.jsonl").read_bytes().splitlines())
    os.environ |= {"KAFKA_SERVERS": broker.address, "STATE_FOLDER": str(state)}
    os.environ |= {"METRICS_HOST": "127.0.0.1", "METRICS_PORT": "0"}
    for topic in ("tickets", "predictions", "dead-letters"):
        broker.create(topic, partitions=4)

    announce("Feeding tickets to the daemon, which is killed halfway")
    feed = [sys.executable, EXAMPLES / "feed_topic.py", broker.address, "tickets", "--rate=40"]
    with running(*feed):
        with running(*STREAMBORN, "run", job) as daemon:
            wait_for_predictions(broker, daemon, tickets // 2)

        announce("streamborn check")
        subprocess.run([*STREAMBORN, "check", job], check=True)

        announce("Starting it again, and stopping it with SIGTERM at the end")
        with running(*STREAMBORN, "run", job) as daemon:
            wait_for_predictions(broker, daemon, tickets)
            daemon.terminate()
            if daemon.wait():
                sys.exit("The daemon has failed.")

    announce("Some predictions")
    for message in broker.messages("predictions")[-3:]:
        print(message.value().decode())
    announce("Each labelled ticket was learned once")
    subprocess.run([*STREAMBORN, "inspect", state], check=True)


if __name__ == "__main__":
    announce("Starting Apache Kafka on 127.0.0.1")
    with ApacheBroker() as started:
        demonstrate(started)
