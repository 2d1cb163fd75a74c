"""A record carries the trace that its effect was enqueued in."""

from tests.relay.destinations.kafka.topics import one_broker
from tests.relay.observing.test_tracing import application, header
from tests.support.marks import only_sqlite

pytestmark = one_broker


@only_sqlite
async def test_a_record_has_the_enqueuing_span(app, kafka):
    topic = await kafka.create(1)
    with application.start_as_current_span("checkout") as span:
        app.enqueue("events", "a")
    await app.drain(events=kafka.destination(topic))
    [record] = await kafka.read(topic)
    assert dict(record.headers)["traceparent"] == header(span).encode()
