"""The public corpora, which tests and benchmarks find through STREAMBORN_DATA."""

import gzip
import json
import os
from pathlib import Path

NAMES = ("20ng", "r8", "r52", "webkb", "banking77", "sms")


def folder():
    path = os.environ.get("STREAMBORN_DATA")
    return Path(path).resolve() if path and Path(path).is_dir() else None


def files(name):
    """A corpus's stream is its train file and then its test file, or its only file."""
    whole = folder() / f"{name}.jsonl.gz"
    parts = [folder() / f"{name}-{part}.jsonl.gz" for part in ("train", "test")]
    return [whole] if whole.exists() else parts


def read(*paths, field="text"):
    records = [json.loads(line) for line in content(*paths).splitlines()]
    return [record[field] for record in records], [record["label"] for record in records]


def content(*paths):
    return b"".join(gzip.decompress(path.read_bytes()) for path in paths)
