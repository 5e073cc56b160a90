"""`backup`, and the settings that let a state folder stand for its job."""

import json
import shutil
import stat
from contextlib import ExitStack
from pathlib import Path

import pytest

from streamborn import load
from streamborn.settings.job import read_job
from streamborn.settings.saved import save_settings
from tests.command_line import cli
from tests.labels.test_erasing import SECRET, WORD, holders
from tests.retrain.support import STATE, digest_of, served
from tests.runtime.support import run
from tests.serve.support import kill_and_restore, service
from tests.support import ROOT, append, digest, read, records, toml

pytestmark = pytest.mark.usefixtures("here")
BORN = {"type": "born"}
ROWS = records(30)


@pytest.mark.parametrize("how", ["running", "stopped", "killed"])
def test_a_backup_has_every_label_and_works_elsewhere(how):
    with ExitStack() as running:
        client = running.enter_context(service(model=BORN, state={"path": "old"}))
        client.call("labels", [*ROWS, SECRET])
        if how == "killed":
            kill_and_restore(running, ["old"])
        elif how == "stopped":
            running.close()
        cli("backup", "old", "-o", "backups/one")
    cli("forget", "--id", "secret", "old")
    cli("forget", "--force", "--id", "yet to come", "old")
    assert cli("inspect", "old", "--forgotten").stdout == "secret\nyet to come\n"

    shutil.move("backups/one", "state")
    assert stat.S_IMODE(Path("state").stat().st_mode) == 0o700
    cli("forget", "--as-in", "old", "state")
    assert holders(WORD) == []
    cli("retrain", "state", "--from-scratch")
    assert served() == digest_of(ROWS)
    with service(model=BORN) as client:
        assert len(client.labels()) == 30
        assert client.call("labels", SECRET | {"id": "yet to come"})["status"] == "forgotten"


def test_a_restored_job_goes_on_from_its_backup_and_forgets_what_it_has_yet_to_read():
    run(ROWS[:10], [])
    cli("retrain", "job.toml", "--from-scratch")
    Path("backup").mkdir()
    cli("backup", "job.toml", "-o", "backup")
    run([SECRET, *ROWS[10:]], [])
    lines = read("out.jsonl")
    shutil.rmtree("state")
    Path("job.toml").unlink()
    cli("forget", "--force", "--id", "secret", "backup")
    cli("run", "backup")
    assert digest(load("backup")) == digest_of(ROWS)
    assert read("out.jsonl")[: len(lines)] == lines


def test_a_document_that_was_forgotten_by_its_text_is_forgotten_in_a_backup_too():
    rows = [{"text": row["text"], "label": row["label"]} for row in [*ROWS, SECRET]]
    run(rows)
    cli("backup", "state", "-o", "backup")
    append("gone.jsonl", rows[-1:])
    cli("forget", "gone.jsonl", "-m", "state")
    cli("forget", "--as-in", "state", "backup")
    assert digest(load("backup")) == digest_of(ROWS)


def test_a_backup_overwrites_nothing():
    assert "no checkpoint" in cli("backup", ".", "-o", "other", code=2).stderr
    run(ROWS)
    Path("full").mkdir()
    Path("full/.hidden").touch()
    for target in ("full", "job.toml", "state", "state/inside"):
        cli("backup", "job.toml", "-o", target, code=2)
    assert [each.name for each in Path("full").iterdir()] == [".hidden"]


def test_a_backup_that_fails_leaves_nothing(monkeypatch):
    def fail(descriptor):
        raise OSError(28, "No space left on device")

    run(ROWS, [])
    before = sorted(Path().iterdir())
    with monkeypatch.context() as patch:
        patch.setattr("streamborn.state.backup.sync", fail)
        assert "No space left" in cli("backup", "state", "-o", "copy", code=1).stderr
    STATE.model_path(STATE.last().model_number).write_bytes(b"damaged")
    assert "is damaged" in cli("backup", "state", "-o", "copy", code=1).stderr
    assert sorted(Path().iterdir()) == before


def test_a_folder_of_replicas_is_backed_up():
    replicas = ROOT / "tests/fixtures/format-1/replicas"
    cli("backup", replicas, "-o", "copy")
    assert digest(load("copy")) == digest(load(replicas))


def test_a_state_folder_holds_no_secret(monkeypatch):
    login = {"mechanism": "SCRAM-SHA-256", "username": "me", "password": "hush-1"}
    registry = {"url": "https://registry.example", "username": "me", "password": "${PASSWORD}"}
    source = {"type": "kafka", "bootstrap_servers": "127.0.0.1:1", "topic": "t", "sasl": login}
    source["client"] = {"ssl_password": "hush-2"}
    source["codec"] = {"type": "avro", "registry": registry}
    tables = {"source": source, "http": {"token": "hush-3"}, "state": {"path": "state"}}
    Path("job.toml").write_text(toml(**tables))
    monkeypatch.setenv("PASSWORD", "hush-4")
    job = read_job(Path("job.toml"))
    STATE.create()
    save_settings(STATE, job.tables_to_save())
    assert holders(b"hush") == []

    assert "STREAMBORN_SOURCE_SASL_PASSWORD is not set" in cli("run", "state", code=2).stderr
    monkeypatch.setenv("STREAMBORN_SOURCE_SASL_PASSWORD", "hush-1")
    monkeypatch.setenv("STREAMBORN_SOURCE_CLIENT_SSL_PASSWORD", "hush-2")
    assert read_job(Path("state"), serves=False).source == job.source
    monkeypatch.setenv("STREAMBORN_TOKEN", "hush-3")
    assert read_job(Path("state")).http == job.http


def test_every_command_works_on_what_review_keeps(daemon, monkeypatch):
    append("export.jsonl", [row | {"label": None} for row in ROWS])
    flags = ["export.jsonl", "--no-browser", "--port", 0, "--token", "hush", "--state", "state"]
    running = daemon(*flags, command="review").ready()
    client = running.client()
    labels = [{"id": row["id"], "label": row["label"]} for row in ROWS]
    client.call("labels", labels, Authorization="Bearer hush")
    Path("elsewhere").mkdir()
    with monkeypatch.context() as patch:
        patch.chdir("elsewhere")
        cli("retrain", "../state", "--from-scratch", "--type", "born")
        running.kill()
        cli("forget", "--id", "0-0", "../state")
        cli("classes", "retire", "class 4", "--job", "../state")
        cli("backup", "../state", "-o", "copy")
        cli("retrain", "copy", "--from-scratch")
        assert json.loads(cli("inspect", "copy", "--json").stdout)["kept_labels"] == 29
    assert holders(b"hush") == []
    rest = [row for row in ROWS[1:] if row["label"] != "class 4"]
    assert digest(load("elsewhere/copy")) == digest_of(rest)
