"""What a hold after a restore looks like from outside: to an HTTP client, and to Prometheus."""

from io import BytesIO

from idempotency.wsgi import IdempotencyMiddleware
from outbox.operations import restores as restore_actions
from outbox.store.recovery import detaching
from relay.observing.metrics import Metrics


def shop(app, orders):
    def application(environ, start_response):
        orders.append(environ["HTTP_IDEMPOTENCY_KEY"])
        start_response("201 Created", [("Content-Length", "2")])
        return [b"ok"]

    middleware = IdempotencyMiddleware(application, app.box, caller=lambda environ: "ann")

    def post(key):
        statuses = []
        environ = {"REQUEST_METHOD": "POST", "PATH_INFO": "/orders", "wsgi.input": BytesIO()}
        reply = middleware(
            environ | {"HTTP_IDEMPOTENCY_KEY": key}, lambda s, *_: statuses.append(s)
        )
        b"".join(reply)
        getattr(reply, "close", list)()
        return int(statuses[0][:3])

    return post


def gauges(app, name):
    metrics = Metrics(app.box.ledger, [], {}).collect()
    [samples] = [metric.samples for metric in metrics if metric.name == name]
    return {sample.labels.get("destination"): sample.value for sample in samples}


def test_a_held_request_is_told_to_retry_and_runs_once_the_restore_is_ended(app):
    orders = []
    post = shop(app, orders)
    app.configure()
    assert post("before") == 201
    restore_actions.declare(app.box.ledger, "test", "a backup")
    assert [post(key) for key in ("before", "new", "new", "gives up")] == [201, 503, 503, 503]
    assert gauges(app, "outbox_held") == {"requests": 1}

    restore_actions.end(app.box.ledger, "test", "all is replayed")
    assert (post("new"), post("new"), orders) == (201, 201, ["before", "new"])
    assert not any(gauges(app, "outbox_held").values())
    app.cli("status", expect=0)  # a client that never came back needs nobody's attention


def test_a_database_that_sends_nothing_shows_in_the_metrics(owner):
    assert gauges(owner, "outbox_halted") == {None: 0}
    owner.box.ledger.run(detaching.begin("test", "interrupted"))
    assert gauges(owner, "outbox_halted") == {None: 1}
