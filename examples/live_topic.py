"""Scores a River pipeline on a live Kafka topic of tickets, predicting each before learning it."""

import argparse
from itertools import islice

from river import evaluate, feature_extraction, metrics

from streamborn import HybridBornClassifier, iter_source

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("servers", help="such as localhost:9092")
parser.add_argument("topic")
parser.add_argument("--stop", type=int, help="after this many tickets; by default, never")
arguments = parser.parse_args()

tickets = iter_source(
    {"type": "kafka", "bootstrap_servers": arguments.servers, "topic": arguments.topic},
    text=["subject", "body"],
    label="queue",
    labelled_only=True,
)
model = feature_extraction.BagOfWords(ngram_range=(1, 2)) | HybridBornClassifier()
evaluate.progressive_val_score(
    islice(tickets, arguments.stop), model, metrics.Accuracy(), print_every=50
)
