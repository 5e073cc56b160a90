import os

import pytest
from hypothesis import HealthCheck, settings

from benchmarks import corpora
from streamborn import BornClassifier, HybridBornClassifier

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture(params=[BornClassifier, HybridBornClassifier], ids=["born", "hybrid"])
def estimator(request):
    return request.param


@pytest.fixture
def real():
    """The public corpora."""
    if corpora.FOLDER is None:
        reason = "STREAMBORN_DATA does not name the folder of corpora"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
    return corpora


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path
