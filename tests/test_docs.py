"""The examples in the README and the manual run as written."""

import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from streamborn.runtime.sinks import check_sinks
from streamborn.settings.job import read_job
from tests.command_line import cli
from tests.support import ROOT

WALKS = [ROOT / "docs/tutorial.md", ROOT / "docs/recipes.md"]
PAGES = [ROOT / "README.md", *sorted(set(ROOT.glob("docs/*.md")) - set(WALKS))]


def joined(page, language, containing):
    found = re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.S)
    return "\n".join(block for block in found if re.search(containing, block, re.M))


def blocks(language, containing):
    for page in PAGES:
        if code := joined(page, language, containing):
            yield pytest.param(code, id=page.name)


def shell(script):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command, environment = ["sh", "-ec", f"exec 2>&1\n{script}"], os.environ | {"PATH": path}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    return done.stdout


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
def test_commands(page):
    script = joined(page, "sh", "^streamborn")
    if job := joined(page, "toml", r"\[source\]"):
        Path("job.toml").write_text(job)
    shell(script)


@pytest.mark.parametrize("page", WALKS, ids=lambda page: page.name)
def test_a_page_prints_what_it_shows(page):
    steps = re.findall(r"```sh\n(.*?)```\n```text\n(.*?)```", page.read_text(), re.S)
    assert len(steps) == page.read_text().count("```sh") >= 5
    outputs = shell("echo NEXT STEP\n".join(script for script, _ in steps)).split("NEXT STEP")
    for (_, shown), output in zip(steps, outputs, strict=True):
        for line in shown.splitlines():
            assert re.search(".*".join(map(re.escape, line.split("..."))), output), output


def test_every_source_file_that_the_manual_names_exists():
    named = {path for page in PAGES for path in re.findall(r"`([\w/]+/\w+\.py)`", page.read_text())}
    folders = [ROOT, ROOT / "streamborn", ROOT / "connectors/streamborn_connectors"]
    assert named
    assert [path for path in named if not any((each / path).exists() for each in folders)] == []


@pytest.mark.parametrize("job", list(blocks("toml", r"\[source\]")))
def test_job_files(job, monkeypatch):
    Path("job.toml").write_text(job)
    if "bootstrap_servers" in job:  # its hosts are made up
        monkeypatch.setenv("KAFKA_PASSWORD", "secret")
        assert read_job(Path("job.toml")).source.topic
    else:
        assert "0 rejected" in cli("run", "job.toml").stderr


def test_the_job_in_the_kubernetes_manifests_fits_their_pod(monkeypatch):
    config, _, deployed = yaml.safe_load_all((ROOT / "docker/kubernetes.yaml").read_text())
    Path("job.toml").write_text(config["data"]["job.toml"])
    monkeypatch.setenv("KAFKA_PASSWORD", "secret")
    check_sinks(job := read_job(Path("job.toml")))
    [container] = deployed["spec"]["template"]["spec"]["containers"]
    assert container["ports"][0]["containerPort"] == job.metrics.port
    assert job.state.path.is_relative_to(container["volumeMounts"][1]["mountPath"])
