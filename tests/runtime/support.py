import threading
from pathlib import Path

from streamborn.runtime.runner import run_job
from streamborn.runtime.status import Status
from streamborn.settings.job import read_job
from tests.support import append, toml


def file(path, **options):
    return {"type": "file", "path": path, **options}


def run(documents=(), labels=None, **tables):
    """Add to the job's files, run it to their end, and return its stats."""
    job = {"source": file("in.jsonl"), "sink": file("out.jsonl"), "rejects": file("rejects.jsonl")}
    job |= {"state": {"path": "state"}, "model": {"type": "born"}}
    append("in.jsonl", documents)
    if labels is not None:
        append("labels.jsonl", labels)
        job["labels"] = file("labels.jsonl")
    Path("job.toml").write_text(toml(**job | tables))
    run_job(
        read_job(Path("job.toml")), lambda *progress: None, threading.Event(), status := Status()
    )
    return status.stats


def document(id_, text=None, **others):
    return {"id": id_, "text": text or f"about {id_}", **others}


def label(id_, name):
    return {"id": id_, "label": name}
