"""The life of a job that has no end, on a followed file."""

import json
import signal
import socket
import subprocess
from datetime import datetime
from pathlib import Path

import pytest

from streamborn import BornClassifier, load
from streamborn.cli import progress
from streamborn.runtime.status import Status
from tests.command_line import cli
from tests.support import append, digest, eventually, read, records, stream, toml, trained

FILES = {
    "source": {"type": "file", "path": "in.jsonl", "follow": True},
    "sink": {"type": "file", "path": "out.jsonl"},
    "model": {"type": "born"},
}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_takes_a_checkpoint_while_idle(daemon, number):
    running = daemon(**FILES).ready()
    append("in.jsonl", records(50))
    assert "Stopped at a checkpoint." in running.has_read(50).stop(number)
    assert digest(load("state")) == digest(trained(BornClassifier(), *stream(50)))


def test_a_daemon_that_has_only_rejected_still_stops_with_success(daemon):
    append("in.jsonl", ["nonsense"])
    assert "1 rejected" in daemon(**FILES).has_read(1).stop()


def test_kills_and_rotations_change_nothing(daemon):
    rows, state = records(400), {"path": "state", "checkpoint_documents": 30}
    for part in range(4):
        running = daemon(**FILES, state=state).ready()
        append("in.jsonl", rows[100 * part : 100 * part + 70])
        running.has_read(70).kill()
        append("in.jsonl", rows[100 * part + 70 : 100 * part + 100])
        Path("in.jsonl").rename(f"in.jsonl.{part}")
    running = daemon(**FILES).ready()
    running.until(lambda: Path("out.jsonl").read_bytes().count(b"\n") >= 400)
    running.stop()
    assert [line["id"] for line in read("out.jsonl")] == [row["id"] for row in rows]
    assert digest(load("state")) == digest(trained(BornClassifier(), *stream(400)))


def test_metrics_count_what_happened(daemon):
    rows = records(1500)
    append("in.jsonl", [*rows, "nonsense", {"text": "unlabelled"}])
    running = daemon(**FILES, state={"path": "state", "checkpoint_documents": 1502})
    running.until(lambda: running.metrics().get("model_size_bytes", 0) > 10_000)
    metrics = running.metrics()
    counts = [metrics[f"{name}_total"] for name in ("read", "predicted", "learned", "rejected")]
    assert counts == [1502, 1501, 1500, 1]
    assert metrics["latency_seconds_count"] == 1502
    assert metrics["model_size_bytes"] == max(Path("state").glob("model-*")).stat().st_size
    assert metrics["checkpoint_age_seconds"] > 0
    pairs = list(zip(rows, read("out.jsonl"), strict=False))[-1000:]
    right = sum(row["label"] == line["label"] for row, line in pairs)
    unanswered = sum(line["label"] is None for _, line in pairs)
    assert right <= round(1000 * metrics["rolling_accuracy"]) <= right + unanswered
    assert running.get("/healthz") == running.get("/readyz") == (200, "ok\n")
    assert running.get("/other")[0] == 404


def test_a_stuck_loop_fails_its_health_check_and_can_still_be_stopped(daemon, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    append("in.jsonl", records(5000))
    metrics = {"port": 0, "stuck_seconds": 1}
    running = daemon(source=FILES["source"], metrics=metrics, stdout=subprocess.PIPE)
    running.process.stdout.read(1)  # and no more, so the pipe fills up
    running.until(lambda: running.get("/healthz")[0] == 503)
    assert "stuck" in running.get("/readyz")[1]
    assert "kept the last checkpoint" in running.stop()


def test_a_port_in_use_is_named(daemon):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"metrics on 127.0.0.1, port {port}" in daemon(
            **FILES, metrics={"port": port}
        ).ended(1)


@pytest.mark.usefixtures("here")
def test_every_line_of_a_json_log_is_json():
    append("in.jsonl", [{"body": "text"}])
    Path("job.toml").write_text(
        toml(source={"type": "file", "path": "in.jsonl"}, state={"path": "s"})
    )
    log = cli("run", "job.toml", "--log-format", "json", code=1).stderr
    last = [json.loads(line) for line in log.splitlines()][-1]
    assert last["level"] == "error"
    assert last["message"].startswith("every record was rejected")
    assert datetime.fromisoformat(last["time"]).tzinfo


def test_a_status_line_is_logged_only_after_something_was_read(monkeypatch, caplog):
    monkeypatch.setattr(progress, "_STATUS_SECONDS", 0)
    status = Status(lag=7)
    with caplog.at_level("INFO"), progress.status_lines(status) as watch:
        for status.stats.accepted in (0, 3, 3):
            watch(status.stats, None)
    assert caplog.messages == ["So far: 3 records read, 0 rejected, 7 unread."]


def test_nothing_is_left_to_compile_once_it_is_ready(daemon, here, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(here / "kernels"))
    Path("in.jsonl").touch()
    options = {"answers": {"explain": 3}, "learning": {"dedupe": True}}
    running = daemon(**FILES | options | {"model": {"max_features": 300}})
    eventually(lambda: running.get("/readyz")[0] == 200, seconds=300)
    compiled = sorted(here.glob("kernels/**/*.nbc"))
    assert compiled

    rows = [*records(300), {"id": "é", "text": "déjà vu", "label": "class 0"}]
    append("in.jsonl", [*rows, rows[0] | {"label": "corrected"}])
    assert running.has_read(302).metrics()["corrected_total"] == 1
    cli("forget", "--id", "é", "job.toml")
    assert "evicts" in running.stop()
    assert sorted(here.glob("kernels/**/*.nbc")) == compiled
