"""A third party's plugins, registered as an installed package registers them."""

import json
import os
from pathlib import Path

import pytest

from tests.command_line import cli_process
from tests.support import read

PLUGINS = """
import json
from collections import Counter
from pathlib import Path

from streamborn import plugins


class Countdown(plugins.Source):
    start: int

    def open(self, position):
        return CountdownReader(self.start if position is None else position)


class CountdownReader(plugins.Reader):
    def __init__(self, left):
        self.left = left

    def read(self, limit, timeout):
        if not self.left:
            return None
        self.left -= 1
        return [plugins.Message(b"ab=yes", f"count:{self.left}")]

    def position(self):
        return self.left

    def commit(self, position):
        Path("committed").write_text(str(position))


class Ledger(plugins.Sink):
    fails: bool = False

    def open(self, position):
        return LedgerWriter(self.fails)


class LedgerWriter(plugins.Writer):
    def __init__(self, fails):
        self.fails, self.pending = fails, []

    def write(self, messages):
        self.pending += [json.dumps(message.payload) + "\\n" for message in messages]

    def flush(self):
        if self.fails and self.pending:
            raise plugins.StreambornError("the ledger is closed")
        with Path("ledger").open("a") as file:
            file.writelines(self.pending)
        self.pending = []


class Pairs(plugins.Codec):
    def decode(self, data):
        return dict(zip(["text", "label"], data.decode().split("=")))

    def encode(self, record):
        return "=".join(record.values()).encode()


class Letters(plugins.Tokenizer):
    def tokenize(self, text):
        return Counter(text)


class Majority(plugins.Model):
    def build(self):
        from river.dummy import PriorClassifier

        return PriorClassifier()

    def dump(self, estimator):
        return plugins.State({}, estimator.counts)

    def restore(self, state):
        estimator = self.build()
        for label in Counter(state.json).elements():
            estimator.learn_one("", label)
        return estimator

    def describe(self, estimator):
        return plugins.Description(estimator.n, estimator.counts, 0, str(estimator.n))
"""
ENTRY_POINTS = """
[streamborn.sources]
countdown = acme:Countdown
broken = acme_missing:Source
mistaken = acme:Pairs
[streamborn.sinks]
ledger = acme:Ledger
[streamborn.codecs]
pairs = acme:Pairs
[streamborn.tokenizers]
letters = acme:Letters
[streamborn.models]
majority = acme:Majority
"""
JOB = """
source = {type = "countdown", start = 3, codec = "pairs"}
sink = {type = "ledger"}
state = {path = "state"}
"""


@pytest.fixture(autouse=True)
def _installed(here, monkeypatch):
    info = here / "site/acme-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: acme\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(ENTRY_POINTS)
    (here / "site/acme.py").write_text(PLUGINS)
    monkeypatch.setenv("PYTHONPATH", str(here / "site"), prepend=os.pathsep)


def run(job, code=0):
    Path("job.toml").write_text(job)
    return cli_process("run", "job.toml", code=code)


@pytest.mark.parametrize(
    ("model", "features"), [('tokenizer = "letters"', 2), ('type = "majority"', 0)]
)
def test_a_job_runs_and_resumes_through_them(model, features):
    for _ in range(2):
        run(f"{JOB}[model]\n{model}")
    assert [line["label"] for line in read("ledger")] == [None, "yes", "yes"]
    assert Path("committed").read_text() == "0"
    facts = json.loads(cli_process("inspect", "state", "--json").stdout)
    assert (facts["classes"], facts["features"]) == ({"yes": 3}, features)


def test_nothing_is_committed_when_a_sink_cannot_flush():
    assert (
        "the ledger is closed" in run(JOB.replace('"ledger"', '"ledger", fails = true'), 1).stderr
    )
    assert Path("committed").read_text() == "3"
    run(JOB)
    assert len(read("ledger")) == 3


def test_a_broken_plugin_hurts_only_its_users():
    assert "broken" in cli_process("plugins").stdout
    assert "'broken' failed to load" in run(JOB.replace("countdown", "broken"), 2).stderr
    assert "not a streamborn.plugins.Source" in run(JOB.replace("countdown", "mistaken"), 2).stderr
