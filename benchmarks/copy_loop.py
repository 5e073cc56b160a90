"""The daemon's peer: kafka-python, tuned, copying one topic to another and nothing more."""

import sys

from kafka import KafkaConsumer, KafkaProducer, TopicPartition


def copy(servers, source, sink):
    consumer = KafkaConsumer(
        bootstrap_servers=servers, auto_offset_reset="earliest", max_poll_records=1024
    )
    consumer.assign([TopicPartition(source, n) for n in consumer.partitions_for_topic(source)])
    producer = KafkaProducer(bootstrap_servers=servers, linger_ms=20, batch_size=1 << 18)
    while True:
        for records in consumer.poll(100).values():
            for record in records:
                producer.send(sink, record.value, record.key)


if __name__ == "__main__":
    copy(*sys.argv[1:])
