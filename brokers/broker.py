"""What both kinds of broker offer. It uses librdkafka, so that kafka-python meets a stranger."""

import json
import secrets
import socket
import time

import confluent_kafka

QUIET = {"log_level": 0, "reconnect.backoff.max.ms": 500}


class Broker:
    address: str
    client: dict  # the options that kafka-python needs for it

    def topic(self, partitions=1, **config):
        """Create a topic under a new name."""
        name = f"topic-{secrets.token_hex(4)}"
        self.create(name, partitions, **config)
        return name

    def settings(self, topic, **others):
        """Return a job's table for the topic."""
        client = self.client | others.pop("client", {})
        table = {"type": "kafka", "bootstrap_servers": self.address, "topic": topic}
        return table | ({"client": client} if client else {}) | others

    def producer(self, **options):
        defaults = {"enable.idempotence": True, "message.max.bytes": 20 << 20, **QUIET}
        return confluent_kafka.Producer({"bootstrap.servers": self.address, **defaults, **options})

    def consumer(self, group="reader"):
        options = {"enable.auto.commit": False, "enable.partition.eof": True, **QUIET}
        options |= {"fetch.wait.max.ms": 20, "group.id": group, "bootstrap.servers": self.address}
        return confluent_kafka.Consumer(options)

    def send(self, topic, values, partition=None, producer=None, key=None, **others):
        """Deliver values, with dicts as JSON, to one partition or to each in turn."""
        producer, failures = self.producer() if producer is None else producer, []
        count = len(producer.list_topics(topic, 30).topics[topic].partitions)
        for n, value in enumerate(values):
            producer.produce(
                topic,
                json.dumps(value) if isinstance(value, dict) else value,
                key(value) if callable(key) else key,
                partition=n % count if partition is None else partition,
                on_delivery=lambda error, _: error and failures.append(error),
                **others,
            )
            if n % 10_000 == 9_999:
                producer.flush(60)
        assert not producer.flush(60)
        assert not failures, failures[0]

    def messages(self, topic):
        """Return all that the topic holds now."""
        consumer, messages, deadline = self.consumer(), [], time.monotonic() + 120
        unfinished = set(consumer.list_topics(topic, 30).topics[topic].partitions)
        start = confluent_kafka.OFFSET_BEGINNING
        consumer.assign([confluent_kafka.TopicPartition(topic, n, start) for n in unfinished])
        while unfinished:
            assert time.monotonic() < deadline
            if (message := consumer.poll(0.1)) is None:
                continue
            if not message.error():
                messages.append(message)
            elif message.error().code() == confluent_kafka.KafkaError._PARTITION_EOF:
                unfinished.discard(message.partition())
        consumer.close()
        return messages

    def records(self, topic):
        return [json.loads(message.value()) for message in self.messages(topic)]


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports
