import os

import pytest

from tests.relay.destinations.kafka.doubting import Doubting
from tests.relay.destinations.kafka.proxy import Proxy
from tests.relay.destinations.kafka.topics import Topics


@pytest.fixture(scope="session")
def address(request):
    return os.environ.get("OUTBOX_TEST_KAFKA") or request.getfixturevalue("own_broker").address


@pytest.fixture
async def kafka(address):
    async with Topics(address) as topics:
        yield topics


@pytest.fixture
async def own_kafka(own_broker):
    async with Topics(own_broker.address) as topics:
        yield topics


@pytest.fixture
def proxy(address):
    with Proxy(address) as proxy:
        yield proxy


@pytest.fixture
def doubting(app, kafka, proxy):
    return Doubting(app, kafka, proxy)
