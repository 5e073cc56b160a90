import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from benchmarks import corpora
from streamborn import BornClassifier, HybridBornClassifier
from tests.command_line import cli_process
from tests.daemon import Daemon
from tests.support import skip_outside_ci, toml

# Tests run side by side, and torch's idle threads would spin on the cores that they share.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.register_profile(
    "fuzz", settings.get_profile("seeded"), derandomize=False, max_examples=10_000
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    about = "the broker for the Kafka tests that work with either kind"
    parser.addoption("--broker", choices=["mock", "apache"], default="mock", help=about)
    parser.addoption("--device", help="for the tests of a GPU, which skip if it has none")


def pytest_sessionstart(session):
    """Fill the cache of kernels, or whichever test came first would get the notice of compiling."""
    if hasattr(session.config, "workerinput"):
        return
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "job.toml").write_text(toml(source={"type": "stdin"}, state={"path": "state"}))
        cli_process("run", "job.toml", input='{"text": "déjà vu", "label": "a"}\n', cwd=folder)


@pytest.fixture(params=[BornClassifier, HybridBornClassifier], ids=["born", "hybrid"])
def estimator(request):
    return request.param


@pytest.fixture
def real():
    """The public corpora."""
    if corpora.FOLDER is None:
        skip_outside_ci("STREAMBORN_DATA does not name the folder of corpora")
    return corpora


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        skip_outside_ci("needs chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def daemon(here):
    """Starts `streamborn run` on some tables, and kills it when the test ends."""
    with ExitStack() as started:
        yield lambda *flags, **tables: started.enter_context(Daemon(*flags, **tables))


@pytest.fixture
def two_cores(monkeypatch):
    """Lets a helper thread start on any machine, and lists those that do."""
    started = []

    def start(*arguments):
        started.append(helper := ThreadPoolExecutor(*arguments))
        return helper

    monkeypatch.setattr(os, "sched_getaffinity", lambda process: {0, 1}, raising=False)
    monkeypatch.setattr("streamborn.kernels.threads.ThreadPoolExecutor", start)
    return started
