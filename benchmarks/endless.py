"""Life on an endless feed: abstaining, drift, caps and late labels."""

import json
import random
import time

import numpy as np

from benchmarks import corpora
from benchmarks.accuracy import evaluate
from benchmarks.jobs import Job
from benchmarks.timing import against, median_seconds
from streamborn import BornClassifier, HybridBornClassifier
from tests.daemon import Daemon
from tests.support import as_lines, parse

SOAK_DOCUMENTS, LATENESS = 10_000_000, 100_000


def after_a_change_of_labels(estimator, half_life, rename=False):
    """Give the accuracy on the last 3,000 of 20ng, whose labels all change at mid-stream."""
    texts, labels = corpora.read(*corpora.files("20ng"))
    names, half = sorted(set(labels)), len(labels) // 2
    others = [f"new {name}" for name in names] if rename else names[1:] + names[:1]
    labels[half:] = [others[names.index(label)] for label in labels[half:]]
    guesses = estimator(half_life=half_life).predict_learn_many(texts, labels)
    return np.mean(np.array(guesses[-3000:]) == labels[-3000:])


def accuracy(scratch):
    """Accuracy in % with abstaining, drift, a cap and late labels"""
    for name in ("20ng", "r52", "banking77"):
        [found] = evaluate("hybrid", *corpora.files(name), "--target-precision", "0.97")
        result = (
            f"{100 * found['answered_accuracy']:.1f} right, {100 * found['coverage']:.1f} answered"
        )
        yield {"case": f"{name}, target 0.97", "result": result}
    for rename in (False, True):
        for estimator in (BornClassifier, HybridBornClassifier):
            plain, decayed = (after_a_change_of_labels(estimator, n, rename) for n in (None, 2000))
            case = f"{estimator._type}, labels {'renamed' if rename else 'swapped'}"
            yield {
                "case": case,
                "result": f"{100 * plain:.1f}; half-life 2,000: {100 * decayed:.1f}",
            }
    for options in ("--set max_features=100000", "--set max_features=50000", "--delay 1000"):
        [found] = evaluate("hybrid", *corpora.files("20ng"), *options.split())
        yield {"case": f"20ng, {options}", "result": f"{100 * found['accuracy']:.1f}"}


def joining(scratch):
    """r8 ten times over with shuffled labels on a second source, against inline labels"""
    rows = parse(corpora.content(*corpora.files("r8")).decode())
    rows = [row | {"id": f"{copy}-{row['id']}"} for copy in range(10) for row in rows]
    documents = as_lines({"id": row["id"], "text": row["text"]} for row in rows).encode()
    plain = Job(scratch / "plain", as_lines(rows).encode())
    joined = Job(scratch / "joined", documents, 'labels = { type = "file", path = "labels.jsonl" }')
    random.Random(0).shuffle(rows)
    labels = as_lines({"id": row["id"], "label": row["label"]} for row in rows)
    (joined.folder / "labels.jsonl").write_text(labels)
    plain.run()  # compiles
    seconds = median_seconds({"plain": plain.run, "joined": joined.run})
    yield {
        **{f"{name} docs/s": f"{len(rows) / taken:,.0f}" for name, taken in seconds.items()},
        "ratio (aim)": against(seconds["plain"] / seconds["joined"], 0.4, "{:.2f}×"),
    }


def write_soak_feeds(folder):
    """Each document has four words of its class, three common ones, and one that is new."""
    generator = np.random.default_rng(0)
    with (
        (folder / "in.jsonl").open("w") as documents,
        (folder / "labels.jsonl").open("w") as labels,
    ):
        # The job reads its sources in step, so this many repeats keep the labels that late.
        labels.writelines(f'{{"id": "early {n % 2048}", "label": "0"}}\n' for n in range(LATENESS))
        for start in range(0, SOAK_DOCUMENTS, 100_000):
            draws = generator.integers([10, 50, 50, 50, 50, 99, 99, 99], size=(100_000, 8))
            for n, (k, *words) in enumerate(draws.tolist(), start):
                text = [f"t{k}x{w}" for w in words[:4]] + [f"c{w}" for w in words[4:]] + [f"n{n}"]
                documents.write(json.dumps({"id": n, "text": " ".join(text)}) + "\n")
                labels.write(f'{{"id": {n}, "label": "{k}"}}\n')


def soak(scratch):
    """Ten million documents with ever-new words, labels 100,000 late, and max_features = 500,000"""
    write_soak_feeds(scratch)
    job = {
        "source": {"type": "file", "path": "in.jsonl", "follow": True},
        "labels": {"type": "file", "path": "labels.jsonl", "follow": True},
        "model": {"max_features": 500_000},
    }
    with Daemon(folder=scratch, **job) as daemon:
        daemon.has_read(1)
        rates = []
        for tenth in range(1, 11):
            started, memory, disk = time.monotonic(), 0, 0
            first = now = daemon.metrics()
            while now["predicted_total"] < tenth * SOAK_DOCUMENTS / 10:
                time.sleep(0.5)
                now = daemon.metrics()
                memory = max(memory, now["process_resident_memory_bytes"])
                disk = max(disk, _bytes_in(scratch / "state"))
            read = now["predicted_total"] - first["predicted_total"]
            rates.append(read / (time.monotonic() - started))
            yield {
                "tenth": str(tenth),
                "docs/s": f"{rates[-1]:,.0f}",
                "most memory": f"{memory / 1e6:.0f} MB",
                "most disk": f"{disk / 1e6:.0f} MB",
                "waiting": f"{now['waiting_documents']:,.0f}",
                "against the second (target)": (
                    against(rates[-1] / rates[1], 0.8, "{:.2f}×") if tenth == 10 else ""
                ),
            }


def recurring_pairs(scratch):
    """Three million documents over 5,000 words in 200 classes, with and without a cap"""
    generator, path = np.random.default_rng(0), scratch / "in.jsonl"
    for cap in (25_000, 0):
        (folder := scratch / str(cap)).mkdir()
        job = {"source": {"type": "file", "path": str(path), "follow": True}}
        path.write_text("")
        with Daemon(folder=folder, **job, model={"max_features": cap}) as daemon:
            for million in range(1, 4):
                draws = generator.integers([200, 5, *[5000] * 7], size=(1_000_000, 9))
                draws[:, 1] += 5 * draws[:, 0]  # a word that speaks for the class
                with path.open("a") as file:
                    for k, *words in draws.tolist():
                        text = " ".join(f"w{word}" for word in words)  # and too long for pairs
                        file.write(json.dumps({"text": text + " w0" * 25, "label": k}) + "\n")
                memory = 0
                while (now := daemon.metrics())["read_total"] < million * 1_000_000:
                    memory = max(memory, now["process_resident_memory_bytes"])
                    time.sleep(0.2)
                yield {
                    "max_features": f"{cap:,}",
                    "documents": f"{million:,} million",
                    "most memory": f"{memory / 1e6:.0f} MB",
                    "model file": f"{now['model_size_bytes'] / 1e6:.1f} MB",
                    "rolling accuracy": f"{100 * now['rolling_accuracy']:.1f}",
                }


def _bytes_in(folder):
    try:
        return sum(path.stat().st_size for path in folder.iterdir())
    except FileNotFoundError:  # a checkpoint has just moved on
        return 0
