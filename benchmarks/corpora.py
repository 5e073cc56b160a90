"""The public corpora, which tests and benchmarks find through STREAMBORN_DATA."""

import gzip
import json
import os
from pathlib import Path

NAMES = ("20ng", "r8", "r52", "webkb", "banking77", "sms")

_named = os.environ.get("STREAMBORN_DATA", "")
FOLDER = Path(_named).resolve() if os.path.isdir(_named) else None  # noqa: PTH112


def files(name):
    """A corpus's stream is its train file and then its test file, or its only file."""
    whole = FOLDER / f"{name}.jsonl.gz"
    parts = [FOLDER / f"{name}-{part}.jsonl.gz" for part in ("train", "test")]
    return [whole] if whole.exists() else parts


def read(*paths, field="text", label="label"):
    records = [json.loads(line) for line in content(*paths).splitlines()]
    return [record[field] for record in records], [record[label] for record in records]


def paper_features(name):
    """Give the Born paper's train matrix and labels, and then its test ones."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    (train, y), (test, z) = (read(path, field="tokens") for path in files(f"paper-tokens/{name}"))
    vectorizer = TfidfVectorizer(analyzer=list)
    return vectorizer.fit_transform(train), y, vectorizer.transform(test), z


def content(*paths):
    return b"".join(gzip.decompress(path.read_bytes()) for path in paths)
