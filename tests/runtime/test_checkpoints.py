"""Checkpoints in the background, and the way back from a damaged model file."""

import shutil
import threading
from pathlib import Path

import pytest

from streamborn import load
from streamborn.runtime.stores import single
from streamborn.state import folder as state_folder
from streamborn.state.atomic import write_atomically
from streamborn.state.folder import StateFolder
from tests.command_line import cli
from tests.retrain.support import digest_of, topical
from tests.runtime.support import file, label, run
from tests.serve.support import service
from tests.support import describe, digest, eventually, read, records

pytestmark = pytest.mark.usefixtures("here")
OFTEN = {"path": "state", "checkpoint_documents": 100}


@pytest.fixture
def _all_are_large(monkeypatch):
    monkeypatch.setattr(single, "_LARGE_MODEL_BYTES", 0)


@pytest.mark.usefixtures("_all_are_large")
@pytest.mark.parametrize(
    "model", [{"max_features": 300, "half_life": 500}, {"type": "sphere"}], ids=str
)
def test_each_file_holds_the_model_of_its_own_moment(monkeypatch, model):
    digests, write = [], state_folder.write_model

    def note(path, content, **options):
        write(path, content, **options)
        digests.append((digest(load(path)), threading.current_thread() is threading.main_thread()))

    monkeypatch.setattr(state_folder, "write_model", note)
    run(records(450), model=model, state=OFTEN)
    in_background, digests = digests, []
    monkeypatch.setattr(single, "_LARGE_MODEL_BYTES", 1 << 40)
    run(model=model, state=OFTEN | {"path": "calm"}, sink=file("calm.jsonl"))
    assert [each for each, _ in in_background] == [each for each, _ in digests]
    assert [is_main for _, is_main in in_background] == [True, False, False, False, False, True]


@pytest.mark.usefixtures("_all_are_large")
def test_labels_that_come_while_a_model_is_written_are_neither_lost_nor_doubled(monkeypatch):
    rows, may_write, write = topical(160), threading.Event(), state_folder.write_model
    with service(model={"type": "born"}, state=OFTEN) as client:
        is_writing = threading.Event()

        def held_up(*arguments, **options):
            is_writing.set()
            may_write.wait()
            write(*arguments, **options)

        monkeypatch.setattr(state_folder, "write_model", held_up)
        client.call("labels", rows[:100])
        is_writing.wait(60)
        rows[0] |= {"label": "corrected"}
        client.call("labels", [rows[0], *rows[100:]])
        shutil.copytree("state", "killed before")
        may_write.set()
        eventually(lambda: describe(load("state")).documents == 100 and not client.status.is_saving)
        assert len(client.labels()) == 160
        shutil.copytree("state", "killed after")
    for path in ("state", "killed before", "killed after"):
        with service(model={"type": "born"}, state={"path": path}) as client:
            assert client.labels() == {str(row["id"]): row["label"] for row in rows}
        assert digest(load(path)) == digest_of(rows)


def damage():
    folder = StateFolder(Path("state"))
    folder.model_path(folder.last().model_number).write_bytes(b"damaged")


def test_recovering_replays_to_the_same_model_and_lines():
    run(records(250), model={}, state=OFTEN)
    calm = digest(load("state")), read("out.jsonl")
    assert "nothing to recover" in cli("recover", "job.toml", code=2).stderr
    damage()
    assert "streamborn recover" in cli("run", "job.toml", code=1).stderr
    assert "learns 50 labels anew" in cli("recover", "job.toml").stderr
    cli("run", "job.toml")
    assert (digest(load("state")), read("out.jsonl")) == calm


def test_a_job_that_keeps_documents_recovers_from_them_but_never_past_a_forget():
    rows = topical(250)
    run(
        [row | {"label": None} for row in rows],
        [label(r["id"], r["label"]) for r in rows],
        state=OFTEN,
    )
    damage()
    assert "kept documents again" in cli("recover", "job.toml").stderr
    assert digest(load("state")) == digest_of(rows)
    cli("forget", "--id", 1, "job.toml")
    damage()
    assert "no older checkpoint" in cli("recover", "job.toml", code=2).stderr


def test_replicas_need_no_hard_links(monkeypatch):
    def refuse(*paths):
        raise OSError(95, "Operation not supported")

    monkeypatch.setattr(Path, "hardlink_to", refuse)
    for content in (b"first", b"second"):
        write_atomically(Path("base"), content, replace=False)
    assert Path("base").read_bytes() == b"first"
