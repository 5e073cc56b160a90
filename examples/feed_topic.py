"""Sends the example tickets to a Kafka topic, at a steady rate."""

import argparse
import time
from pathlib import Path

from kafka import KafkaProducer

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("servers", help="such as localhost:9092")
parser.add_argument("topic")
parser.add_argument("--rate", type=float, default=100, help="tickets a second")
arguments = parser.parse_args()

producer = KafkaProducer(bootstrap_servers=arguments.servers)
for ticket in Path(__file__).with_name("tickets.jsonl").read_bytes().splitlines():
    producer.send(arguments.topic, ticket).get(timeout=30)
    time.sleep(1 / arguments.rate)
producer.close()
