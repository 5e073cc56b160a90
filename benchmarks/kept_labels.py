"""A job that has kept a million labels from HTTP."""

import asyncio
import json
import re
import shutil
import uuid
from contextlib import closing
from http.client import HTTPConnection
from itertools import cycle, islice
from pathlib import Path
from random import Random
from statistics import median

from benchmarks import corpora
from benchmarks.jobs import STREAMBORN, call
from benchmarks.serving import load, post, serving
from benchmarks.timing import against, median_seconds

MANY, FEW, LIST = 1_000_000, 1000, 1000
SECONDS, ROUNDS = 2, 7


def labels(seed):
    """banking77 again and again. The ids are random, which is the worst for an index."""
    rng = Random(seed)
    for text, label in cycle(zip(*corpora.read(*corpora.files("banking77")), strict=True)):
        yield {"id": str(uuid.UUID(int=rng.getrandbits(128))), "text": text, "label": label}


def send(port, records):
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        while some := list(islice(records, LIST)):
            connection.request("POST", "/v1/labels", json.dumps(some))
            response = connection.getresponse()
            assert response.status == 200, response.read()
            response.read()


def peak_megabytes(process):
    return (
        int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1e3
    )


def stopped(process):
    peak = peak_megabytes(process)
    process.terminate()
    process.wait()
    return peak


def million(scratch):
    """A million kept labels, on two cores"""
    many, few, file = scratch / "many", scratch / "few", scratch / "labels.jsonl"
    with serving(many, "") as (port, process):
        send(port, islice(labels(0), MANY))
        filling = stopped(process)
    with file.open("w") as lines:
        lines.writelines(json.dumps(each) + "\n" for each in islice(labels(0), MANY))

    def learn():
        (scratch / "model").unlink(missing_ok=True)
        call(STREAMBORN, "learn", file, "-m", scratch / "model")

    def rebuild():
        call(STREAMBORN, "retrain", many / "state", "--from-scratch")

    seconds = median_seconds({"learn": learn, "rebuild": rebuild}, rounds=3)
    yield {
        "what": "documents a second: a rebuild, against learn",
        "a million kept": f"{MANY / seconds['rebuild']:,.0f}",
        "its peer": f"{MANY / seconds['learn']:,.0f}",
        "against that (bound)": against(seconds["learn"] / seconds["rebuild"], 0.5, "{:.2f}×"),
    }

    start = 'learning.start_from = "../model"\n'
    rates = {many: [], few: []}
    peaks = {many: [filling], few: []}
    with serving(many, "") as running:
        for round_ in range(1, ROUNDS + 1):
            shutil.rmtree(few, ignore_errors=True)  # so that it stays near a thousand
            requests = [post("labels", each) for each in islice(labels(round_), 50_000)]
            with serving(few, start) as (port, process):
                send(port, islice(labels(0), FEW))
                rates[few].append(len(asyncio.run(load(port, requests, seconds=SECONDS))) / SECONDS)
                peaks[few].append(stopped(process))
            latencies = asyncio.run(load(running[0], requests, seconds=SECONDS))
            rates[many].append(len(latencies) / SECONDS)
        peaks[many].append(stopped(running[1]))
    rate, peer = median(rates[many]), median(rates[few])
    yield {
        "what": "single labels a second, against a thousand kept",
        "a million kept": f"{rate:,.0f}",
        "its peer": f"{peer:,.0f}",
        "against that (bound)": against(rate / peer, 0.8, "{:.2f}×"),
    }
    peak, peer = max(peaks[many]), median(peaks[few])
    yield {
        "what": "peak MB, against a thousand kept",
        "a million kept": f"{peak:,.0f}",
        "its peer": f"{peer:,.0f}",
        "against that (bound)": against(peak - peer, 100, "{:+.0f} MB", at_most=True),
    }
