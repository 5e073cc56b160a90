"""A cluster learns, bit for bit, what one process does."""

import csv
import gzip
import socket
import ssl
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
from distributed import Client
from hypothesis import given
from hypothesis import strategies as st

from brokers.broker import free_ports
from streamborn import load
from streamborn._errors import StreambornError
from streamborn.plugins import Source, SourceError
from streamborn.plugins.registry import resolve
from streamborn.retrain import cluster
from streamborn.settings.job import Retraining
from streamborn_connectors.file import pieces
from tests.command_line import STREAMBORN, cli
from tests.retrain.support import digest_of, retrain, served, write_job
from tests.runtime.support import file
from tests.support import append, as_lines, describe, drained, eventually, read, records

pytestmark = pytest.mark.usefixtures("here")


@given(
    st.lists(st.lists(st.text('ab{\r\n "', max_size=30), max_size=12), min_size=1, max_size=3),
    st.integers(1, 9),
)
def test_the_pieces_hold_just_what_one_reader_would_read(monkeypatch, files, workers):
    monkeypatch.setattr(pieces, "_SMALLEST_PIECE", 1)
    for n, lines in enumerate([*files, [], []][:3]):
        Path(f"{n}.jsonl").write_bytes("\n".join(["{}", *lines]).encode())
    source = resolve(Source, file("*.jsonl", max_record_bytes=16))
    splits = source.split(None, workers)
    in_pieces = [each for piece in splits.pieces for each in drained(source.open_piece(piece))]
    assert in_pieces == drained(source.open(None))
    assert not drained(source.open(splits.span.end))


def test_a_worker_refuses_another_file_at_the_same_path():
    append("a.jsonl", records(5))
    [piece] = (source := resolve(Source, file("a.jsonl"))).split(None, 1).pieces
    append("a.jsonl", records(5, 1))
    assert len(drained(source.open_piece(piece))) == 5
    Path("a.jsonl").write_text(as_lines(records(20, 2)))
    with pytest.raises(SourceError, match="has changed"):
        drained(source.open_piece(piece))


def test_a_local_cluster_gives_the_serial_digest_and_rejects():
    write_job(retrain={"workers": 2})
    rows = [row | {"label": f"class {n % 30}"} for n, row in enumerate(records(6000))]
    append("data/a.jsonl", [*rows[:1000], "bad", *rows[1000:3000], "worse"])
    Path("data/b.jsonl.gz").write_bytes(gzip.compress(as_lines(rows[3000:4000]).encode()))
    Path("data/copy.jsonl").write_bytes(Path("data/a.jsonl").read_bytes())
    with Path("data/d.csv").open("w", newline="") as table:
        csv.writer(table).writerows([list(rows[0]), *(row.values() for row in rows[4000:5000])])
    assert "warning" not in cli("retrain", "job.toml").stderr
    append("data/a.jsonl", [*rows[5000:], "worst" * 2_000_000])  # more than a worker will hold
    assert "data/a.jsonl:3003-4003" in cli("retrain", "job.toml").stderr
    assert served() == digest_of(rows)
    origins = [each["origin"] for each in read("rejects.jsonl")]
    assert origins == ["data/a.jsonl:1001", "data/a.jsonl:3002", "data/a.jsonl:4003"]
    write_job()
    assert not retrain().stats.read


def test_workers_follow_classes_that_are_closed_and_renamed():
    model = {"type": "born", "classes": ["old", "kept"], "closed_classes": True}
    write_job(model=model)
    retrain(first=[{"text": "a start", "label": "old"}])
    cli("classes", "rename", "old", "new", "--job", "job.toml")
    write_job(model=model, retrain={"workers": 1})
    append("data/b.jsonl", [{"text": "more", "label": each} for each in ("old", "odd", "kept")])
    assert "serially" not in cli("retrain", "job.toml").stderr
    assert describe(load("state")).classes == {"new": 3, "kept": 2}
    assert [each["origin"] for each in read("rejects.jsonl")] == ["data/b.jsonl:2"]


def test_a_separate_cluster_gives_the_serial_digest_though_a_worker_is_killed():
    address = f"tcp://127.0.0.1:{free_ports(1)[0]}"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    rows = records(5000) * 30
    write_job(retrain={"scheduler": address})
    append("data/a.jsonl", ["bad", *rows, "worse"])
    with ExitStack() as started:

        def start(*command, **options):
            process = started.enter_context(subprocess.Popen(command, **options))
            started.callback(process.kill)
            return process

        dask, quiet = [sys.executable, "-m", "dask"], {"stderr": subprocess.DEVNULL, "cwd": "data"}
        start(*dask, "scheduler", *local, "--port", address.rpartition(":")[2], **quiet)
        worker = [*dask, "worker", address, *local, "--no-nanny", "--nthreads", "1"]
        victim, _ = (start(*worker, "--name", name, **quiet) for name in ("victim", "other"))
        watcher = started.enter_context(Client(address, timeout=90))
        watcher.wait_for_workers(2, timeout=90)
        job = start(*STREAMBORN, "retrain", "job.toml", stderr=subprocess.PIPE, text=True)
        eventually(lambda: any("learn" in key for key in watcher.processing("victim").popitem()[1]))
        victim.kill()
        log = job.communicate(timeout=200)[1]
        assert job.returncode == 0, log
    assert served() == digest_of(rows)
    assert [each["raw"] for each in read("rejects.jsonl")] == ["bad", "worse"]


def test_a_local_cluster_listens_on_loopback_only():
    with cluster.cluster_for(Retraining(workers=1)):
        ours = [psutil.Process(), *psutil.Process().children(recursive=True)]
        alive = [each for each in ours if each.status() != psutil.STATUS_ZOMBIE]
        sockets = [each for process in alive for each in process.net_connections()]
    listening = [each.laddr.ip for each in sockets if each.status == "LISTEN"]
    assert {each.removeprefix("::ffff:") for each in listening} == {"127.0.0.1"}


def test_a_scheduler_that_does_not_answer_is_named_and_nothing_is_lost(monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 1)
    rows = records(10)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        write_job(retrain={"scheduler": address})
        with pytest.raises(StreambornError, match=f"cannot reach the Dask scheduler.*{address}"):
            retrain(a=rows)
    write_job()
    retrain()
    assert served() == digest_of(rows)


@pytest.mark.parametrize(
    ("tables", "reason"),
    [
        ({"model": {"type": "hybrid"}}, "cannot merge"),
        ({"model": {"type": "born", "half_life": 10}}, "half-life"),
        ({"model": {"type": "born", "max_features": 10_000}}, "max_features"),
        ({"learning": {"dedupe": True}}, "keeps documents"),
    ],
)
def test_what_cannot_merge_says_so_and_runs_serially(caplog, tables, reason):
    write_job(retrain={"workers": 2}, **tables)
    assert retrain(a=records(10)).version == 1
    assert "Running serially" in caplog.text
    assert reason in caplog.text


def test_a_local_cluster_takes_no_caller_without_its_credentials():
    with cluster.cluster_for(Retraining(workers=1)) as local:
        assert local.result(local.submit(abs, -1)) == 1
        addresses = [local.client.scheduler.address, *local.client.nthreads()]
        assert all(each.startswith("tls://127.0.0.1") for each in addresses)
        stranger = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        stranger.check_hostname, stranger.verify_mode = False, ssl.CERT_NONE
        for address in addresses:
            plain = socket.create_connection(address.removeprefix("tls://").split(":"), timeout=30)
            refused = pytest.raises(OSError, match=r"(?i)certificate|reset|EOF")
            with refused, plain, stranger.wrap_socket(plain, suppress_ragged_eofs=False) as secured:
                secured.recv(1)
