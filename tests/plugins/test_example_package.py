"""The package in examples/plugin, installed as its users would."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from urllib.parse import urlencode

from tests.command_line import cli_process
from tests.retrain.support import topical
from tests.support import ROOT


def test_it_installs_conforms_and_runs_a_job_through_all_five(here, monkeypatch):
    shutil.copytree(ROOT / "examples/plugin", "package")
    offline = ["--no-deps", "--no-build-isolation", "--no-index"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *offline, "--target", "site", "./package"],
        check=True,
    )
    shutil.rmtree("package/streamborn_example")
    monkeypatch.setenv("PYTHONPATH", str(here / "site"), prepend=os.pathsep)
    subprocess.run([sys.executable, "-m", "pytest", "--quiet", "package"], check=True)
    assert cli_process("plugins").stdout.count("streamborn-example") == 5

    with closing(sqlite3.connect("package/inbox.db", isolation_level=None)) as inbox:
        inbox.execute("CREATE TABLE inbox (number INTEGER PRIMARY KEY, message BLOB)")
        for rows, command in [
            (topical(20), "retrain"),
            (topical(4, 20), "run"),
            (topical(4, 24), "run"),
        ]:
            inbox.executemany("INSERT INTO inbox (message) VALUES (?)", zip(map(urlencode, rows)))
            cli_process(command, "package/job.toml")
    with closing(sqlite3.connect("package/answers.db")) as answers:
        lines = [json.loads(record) for (record,) in answers.execute("SELECT record FROM outbox")]
    assert [line["label"] for line in lines] == [row["label"] for row in topical(8, 20)]
    facts = json.loads(cli_process("inspect", "package/job.toml", "--json").stdout)
    assert (facts["type"], facts["documents"]) == ("votes", 28)
