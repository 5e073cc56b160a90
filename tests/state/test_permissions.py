"""Who can read a state folder."""

import os
import shutil
import stat
from pathlib import Path

import pytest

from streamborn import BornClassifier, save
from streamborn.state import atomic
from streamborn.state.model_file import read_model
from streamborn.state.shards import ReplicaManifest, ShardFolder
from tests.command_line import cli
from tests.runtime.support import run
from tests.serve.support import service
from tests.support import ROOT, append, records


@pytest.fixture(autouse=True)
def _usual_umask(here):
    old = os.umask(0o022)
    yield
    os.umask(old)


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def open_to_others():
    return [path for path in [Path("state"), *Path("state").rglob("*")] if mode(path) & 0o077]


def test_a_service_keeps_its_documents_to_its_owner():
    with service() as client:
        client.call("labels", records(3))
        assert {"journal", "state.db-wal"} <= {path.name for path in Path("state").iterdir()}
        assert open_to_others() == []
    assert open_to_others() == []


def test_so_does_a_retraining_while_its_sinks_stay_as_the_umask_has_them():
    run(records(3), [])
    append("in.jsonl", records(3, seed=1))
    cli("retrain", "job.toml")
    assert open_to_others() == []
    assert mode("out.jsonl") == 0o644


def test_a_folder_of_an_earlier_release_is_closed(here):
    shutil.copytree(ROOT / "tests/fixtures/4ccbf67/retraining", here, dirs_exist_ok=True)
    Path("state").chmod(0o755)
    Path("state/state.db").chmod(0o644)
    cli("run", "job.toml")
    assert [path for path in open_to_others() if path.parent.name != "candidate"] == []


def test_a_folder_that_belongs_to_everyone_stays_so_but_not_the_files():
    Path("state").mkdir()
    Path("state").chmod(0o1777)
    run(records(3), [])
    assert open_to_others() == [Path("state")]


def test_so_does_a_folder_with_files_of_others():
    Path("state").mkdir()
    Path("state/notes.txt").touch()
    run(records(3), [])
    assert open_to_others() == [Path("state"), Path("state/notes.txt")]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_leaves_a_jobs_files_to_its_owner():
    run(records(3), [])
    for path in [Path("state"), *Path("state").iterdir()]:
        os.chown(path, 1234, 1234)
    cli("forget", "--id", "0-1", "job.toml")
    assert {path.stat().st_uid for path in Path("state").glob("[ms]*")} == {1234}


@pytest.mark.parametrize(
    ("before", "folder", "files"),
    [(None, 0o700, 0o600), (0o755, 0o700, 0o600), (0o775, 0o770, 0o660)],
)
def test_replicas_share_their_folder_with_those_who_may_write_to_it(before, folder, files):
    if before:
        Path("state").mkdir()
        Path("state").chmod(before)
    save(BornClassifier(), "model")
    shards = ShardFolder(Path("state"))
    shards.settle(ReplicaManifest({}, True, None), read_model(Path("model")))
    shards.tidy()
    assert (mode("state"), mode("state/base.safetensors")) == (folder, files)


def test_where_a_sync_leaves_the_drives_cache_the_full_one_is_asked_for(monkeypatch):
    asked = []
    monkeypatch.setattr("fcntl.F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr("fcntl.fcntl", lambda descriptor, command: asked.append(command))
    atomic.write_atomically(Path("file"), b"content")
    assert asked == [51, 51]  # the file, and its name
