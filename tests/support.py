"""What several test modules share."""

import json
import os
import random
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parent.parent
JOB = """
[source]
type = "file"
path = "in.jsonl"
[sink]
type = "file"
path = "out.jsonl"
[state]
path = "state"
"""


def describe(model):
    return model._learner.describe()


def digest(model):
    return describe(model).digest


def trained(model, texts, labels):
    model.learn_many(texts, labels)
    return model


def stream(n, seed=0, classes=5):
    """Texts and labels, in which words and classes keep arriving."""
    rng, texts, labels = random.Random(seed), [], []
    for i in range(n):
        k = rng.randrange(1 + classes * i // n)
        topical = [f"Topic{k}-{rng.randrange(12)}" for _ in range(rng.randrange(3))]
        common = [f"w{int(rng.paretovariate(0.4))}" for _ in range(rng.randrange(1, 45))]
        texts.append(" ".join(topical + common))
        labels.append(f"class {k}")
    return texts, labels


def records(n, seed=0):
    pairs = enumerate(zip(*stream(n, seed), strict=True))
    return [{"id": f"{seed}-{i}", "text": text, "label": label} for i, (text, label) in pairs]


def tickets():
    """The example tickets that have a label."""
    rows = [each for each in read(ROOT / "examples/tickets.jsonl") if "queue" in each]
    return [
        {"id": each["id"], "text": f"{each['subject']} {each['body']}", "label": each["queue"]}
        for each in rows
    ]


def clouds(n, seed=0, classes=4, length=12):
    """Signed vectors around a point for each class, and their labels."""
    rng = np.random.default_rng(seed)
    centres = np.random.default_rng(0).normal(size=(classes, length))
    ks = rng.integers(classes, size=n)
    return centres[ks] + 0.6 * rng.normal(size=(n, length)), [f"class {k}" for k in ks]


def as_lines(rows):
    """Rows that are already text are kept as they are."""
    return "".join((row if isinstance(row, str) else json.dumps(row)) + "\n" for row in rows)


def append(path, rows):
    with Path(path).open("a", encoding="utf-8") as file:
        file.write(as_lines(rows))


def parse(text):
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]


def read(path):
    return parse(Path(path).read_text(encoding="utf-8"))


def toml(**tables):
    def spell(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f'"{key}" = {spell(each)}' for key, each in value.items()) + "}"
        return json.dumps(value)

    return "".join(f"{name} = {spell(table)}\n" for name, table in tables.items())


def eventually(condition, seconds=90):
    """Wait for a true value, and return it. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def skip_outside_ci(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def drained(reader):
    with closing(reader):
        return [message for batch in iter(lambda: reader.read(50, 0.1), None) for message in batch]
