from contextlib import ExitStack

import pytest

from tests.serve.support import service


@pytest.fixture
def serve(here):
    """Starts a job with [http] on some tables, and stops it when the test ends."""
    with ExitStack() as started:
        yield lambda **tables: started.enter_context(service(**tables))
