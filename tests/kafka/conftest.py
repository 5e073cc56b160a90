import pytest

from brokers.apache import ApacheBroker
from brokers.mock import MockBroker


@pytest.fixture(scope="package")
def _running_broker(request):
    with {"mock": MockBroker, "apache": ApacheBroker}[request.config.option.broker]() as broker:
        yield broker


@pytest.fixture
def broker(_running_broker):
    """Either kind. It is up when a test begins, whatever the last one did."""
    _running_broker.start()
    return _running_broker


@pytest.fixture
def apache(request):
    if request.config.option.broker != "apache":
        pytest.skip("needs Apache Kafka: make test-kafka")
    return request.getfixturevalue("broker")
