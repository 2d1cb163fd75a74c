"""At each stated limit, input works. Past it, it is refused cheaply, with the cause and the fix."""

import json
from datetime import UTC, datetime
from itertools import chain, repeat

import pytest
from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from idempotency import Inbox, asgi, once, wsgi
from outbox import Intent, OutboxError, ResultUnavailable
from outbox.model.keys import effect_id
from relay.auditing import audit
from relay.dashboard import Dashboard
from tests.relay.dashboard.support import TOKEN, Client, serving
from tests.support.budgets import (
    HUGE,
    KIB,
    MIB,
    at_the_limit,
    budget,
    cheaply,
    in_subprocess,
    refused,
)
from tests.support.marks import only_postgresql, only_sqlite
from tests.support.provider import Provider, Raw, Response

ID = effect_id("test", "ship", "k")


def of_size(size):
    """A value whose JSON has this many bytes."""
    return "x" * (size - 2)


def nested(depth):
    value = 0
    for _ in range(depth):
        value = [value]
    return value


def doubled(times=50):
    """A few objects that stand for petabytes of JSON."""
    value = "x"
    for _ in range(times):
        value = [value, value]
    return value


def endless(head=b"HTTP/1.1 200 OK\r\n\r\n", chunk=b"word " * 2**14):
    return Raw(chain([head], repeat(chunk, 100_000)))


@in_subprocess
def overspend(megabytes, rounds):
    with budget(megabytes=10, seconds=0):
        bytearray(megabytes * MIB)
        sum(range(rounds))


def test_a_budget_that_is_overspent_fails_its_test():
    with pytest.raises(AssertionError, match="MemoryError"):
        overspend(megabytes=50, rounds=0)
    with pytest.raises(AssertionError, match="Out of processor time"):
        overspend(megabytes=0, rounds=10**10)


def headers_of(size):
    return {"A": "x" * (size - len('{"headers":{"A":""}}'))}


def params_of(size):
    return {"a": "x" * (size - len('{"params":{"a":""}}'))}


# An argument of enqueue: how to make one of a size, its limit, a size far past, and the refusal.
INTENTS = {
    "payload": (of_size, 16 * MIB, HUGE, "16,777,216 bytes. Store the data elsewhere"),
    "payload of bytes": (bytes, 16 * MIB, HUGE, "16,777,216 bytes. Store the data elsewhere"),
    "payload nesting": (nested, 100, 100_000, "deeper than 100 levels.* Flatten it"),
    "key": (lambda n: "k" * n, 1024, HUGE, "1,024.* Use an id or a digest"),
    "ordering_key": (lambda n: "k" * n, 1024, HUGE, "1,024.* Use an id or a digest"),
    "headers": (headers_of, 32 * KIB, HUGE, "headers and params is over the limit of 32,768"),
    "params": (params_of, 32 * KIB, HUGE, "headers and params is over the limit of 32,768"),
    "destination": (lambda n: "d" * n, 100, HUGE, "Use 1 to 100 ASCII"),
    "delay": (lambda n: f"{n}d", 36500, 10**90, "0 to 100 years"),
    "at": (lambda n: datetime(n, 12, 31, tzinfo=UTC), 2199, 9999, "1971 to 2199"),
}
USUAL = {"destination": "ship", "key": "k", "payload": 1}


@pytest.mark.parametrize("what", INTENTS)
@in_subprocess
def test_each_argument_of_enqueue(app, what):
    make, limit, far_past, refusal = INTENTS[what]
    name = what.split()[0]
    for size in (limit + 1, far_past):
        arguments = USUAL | {name: make(size)}
        with refused(refusal):
            app.enqueue(**arguments)
    arguments = USUAL | {name: make(limit)}
    with at_the_limit():
        assert app.enqueue(**arguments).created
        effect = app.box.get(arguments["destination"], arguments["key"])
    assert name in ("delay", "at") or getattr(effect, name) == arguments[name]


@only_postgresql
@pytest.mark.parametrize("what", INTENTS)
def test_each_argument_of_the_sql_function(app, what):
    """With no budget: the work is the server's."""
    make, limit, *_ = INTENTS[what]
    name = "bytes" if "bytes" in what else what.split()[0]

    def enqueue(size):
        given = USUAL | {"payload": None if name == "bytes" else 1, name: make(size)}
        for each in {"payload", "headers", "params"} & given.keys():
            given[each] = given[each] and json.dumps(given[each])
        call = ", ".join(f"{each} => :{each}" for each in given)
        with app.engine.begin() as tx:
            return tx.scalar(text(f"SELECT created FROM outbox.enqueue({call})"), given)

    with pytest.raises(DBAPIError) as raised:
        enqueue(limit + 1)
    assert raised.value.orig.sqlstate == "22023"
    assert enqueue(limit)


@only_sqlite
@in_subprocess
def test_a_payload_is_refused_before_it_is_written_out(app):
    cycle = []
    cycle.append(cycle)
    for payload in (doubled(), ["x" * MIB] * 100_000, [0] * 20_000_000, [1 << 8 * HUGE], cycle):
        with refused("Store the data elsewhere|Flatten it"):
            app.enqueue("ship", "k", payload)
    with refused("written in full, is over the limit"):
        app.enqueue("ship", "k", [1e300] * 100_000)


@only_sqlite
@pytest.mark.parametrize(
    "member", [0.5, 2.0, 0.8444218515250481, {"sku": "A-1", "price": 9.99}], ids=str
)
@in_subprocess
def test_a_payload_of_many_small_values(app, member):
    payload = [member] * (16 * MIB // len(json.dumps(member) + ",") - 1)
    with at_the_limit():
        assert app.enqueue("ship", "k", payload).created


@only_postgresql
@in_subprocess
async def test_the_largest_payloads_are_sent_whole_and_a_few_at_a_time(app):
    payload, sizes = bytes(16 * MIB), []
    with at_the_limit(), app.engine.begin() as tx:
        app.box.enqueue_many(tx, "ship", (Intent(payload, str(n)) for n in range(12)))

    async def call(effect):
        sizes.append(len(effect.body))

    with budget(megabytes=350, seconds=10):
        await app.drain(ship={"call": call})
    assert sizes == [16 * MIB] * 12


@in_subprocess
def test_batches_have_no_limit(app):
    count = 66_000 if app.on_postgresql else 33_000  # more than a statement has parameters
    with at_the_limit():
        assert sum(receipt.created for receipt in app.enqueue_many("ship", count)) == count
        with app.engine.begin() as tx:
            assert sum(Inbox(app.box, "billing").accept_many(tx, range(count))) == count


@in_subprocess
def test_a_position(app):
    with app.box.cursor("sync", source="s", schema="n/1") as cursor:
        for position in (of_size(MIB + 1), doubled()):
            with refused("position is over the limit of 1,048,576"), app.engine.begin() as tx:
                cursor.advance(tx, position)
        with at_the_limit(), app.engine.begin() as tx:
            cursor.advance(tx, of_size(MIB))
    with app.box.cursor("sync", source="s", schema="n/1") as cursor:
        assert cursor.position == of_size(MIB)


RESULTS = {
    "just over": lambda: of_size(4 * MIB + 1),
    "huge": lambda: of_size(HUGE),
    "doubled": doubled,
}


@pytest.mark.parametrize("size", RESULTS)
@in_subprocess
def test_a_wrapped_call_returns_a_result_that_is_too_large_to_keep(app, size):
    result = RESULTS[size]()
    with cheaply():
        assert once(app.box, "charge", key="k").call(lambda: result) is result
    assert app.state("charge", "k") == "succeeded"
    with refused("over the limit of 4,194,304 bytes", ResultUnavailable):
        once(app.box, "charge", key="k").call(pytest.fail)


@in_subprocess
async def test_a_result(app):
    results = {"largest": of_size(4 * MIB)} | {size: make() for size, make in RESULTS.items()}
    for key in results:
        app.enqueue("ship", key)
    with at_the_limit():
        for call in (lambda: results["largest"], lambda: None):
            assert once(app.box, "charge", key="k").call(call) == results["largest"]
        await app.drain(ship={"call": lambda effect: results[effect.key]})
    assert app.counts("ship") == {"succeeded": len(results)}
    assert [key for key in results if app.box.get("ship", key).result] == ["largest"]


@in_subprocess
async def test_an_error_is_kept_short(app):
    error = OSError("\0://a:" * (HUGE // 6))

    def call(effect):
        raise error

    app.enqueue("ship", "k")
    with at_the_limit():
        await app.drain(ship={"call": call})
    assert 2000 < len(app.box.get("ship", "k").status.error) < 10_000


@pytest.mark.parametrize("name", ["reason", "by"])
@in_subprocess
def test_an_operators_words_are_kept_short(app, name):
    app.enqueue("ship", "k")
    words = {"reason": "r", "by": "b", name: "\0\ud800" + "x" * HUGE}
    with cheaply():
        assert app.operations.pause("ship", **words)
    [pause] = app.operations.pauses("ship")
    assert 2000 < len(pause.reason + pause.by) < 2100


@only_sqlite
@pytest.mark.parametrize("limit", [None, 512 * KIB])
@in_subprocess
async def test_a_providers_answer(app, limit):
    size = limit or 64 * KIB
    answers = {
        "largest": Response(200, b"\x01" * size),  # six bytes each as JSON
        "just over": Response(200, b"x" * (size + 1)),
        "endless": endless(),
        "endless head": endless(b"HTTP/1.1 200 OK\r\n", b"A: b\r\n" * 2**14),
        "deep": Response(200, b"[" * size),
    }
    for key in answers:
        app.enqueue("ship", key)
    with Provider(lambda request: answers[request.json["key"]]) as provider, at_the_limit():
        await app.drain(
            ship={"url": provider.url} | ({"max_response_bytes": limit} if limit else {})
        )
    assert app.counts("ship") == {"succeeded": len(answers)}
    results = {key: app.box.get("ship", key).result for key in answers}
    assert results["largest"] == {"status": 200, "body": "\x01" * size}
    assert [key for key in answers if "truncated" in results[key]] == list(answers)[1:4]


@only_sqlite
@in_subprocess
async def test_a_lookups_answer(app):
    def found(size):
        return Response(200, {"a": of_size(size - len('{"a": }'))})

    answers = {"largest": found(MIB), "over": found(MIB + 1), "endless": endless()}
    for key in answers:
        app.enqueue("ship", key)

    def script(request):
        return answers.get(request.key) if request.method == "GET" else Response(500)

    with Provider(script) as provider:
        lookup = {"url": provider.url + "/{key}"}
        app.configure(ship={"url": provider.url, "lookup": lookup})
        with at_the_limit():
            await app.drain(ship={"url": provider.url})
            app.cli("reconcile", expect=3)  # it inherits the caps
    assert [app.state("ship", key) for key in answers] == ["succeeded", "unknown", "unknown"]
    assert "cut off" in app.cli("show", "ship", "over").stdout


@only_sqlite
@in_subprocess
def test_a_page_of_a_listing(app):
    record = json.dumps({"ref": ID, "note": "x" * (64 * KIB)})
    largest = f"[{','.join([record] * 1000)}]".ljust(64 * MIB).encode()
    with Provider() as provider:
        listing = {"url": provider.url, "paging": "none"}
        settings = app.settings(ship={"url": provider.url, "listing": listing})
        provider.script = lambda request: endless()
        with at_the_limit():
            assert "cut off" in audit("ship", settings=settings).partial
            provider.script = lambda request: Response(200, largest)
            assert audit("ship", settings=settings).records == 1000


async def post_to_asgi(box, key, chunks, length, reply):
    async def application(scope, receive, send):
        await send({"type": "http.response.start", "status": 201})
        for chunk in reply:
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await send({"type": "http.response.body"})

    async def receive():
        chunk = next(chunks, b"")
        return {"type": "http.request", "body": chunk, "more_body": bool(chunk)}

    async def send(message):
        sent.append(message)

    sent, headers = [], [(b"idempotency-key", key.encode()), (b"content-length", length.encode())]
    scope = {"type": "http", "method": "POST", "path": "/", "headers": headers}
    await asgi.IdempotencyMiddleware(application, box, caller=lambda _: 1)(scope, receive, send)
    return sent[0]["status"], [message.get("body", b"") for message in sent]


async def post_to_wsgi(box, key, chunks, length, reply):
    def application(environ, start_response):
        start_response("201 Created", [])
        return reply

    class Body:
        def read(self, size):
            return next(chunks, b"")

    statuses = []
    environ = {"REQUEST_METHOD": "POST", "HTTP_IDEMPOTENCY_KEY": key, "CONTENT_LENGTH": length}
    environ |= {"wsgi.input": Body(), "wsgi.input_terminated": True}
    middleware = wsgi.IdempotencyMiddleware(application, box, caller=lambda _: 1)
    body = list(middleware(environ, lambda status, headers: statuses.append(int(status[:3]))))
    return *statuses, body


both_middlewares = pytest.mark.parametrize(
    "post", [post_to_asgi, post_to_wsgi], ids=["asgi", "wsgi"]
)
CHUNK = b"\xff" * (64 * KIB)


@only_sqlite
@both_middlewares
@in_subprocess
async def test_a_request(app, post):
    with at_the_limit():
        assert (await post(app.box, "k" * 255, repeat(CHUNK, 256), "", []))[0] == 201
    for key in ("k" * 256, "k" * HUGE):
        with cheaply():
            status, body = await post(app.box, key, repeat(CHUNK), "", [])
        assert (status, b"1 to 255 printable" in b"".join(body)) == (400, True)
    for length in ("", str(16 * MIB + 1), "9" * 5000, "0" * 20 + "9" * 12, "0" * 5000 + "9" * 12):
        with cheaply():
            status, body = await post(app.box, "k", repeat(CHUNK), length, [])
        assert (status, b"may have 16,777,216 bytes" in b"".join(body)) == (413, True)


@both_middlewares
@in_subprocess
async def test_a_reply(app, post):
    async def twice(key, reply):
        first, again = [await post(app.box, key, iter(()), "0", reply) for _ in range(2)]
        assert (first[0], sum(map(len, first[1]))) == (201, sum(map(len, reply)))
        return again[0], b"".join(again[1])

    with cheaply():
        assert await twice("largest", [CHUNK] * 32) == (201, CHUNK * 32)
        for key, reply in {"over": [*[CHUNK] * 32, b"x"], "a gigabyte": [CHUNK] * 2**14}.items():
            status, body = await twice(key, reply)
            assert (status, b"read the resource instead" in body) == (410, True)


@only_sqlite
@pytest.mark.parametrize("name", ["max_request_bytes", "max_response_bytes"])
@pytest.mark.parametrize("value", ["1MB", None, -1])
def test_a_middlewares_limit_is_a_number_of_bytes(app, name, value):
    with pytest.raises(OutboxError, match=name):
        wsgi.IdempotencyMiddleware(print, app.box, caller=print, **{name: value})


@only_sqlite
@in_subprocess
def test_a_form_of_the_dashboard(app):
    with serving(Dashboard(app.settings(), token=TOKEN)) as origin, cheaply():
        client = Client(origin)
        client.get(f"/?token={TOKEN}")
        largest, over = (client.get("/bulk", data=b"a" * (4 * MIB + n)) for n in (0, 1))
    assert "did not come from this dashboard" in largest.text
    assert (over.status, "up to 20 fields and 4,194,304 bytes" in over.text) == (400, True)
