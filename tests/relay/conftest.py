import pytest

from tests.support.kafka import Kafka


@pytest.fixture(scope="session")
def own_broker():
    """A Kafka broker that tests may kill. The destination's and the source's tests share it."""
    with Kafka() as broker:
        yield broker
