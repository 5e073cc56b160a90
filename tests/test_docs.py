"""The examples in the README and the manual run as written."""

import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from streamborn.settings.job import read_job
from tests.command_line import cli
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def joined(page, language, containing):
    found = re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.S)
    return "\n".join(block for block in found if re.search(containing, block, re.M))


def blocks(language, containing):
    for page in PAGES:
        if code := joined(page, language, containing):
            yield pytest.param(code, id=page.name)


@pytest.fixture(autouse=True)
def _examples(here):
    shutil.copytree(ROOT / "examples", "examples", ignore=shutil.ignore_patterns("out"))


@pytest.mark.parametrize("code", list(blocks("python", ">>>")))
def test_python(code):
    results = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(code, {}, "", "", 0))
    assert results.attempted
    assert not results.failed


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if joined(page, "sh", "^streamborn")],
    ids=lambda page: page.name,
)
def test_commands(page, monkeypatch):
    script = joined(page, "sh", "^streamborn")
    if job := joined(page, "toml", r"\[source\]"):
        Path("job.toml").write_text(job)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    done = subprocess.run(["sh", "-ec", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("job", list(blocks("toml", r"\[source\]")))
def test_job_files(job, monkeypatch):
    Path("job.toml").write_text(job)
    if "bootstrap_servers" in job:  # its hosts are made up
        monkeypatch.setenv("KAFKA_PASSWORD", "secret")
        assert read_job(Path("job.toml")).source.topic
    else:
        assert "0 rejected" in cli("run", "job.toml").stderr
