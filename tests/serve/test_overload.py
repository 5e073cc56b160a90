"""Callers who send nothing, or too slowly, and a disk that is full."""

import errno
import os
import resource
import socket
from contextlib import ExitStack

import psutil
import pytest

from streamborn.serve import connections
from streamborn.state import journal
from tests.support import eventually

LABEL = {"id": 1, "text": "a", "label": "b"}
POST = b"POST /v1/predict HTTP/1.1\r\nHost: localhost\r\n"


def connect(client, opened):
    return opened.enter_context(socket.create_connection(client.address.split(":"), timeout=60))


@pytest.fixture
def _many_descriptors():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 2048), limits[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.mark.usefixtures("_many_descriptors")
def test_idle_connections_leave_the_job_its_descriptors(daemon):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, limits[1]))
    running = daemon(http={"port": 0}, state={"path": "state", "checkpoint_seconds": 0.1})
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    client = running.ready().client()
    with ExitStack() as opened:
        for _ in range(1100):
            connect(client, opened)
        assert client.call("labels", LABEL)["status"] == "learned"
        assert psutil.Process(running.process.pid).num_fds() < 900
        assert len(running.stop().splitlines()) < 10


@pytest.mark.parametrize(
    ("sent", "answer"),
    [(b"", b""), (POST, b""), (POST + b"Content-Length: 9\r\n\r\n{", b"HTTP/1.1 408")],
    ids=["idle", "half a head", "half a body"],
)
def test_a_silent_caller_is_timed_out(serve, monkeypatch, sent, answer):
    monkeypatch.setattr(connections, "_SILENT_SECONDS", 0.5)
    with ExitStack() as opened:
        connection = connect(serve(), opened)
        connection.sendall(sent)
        assert connection.recv(12) == answer


def test_stalled_uploads_leave_room_for_small_requests(serve, monkeypatch):
    monkeypatch.setattr(connections, "_SILENT_SECONDS", 600)
    client, size = serve(), 4 << 20
    with ExitStack() as opened:
        for _ in range(16):
            upload = POST + b"Content-Length: %d\r\n\r\n" % size + b" " * (size - 1)
            connect(client, opened).sendall(upload)
        eventually(lambda: client.send("POST", "/v1/predict", b" " * 70_000)[0] == 429)
        assert client.call("labels", LABEL)["status"] == "learned"


def test_a_full_disk_is_logged_and_not_ready_until_it_has_room(serve, monkeypatch, caplog):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    client = serve()
    with monkeypatch.context() as full:
        full.setattr(journal, "sync", fail)
        for _ in range(3):
            client.call("labels", LABEL, code=507)
        assert client.send("GET", "/readyz") == (
            503,
            "cannot write the journal: No space left on device\n",
        )
        assert client.send("GET", "/healthz")[0] == 200
    assert caplog.text.count("No space left on device") == 1
    eventually(lambda: client.send("GET", "/readyz")[0] == 200)
    client.call("labels", LABEL)
