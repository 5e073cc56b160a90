import pytest

from brokers.apache import JARS, ApacheBroker
from brokers.mock import MockBroker
from brokers.services import Services
from tests.support import skip_outside_ci


@pytest.fixture(scope="session")
def _running_mock():
    with MockBroker() as broker:
        yield broker


@pytest.fixture(scope="session")
def _running_apache():
    if not JARS.exists():
        skip_outside_ci("needs Apache Kafka: make kafka-jars")
    with ApacheBroker() as broker:
        yield broker


@pytest.fixture
def services():
    with Services() as running:
        yield running


@pytest.fixture
def broker(request):
    """Either kind. It is up when a test begins, whatever the last one did."""
    broker = request.getfixturevalue(f"_running_{request.config.option.broker}")
    broker.start()
    return broker


@pytest.fixture
def apache(_running_apache):
    _running_apache.start()
    return _running_apache
