"""The examples in the README and the manual run as written, and their links work."""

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

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
LINKING_PAGES = [*PAGES, ROOT / "CHANGELOG.md", *sorted(ROOT.glob("examples/**/README.md"))]
CODE_BLOCK = re.compile(r"^ *```(\w+)\n(.*?)^ *```", re.S | re.M)


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def read(page):
    return page.read_text(encoding="utf-8")


def blocks(page, language):
    return [code for own, code in CODE_BLOCK.findall(read(page)) if own == language]


def jobs(page):
    return [code for code in blocks(page, "toml") if re.search(r"^\[?source\b", code, re.M)]


def steps(page):
    """List each shell script with the output that the page shows for it, if any."""
    found = re.findall(r"```sh\n(.*?)```\n(?:```text\n(.*?)```)?", read(page), re.S)
    return [(script, shown) for script, shown in found if not script.startswith("make ")]


def prose(page):
    return CODE_BLOCK.sub("", read(page))


def anchors(page):
    """Give the headings' anchors as GitHub spells them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def links(page):
    """List the relative links, each with the file that it names and its anchor."""
    found = []
    for link in re.findall(r"\]\((?!https?://)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        found.append((link, target.resolve(), anchor))
    return found


def shell(script):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command, environment = ["sh", "-ec", f"exec 2>&1\n{script}"], os.environ | {"PATH": path}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    return done.stdout


@pytest.fixture(autouse=True)
def _examples(here):
    shutil.copytree(ROOT / "examples", "examples", ignore=shutil.ignore_patterns("out"))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=name_of)
def test_python(page):
    code = "\n".join(blocks(page, "python"))
    results = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(code, {}, "", "", 0))
    assert results.attempted
    assert not results.failed


@pytest.mark.parametrize("page", [page for page in PAGES if steps(page)], ids=name_of)
def test_commands_print_what_the_page_shows(page):
    if jobs(page):
        Path("job.toml").write_text(jobs(page)[0])
    scripts, shown_outputs = zip(*steps(page), strict=True)
    assert len(list(filter(None, shown_outputs))) == len(blocks(page, "text"))
    outputs = shell("echo NEXT STEP\n".join(scripts)).split("NEXT STEP")
    for shown, output in zip(shown_outputs, outputs, strict=True):
        for line in shown.splitlines():
            assert re.search(".*".join(map(re.escape, line.split("..."))), output), output


@pytest.mark.parametrize("page", LINKING_PAGES, ids=name_of)
def test_every_link_leads_somewhere(page):
    broken = []
    for link, target, anchor in links(page):
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_readme_lists_every_page():
    listed = {target for _, target, _ in links(ROOT / "README.md")}
    assert [name_of(page) for page in PAGES[1:] if page.resolve() not in listed] == []


def test_every_source_file_that_the_manual_names_exists():
    named = {path for page in PAGES for path in re.findall(r"`([\w/]+/\w+\.py)`", read(page))}
    folders = [ROOT, ROOT / "streamborn", ROOT / "connectors/streamborn_connectors"]
    assert named
    assert [path for path in named if not any((each / path).exists() for each in folders)] == []


@pytest.mark.parametrize(
    "job", [pytest.param(job, id=name_of(page)) for page in PAGES for job in jobs(page)]
)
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
