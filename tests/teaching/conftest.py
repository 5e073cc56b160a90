import pytest

from tests.teachers import teacher_server
from tests.teaching.support import truth


@pytest.fixture
def server(here):
    with teacher_server(truth) as running:
        yield running
