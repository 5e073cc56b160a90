"""Wrote tests/fixtures/f005019, in a checkout of that commit. Never run it again.

Usage: python -m tests.promises.make_fixtures_f005019 FOLDER
"""

import json
import pickle
import sys
from contextlib import chdir
from pathlib import Path

import streamborn
from tests.command_line import cli
from tests.daemon import Daemon
from tests.promises.tickets import texts_and_labels
from tests.support import append, digest, parse

MODELS = {
    "semantic": ["--type", "semantic"],
    "columns": ["--category", "plan", "--number", "amount"],
    "several-labels": ["--multi-label", "--label", "tags"],
}


def rows(start, stop):
    pairs = enumerate(zip(*texts_and_labels(start, stop), strict=True), start)
    return [
        {
            "id": f"T{n}",
            "text": text,
            "label": label,
            "tags": [label, "urgent"] if n % 2 else [label],
            "plan": ("free", "pro")[n % 2],
            "amount": 10 * n,
        }
        for n, (text, label) in pairs
    ]


def models():
    append("in.jsonl", rows(0, 12))
    append("more.jsonl", rows(12, 18))
    expected = {}
    for name, flags in MODELS.items():
        path = f"{name}.safetensors"
        cli("learn", "in.jsonl", "-m", path, *flags)
        lines = parse(cli("predict", "more.jsonl", "-m", path).stdout)
        expected[name] = {"digest": digest(streamborn.load(path)), "lines": lines}
    Path("expected.json").write_text(json.dumps(expected))
    model = streamborn.SemanticBornClassifier(encoder="given")
    model.learn_many([("a late fee", [0.9, -0.1]), ("it crashed", [-0.2, 0.8])], ["billing", "bug"])
    Path("semantic.pickle").write_bytes(pickle.dumps(model))


def service():
    """Its checkpoint has six labels, and its journal a correction and six more."""
    tables = {
        "http": {"port": 0},
        "model": {"type": "born"},
        "learning": {"keep_days": 100_000},
        "state": {"path": "state", "checkpoint_seconds": 3600},
    }
    with Daemon(**tables) as running:
        running.ready().client().call("labels", [rows(0, 1)[0] | {"label": "typo"}, *rows(1, 6)])
        running.stop()
    with Daemon(**tables) as running:
        client = running.ready().client()
        client.call("predict", rows(6, 10))
        client.call("labels", [{"id": row["id"], "label": row["label"]} for row in rows(6, 9)])
        client.call("labels", [*rows(0, 1), *rows(10, 13)])
    for litter in ("log", "state/lock", "state/state.db-shm"):
        Path(litter).unlink(missing_ok=True)


if __name__ == "__main__":
    folder = Path(sys.argv[1]).absolute()
    for make in (models, service):
        (folder / make.__name__).mkdir(parents=True)
        with chdir(folder / make.__name__):
            make()
