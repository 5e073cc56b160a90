"""Who may call, and with how much."""

import os
import socket
import subprocess
from pathlib import Path

import pytest

from tests.command_line import cli
from tests.serve.support import service
from tests.support import toml

LABEL = {"text": "a", "label": "b"}
ROUTES = {"predict": LABEL, "labels": LABEL, "review/next": {"reviewer": "a"}}
ROUTES |= {"review/overview": None, "review/undo": {"id": 1}, "review/try": {"text": "a"}}
ROUTES |= dict.fromkeys(f"review/{name}" for name in ("labels", "suspects", "topics", "classes"))
ROUTES |= {"review/answer": {"ids": ["1"], "labels": [], "by": "Ana"}}


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://shop.example"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "cross-site"},
        {"Host": "shop.example", "Origin": "http://shop.example"},
        {"Host": "localhost.example"},
    ],
)
def test_another_sites_page_can_neither_teach_nor_read(serve, headers):
    client = serve()
    for route, body in [*ROUTES.items(), ("labels", None)]:
        client.call(route, body, code=403, **headers)
    assert client.labels() == {}
    client.call("labels", LABEL, Origin=client.url)


def test_a_token_guards_the_documents_but_not_the_probes(serve):
    client = serve(http={"token": "s3cret"})
    for route, body in ROUTES.items():
        client.call(route, body, code=401)
        client.call(route, body, code=401, Authorization="Bearer s3cre")
        client.call(route, body, Authorization="Bearer s3cret", Host="born.example")
    for path in ("/healthz", "/readyz", "/metrics", "/review"):
        assert client.send("GET", path)[0] == 200


def test_an_open_address_needs_a_token(here):
    Path("job.toml").write_text(toml(http={"host": "0.0.0.0"}, state={"path": "state"}))
    assert "needs a token" in cli("check", "job.toml", code=2).stderr


@pytest.mark.parametrize(
    "start",
    [
        b"Content-Length: 9999999999\r\n\r\n",
        b"Transfer-Encoding: chunked\r\n\r\nffff\r\n" + b" " * 200,
    ],
)
def test_a_large_body_is_refused_before_it_has_all_come(serve, start):
    client = serve(http={"max_body_bytes": 100})
    with socket.create_connection(client.address.split(":"), timeout=30) as connection:
        connection.sendall(b"POST /v1/predict HTTP/1.1\r\nHost: localhost\r\n" + start)
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_a_list_past_the_limit_and_deep_nesting_are_refused(serve):
    client = serve()
    assert "10,000" in client.call("predict", ["a"] * 10_001, code=413)["error"]
    for depth in (1025, 100_000):
        client.call("predict", b"[" * depth + b"]" * depth, code=400)
    client.call("review/next", {"reviewer": 1}, code=400)


@pytest.mark.parametrize("header", ["X_Forwarded_For", "Forwarded", "Via", "X_Real_IP"])
def test_a_request_through_a_proxy_needs_a_token(here, header):
    with service() as client:
        for route, body in [*ROUTES.items(), ("labels", None)]:
            assert "token" in client.call(route, body, code=403, **{header: "a"})["error"]
    with service(http={"token": "s3cret"}) as client:
        client.call("labels", LABEL, Authorization="Bearer s3cret", **{header: "a"})


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to be another account")
def test_another_account_is_answered_but_shown_no_document(serve):
    def status_for_nobody(request):
        script = 'exec 3<>/dev/tcp/127.0.0.1/$0; printf "$1" >&3; head -c 12 <&3'
        command = ["bash", "-c", script, client.address.split(":")[1], request]
        return subprocess.check_output(command, user=65534, cwd="/")[-3:]

    client, head = serve(), "HTTP/1.1\r\nHost: localhost\r\nContent-Length: 3\r\n\r\n"
    assert status_for_nobody(f'GET /v1/labels {head}"a"') == b"403"
    assert status_for_nobody(f'POST /v1/review/next {head}"a"') == b"403"
    assert status_for_nobody(f'POST /v1/predict {head}"a"') == b"200"


def test_the_token_is_not_given_to_the_browser(daemon, monkeypatch):
    Path("browser").write_text('#!/bin/sh\necho "$@" > opened\n')
    Path("browser").chmod(0o755)
    Path("in.csv").write_text("text\nthe app has crashed again\n")
    monkeypatch.setenv("BROWSER", str(Path("browser").absolute()))
    monkeypatch.setenv("STREAMBORN_TOKEN", "s3cret")
    running = daemon("in.csv", "--port", 0, command="review")
    running.until(lambda: Path("opened").exists() and Path("opened").read_text())
    assert Path("opened").read_text() == f"{running.client().url}/review\n"
    assert "s3cret" not in running.log()


def test_an_endless_head_is_refused(serve):
    with socket.create_connection(serve().address.split(":"), timeout=30) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nX-Long: " + b"a" * 65_536)
        assert connection.recv(100).startswith(b"HTTP/1.1 400")


def test_a_request_that_offers_an_upgrade_keeps_its_body(serve):
    client = serve()
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2_Settings": ""}
    client.call("labels", LABEL, **offer)
    assert client.call("predict", {"text": "a"}, **offer)["label"] == "b"
