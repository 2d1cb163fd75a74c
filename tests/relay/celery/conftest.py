from uuid import uuid4

import pytest
from celery import Celery

from tests.support.brokers import RabbitMQ, Redis


@pytest.fixture(scope="session")
def redis():
    with Redis() as server:
        yield server


@pytest.fixture(scope="session")
def rabbitmq():
    with RabbitMQ() as server:
        yield server


@pytest.fixture(params=["redis", "rabbitmq"])
def broker(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def url(sqlite_url):
    return sqlite_url


@pytest.fixture
def queue():
    """Tests share the brokers, so each has a queue of its own."""
    return uuid4().hex


@pytest.fixture
def celery_at(queue):
    made = []

    def make(url, **settings):
        made.append(Celery(broker=url, set_as_current=False, fixups=[]))
        made[-1].conf.update(task_default_queue=queue, **settings)
        return made[-1]

    yield make
    for celery in made:
        celery.close()
