"""A job with [http], under load from a client in this process."""

import asyncio
import json
import re
import subprocess
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from itertools import cycle
from statistics import median, quantiles

from benchmarks import corpora
from benchmarks.jobs import STREAMBORN, Job, call
from benchmarks.timing import against, median_seconds

CONNECTIONS, SECONDS, ROUNDS = 16, 2, 5
KINDS = {
    "only predicts": 'learning = { start_from = "../model", enabled = false }\n',
    "keeps documents for labels": 'learning = { start_from = "../model", keep_days = 30 }\n',
}


@contextmanager
def served(folder, tables):
    with serving(folder, tables) as (port, _):
        yield port


@contextmanager
def serving(folder, tables):
    folder.mkdir(exist_ok=True)
    (folder / "job.toml").write_text(f"http.port = 0\nstate.path = 'state'\n{tables}")
    command = [STREAMBORN, "run", folder / "job.toml"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            found = (re.search(r"Serving at \S+:(\d+)", line) for line in process.stderr)
            port = int(next(filter(None, found))[1])
            while not is_ready(port):
                time.sleep(0.1)
            yield port, process
        finally:
            process.kill()


def is_ready(port):
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/readyz")
        return connection.getresponse().status == 200


def post(route, value):
    body = json.dumps(value).encode()
    head = f"POST /v1/{route} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
    return head.encode() + body


async def load(port, requests, connections=CONNECTIONS, seconds=SECONDS):
    """Each connection sends a request as soon as its last is answered. Give the latencies."""
    requests, latencies, end = cycle(requests), [], time.perf_counter() + seconds

    async def caller():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while (started := time.perf_counter()) < end:
            writer.write(next(requests))
            head = await reader.readuntil(b"\r\n\r\n")
            assert head.startswith(b"HTTP/1.1 200"), head
            await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            latencies.append(time.perf_counter() - started)
        writer.close()

    await asyncio.gather(*(caller() for _ in range(connections)))
    return latencies


def per_second(port, requests):
    return len(asyncio.run(load(port, requests))) / SECONDS


def prepared(scratch, corpus="banking77"):
    call(STREAMBORN, "learn", *corpora.files(corpus), "-m", scratch / "model")
    return corpora.read(*corpora.files(corpus))


def rate(scratch):
    """Predictions a second on banking77, over 16 connections; start-up is left out"""
    records = [{"text": text} for text in prepared(scratch)[0]]
    singles = [post("predict", each) for each in records]
    lists = [post("predict", records[at : at + 100]) for at in range(0, len(records) - 100, 100)]
    nothing = [b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"]
    content = "".join(json.dumps(each) + "\n" for each in records).encode()
    for n, (kind, tables) in enumerate(KINDS.items()):
        jobs = {k: Job(scratch / f"{n}-{k}", content * k, tables).run for k in (1, 21)}
        seconds = median_seconds(jobs, rounds=3)
        by_file = 20 * len(records) / (seconds[21] - seconds[1])
        with served(scratch / str(n), tables) as port:
            rounds = [
                [per_second(port, x) for x in (nothing, singles, lists)] for _ in range(ROUNDS)
            ]
        idle, single, listed = map(median, zip(*rounds, strict=True))
        yield {
            "the job": kind,
            "/healthz": f"{idle:,.0f}",
            "single": f"{single:,.0f}",
            "against that (floor)": against(single / idle, 0.5, "{:.2f}×"),
            "file to file": f"{by_file:,.0f}",
            "lists of 100": f"{100 * listed:,.0f}",
            "against it (floor)": against(100 * listed / by_file, 0.5, "{:.2f}×"),
        }


def latency(scratch):
    """Single predictions, while another connection teaches flat out; a checkpoint every 2 s"""
    for corpus in ("banking77", "20ng"):
        (folder := scratch / corpus).mkdir()
        pairs = list(zip(*prepared(folder, corpus), strict=True))
        singles = [post("predict", {"text": text}) for text, _ in pairs]
        records = [{"text": text, "label": label} for text, label in pairs]
        lessons = [post("labels", records[at : at + 20]) for at in range(0, len(pairs), 20)]

        async def both(port, singles=singles, lessons=lessons):
            return await asyncio.gather(load(port, singles, seconds=8), load(port, lessons, 1, 8))

        tables = 'learning.start_from = "../model"\n'
        with served(folder / "idle", tables) as port:
            idle = asyncio.run(load(port, singles, seconds=8))
        with served(folder / "busy", tables + "state.checkpoint_seconds = 2") as port:
            busy, taught = asyncio.run(both(port))
        low, high = (1000 * quantiles(each, n=100)[-1] for each in (idle, busy))
        yield {
            "corpus": corpus,
            "labels a second": f"{20 * len(taught) / 8:,.0f}",
            "99th percentile, idle": f"{low:.1f} ms",
            "learning": f"{high:.1f} ms",
            "ratio (limit)": against(high / low, 10, "{:.1f}×", at_most=True),
            "the slowest": f"{1000 * max(busy):.0f} ms",
        }
