from pathlib import Path

from streamborn import BornClassifier, load
from streamborn.retrain import rebuilding, retraining, undoing
from streamborn.settings.job import read_job
from streamborn.state.folder import StateFolder
from tests.runtime.support import file
from tests.support import append, digest, toml, trained

STATE = StateFolder(Path("state"))


def write_job(name="job.toml", **tables):
    Path("data").mkdir(exist_ok=True)
    job = {"source": file("data"), "rejects": file("rejects.jsonl"), "state": {"path": "state"}}
    Path(name).write_text(toml(**job | {"model": {"type": "born"}} | tables))


def retrain(from_scratch=False, **nights):
    """Add rows to the files that are named, and retrain in this process."""
    for name, rows in nights.items():
        append("labels.jsonl" if name == "labels" else f"data/{name}.jsonl", rows)
    job = read_job(Path("job.toml"))
    if from_scratch:
        return rebuilding.rebuild(job, lambda *progress: None).conclusion
    return retraining.retrain(job, lambda *progress: None)


def roll_back(number=None, force=False):
    return undoing.roll_back(STATE, number, force, {})


def digest_of(rows):
    texts, labels = [row["text"] for row in rows], [row["label"] for row in rows]
    return digest(trained(BornClassifier(), texts, labels))


def served():
    return digest(load("state"))


def contents(folder="state"):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def topical(count, first=0, shift=0):
    """Easy documents. With `shift`, every label is wrong."""
    return [
        {"id": n, "text": f"topic{n % 4} word{n % 9} own{n}", "label": f"class {(n + shift) % 4}"}
        for n in range(first, first + count)
    ]
