import pytest

from tests.outbox.recovery.test_restores import back_up
from tests.relay.observing.test_tracing import spans
from tests.support.kafka import Kafka

__all__ = ["back_up", "spans"]  # fixtures that several folders use


@pytest.fixture(scope="session")
def own_broker():
    """A Kafka broker that tests may kill. The destination's and the source's tests share it."""
    with Kafka() as broker:
        yield broker
