"""A job whose model works on a helper thread."""

import threading
from contextlib import chdir
from pathlib import Path

import pytest

from streamborn import load
from streamborn.runtime.runner import run_job
from streamborn.runtime.status import Status
from streamborn.settings.job import read_job
from streamborn.state.folder import StateFolder
from tests.runtime.support import file, run
from tests.support import append, digest, eventually, read, records

pytestmark = pytest.mark.usefixtures("here")
STATE = {"path": "state", "checkpoint_documents": 2500}
ROWS = records(6000)
ROWS[50::97] = ["not json"] * len(ROWS[50::97])
ROWS[3000] = {"text": "one class too many", "label": "refused"}
ROWS[:5] = [{"text": "w1", "label": f"class {k}"} for k in range(5)]


def result():
    return digest(load("state")), Path("out.jsonl").read_bytes(), Path("rejects.jsonl").read_bytes()


def test_neither_the_helper_nor_a_stop_under_way_changes_anything(two_cores, monkeypatch):
    monkeypatch.setattr("streamborn.runtime.pipeline.BATCH_RECORDS", 1000)
    Path("alone").mkdir()
    with chdir("alone"):
        run(ROWS, state=STATE, model={"max_classes": 5, "threads": 1})
        expected = result()
    assert not two_cores
    assert b"max_classes" in expected[2]

    run(state=STATE, model={"max_classes": 5})
    append("in.jsonl", ROWS)
    stop, status, saved = threading.Event(), Status(), set()

    def watch(stats, fraction):
        saved.add(StateFolder(Path("state")).last().accepted)
        if stats.read > 3000 and status.unsaved > stats.read - 2500:  # so a batch is under way
            stop.set()

    run_job(read_job(Path("job.toml")), watch, stop, status)
    assert two_cores
    assert saved == {0, sum(isinstance(row, dict) for row in ROWS[:2500])}
    assert StateFolder(Path("state")).last().accepted == len(read("out.jsonl")) < 5000
    run(state=STATE, model={"max_classes": 5})
    assert result() == expected


def test_the_end_of_a_backlog_is_written_though_no_more_comes(daemon):
    append("in.jsonl", records(1500))
    daemon(source=file("in.jsonl", follow=True), sink=file("out.jsonl")).has_read(1500)
    eventually(lambda: len(read("out.jsonl")) == 1500)
